"""Our SPF on the OpenSPF project's suite, and our DKIM beside OpenDKIM's on corpus mail."""

import argparse
import asyncio
import re
from collections import Counter
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import yaml

from benchmarks.common import load
from spamfilter.lookups import spf
from spamfilter.lookups.findings import MessageBytes
from spamfilter.lookups.resolver import Inquiry, Resolver
from spamfilter.lookups.signatures import Signed
from tests.support.opendkim import OpenDkim, key
from tests.support.resolvers import Scripted, Unbound, txt

DOMAIN = "signer.example"
DAMAGES = {
    "left whole": lambda raw: raw,
    "a hop added": lambda raw: b"Received: by mx.example.net; 1 Jan 2027 00:00 +0000\n" + raw,
    "empty lines added": lambda raw: raw + b"\n\n",
    "a footer added": lambda raw: raw + b"-- \nA list\n",
    "the subject tagged": lambda raw: re.sub(rb"(?m)^Subject:", b"Subject: [a]", raw, count=1),
    "the subject folded": lambda raw: re.sub(rb"(?m)^Subject: ", b"Subject:\n ", raw, count=1),
    "spaces at line ends": lambda raw: raw[:-1] + b"  \n",
    "a letter changed": lambda raw: raw[: raw.rindex(b"e")] + b"a" + raw[raw.rindex(b"e") + 1 :],
    "another From added": lambda raw: b"From: boss@example.org\n" + raw,
    "its key gone": lambda raw: re.sub(rb"\bs=(rsa|ed25519)", b"s=old", raw, count=1),
}


def record(entry, kinds):
    """An entry of the suite's zones. SPF records stand for TXT ones, unless it has those."""
    if entry == "TIMEOUT":
        return [entry]
    ((kind, value),) = entry.items()
    if value == "NONE" or (kind == "SPF" and "TXT" in kinds):
        return []
    if kind in ("SPF", "TXT"):
        strings = [value] if isinstance(value, str) else value or [""]
        pieces = [x[at : at + 255] for x in strings for at in range(0, len(x) or 1, 255)]
        quoted = ("".join(f"\\{byte:03}" for byte in x.encode("latin-1")) for x in pieces)
        return ["TXT " + " ".join(f'"{x}"' for x in quoted)]
    if kind == "MX":
        return [f"MX {value[0]} {value[1].rstrip('.')}."]
    return [f"{kind} {value if kind in ('A', 'AAAA') else value.rstrip('.') + '.'}"]


async def spf_result(address, case):
    with Inquiry(Resolver(address)) as inquiry:
        return (await spf.check(inquiry, case["host"], case["mailfrom"], case["helo"])).result


def spf_suite(path):
    right = Counter()
    for group in yaml.safe_load_all(path.read_bytes()):
        records = {
            name.lower(): [
                x for entry in some for x in record(entry, [*map(next, map(iter, some))])
            ]
            for name, some in group["zonedata"].items()
        }
        with Scripted(records) as resolver:
            for name, case in group["tests"].items():
                found, wanted = asyncio.run(spf_result(resolver.address, case)), case["result"]
                is_right = found in ([wanted] if isinstance(wanted, str) else wanted)
                right[is_right] += 1
                if not is_right:
                    print(f"  {name}: {found}, where the suite has {wanted}")
    print(f"SPF: {right[True]} of {right.total()} cases")


async def dkim_result(resolver, raw):
    with Inquiry(resolver) as inquiry:
        signed = Signed(MessageBytes([raw]), DOMAIN)
        return (await signed.check(inquiry, signed.signatures[0])).result


def as_mta_has_it(raw):
    """Only well-formed fields reach a milter, and the corpus's own signatures have no keys here."""
    head, _, body = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n").partition(b"\n\n")
    fields = re.findall(rb"^[!-9;-~]+:.*(?:\n[ \t].*)*", head.replace(b"\0", b""), re.M)
    kept = (x for x in fields if not x.lower().startswith((b"dkim-", b"authentication-")))
    return b"\n".join(kept) + b"\n\n" + body.removesuffix(b"\n") + b"\n"


def beside_opendkim(mail):
    keys = {f"{kind}._domainkey.{DOMAIN}": txt(key(kind)[1]) for kind in ("rsa", "ed25519")}
    ways = [
        (kind, f"Canonicalization {head}/{body}\n")
        for kind in ("rsa", "ed25519")
        for head in ("simple", "relaxed")
        for body in ("simple", "relaxed")
    ]
    with ExitStack() as stack:
        signers = [stack.enter_context(OpenDkim.signer(DOMAIN, *way)) for way in ways]
        verifier = stack.enter_context(OpenDkim.verifier(DOMAIN, "AlwaysAddARHeader yes\n"))
        resolver = Resolver(stack.enter_context(Unbound(keys)).address)
        signed = (signer.signed(as_mta_has_it(raw)) for raw, signer in zip(mail, cycle(signers)))
        signed = [raw for raw in signed if raw.startswith(b"DKIM-Signature")]
        for name, damage in DAMAGES.items():
            pairs = Counter()
            for raw in map(damage, signed):
                theirs = re.search(rb"dkim=(\w+)", verifier.added(raw))
                ours = asyncio.run(dkim_result(resolver, raw))
                pairs[ours, theirs[1].decode() if theirs else "nothing"] += 1
            same = sum(n for (x, y), n in pairs.items() if (x == "pass") == (y == "pass"))
            results = ", ".join(f"{n} {x}/{y}" for (x, y), n in pairs.most_common())
            print(f"DKIM, {name}: {same} of {len(signed)} agree on a pass (ours/theirs: {results})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, metavar="SUITE", help="rfc7208-tests.yml")
    parser.add_argument("indexes", type=Path, nargs="*", metavar="INDEX")
    parser.add_argument("--every", type=int, default=10, help="take every Nth message (10)")
    args = parser.parse_args()
    spf_suite(args.suite)
    if args.indexes:
        beside_opendkim([raw for index in args.indexes for _, raw in load(index)[:: args.every]])


if __name__ == "__main__":
    main()
