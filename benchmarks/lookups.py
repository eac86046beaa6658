"""What look-ups catch and cost. The lists are simulated, and served by rbldnsd on loopback."""

import argparse
import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import dkim

from benchmarks import proxy
from benchmarks.common import engine_in, free_port, load, row, server, taught, teach, unseen
from benchmarks.conformance import as_mta_has_it
from spamfilter.engine import MailParser, MessageBytes, Purpose
from spamfilter.mail import people
from spamfilter.mail.message import parse
from spamfilter.mail.stamp import stamp
from spamfilter.verdict import Envelope
from tests.support import senders
from tests.support.opendkim import OpenDkim, key
from tests.support.resolvers import Scripted, Unbound, txt

HOSTS, DOMAINS = "hosts.example", "domains.example"
CHANCES = 0.02, 0.1, 0.3
PROBES = {"2.0.0.127." + HOSTS: "A 127.0.0.2", "test." + DOMAINS: "A 127.0.0.2"}


def host(number):
    return f"198.{18 + number // 62_500}.{number // 250 % 250}.{number % 250 + 1}"


def arrive(engine, number, raw):
    """The verdict, and the message as it is delivered."""
    envelope = Envelope(sender="a@sender.example", client=host(number), hides_hop=True)
    verdict = engine.scanner.scan(raw, envelope).verdict
    return verdict.verdict, stamp(raw, verdict.headers)


def with_list(mail, shares, first, starter, lessons="all", domains=()):
    """The share of each label that is called spam, of the mail after the `first`.

    Those are taught as they arrive: "all", only the "good", or as a "person" would, who never
    teaches the spam that was caught. The resolver knows only the list, so SPF and DKIM say nothing.
    """
    chance = random.Random(1)
    listed = [host(n) for n, (label, _) in enumerate(mail) if chance.random() < shares[label]]
    zones = {HOSTS: ("ip4set", ["127.0.0.2", *listed]), DOMAINS: ("dnset", ["test", *domains])}
    with Unbound({}, zones) as servers:
        flags = {"dns": servers.of_lists, "address_blocklists": [HOSTS], "starter": starter}
        with taught([], **flags, domain_blocklists=[DOMAINS] if domains else []) as engine:
            engine.admin.create()
            for start in range(0, first, 50):
                some = [
                    (x, *arrive(engine, n, raw))
                    for n, (x, raw) in enumerate(mail[start:first][:50], start)
                ]
                skipped = {"good": ("spam", "unsure", "ham"), "person": ("spam",), "all": ()}[
                    lessons
                ]
                teach(
                    engine, [(x, raw) for x, said, raw in some if x == "ham" or said not in skipped]
                )
            said = Counter(
                (x, arrive(engine, n, raw)[0]) for n, (x, raw) in enumerate(mail[first:], first)
            )
    totals = Counter(label for label, _ in mail[first:])
    return {label: said[label, "spam"] / total for label, total in totals.items()}


def lists(index, every):
    """What a listing does is measured on all of the mail, since 0.5% of it would be noise."""
    mail, starter, name = load(index)[::every], unseen(index), index.parents[1].name
    none, full = ({"spam": share, "ham": share} for share in (0, 1))
    read = MailParser(Purpose.SCORE, with_domains=True).examine([raw for _, raw in mail])
    domains = {domain for each in read for domain in each.domains}
    without, good = with_list(mail, none, 0, starter), {"spam": 0.6, "ham": 0.005}
    for kind, some in ("its host", ()), ("its host and its domains", domains):
        for label, listed in with_list(mail, full, 0, starter, domains=some).items():
            junked = good[label] * listed + (1 - good[label]) * without[label]
            measure = f"{name}, empty store, {kind}: {label} junked"
            row(measure, 100 * junked, 100 * without[label], unit="%")
    random.Random(1).shuffle(mail)
    kinds = {"a good list": good} | {f"{x:.0%} by chance": {"spam": x, "ham": x} for x in CHANCES}
    for lessons in ("all", "person", "good") if len(without) == 2 else ():
        without = with_list(mail, none, 200, starter, lessons)
        for kind in ["a good list"] if lessons == "good" else kinds:
            for label, share in with_list(mail, kinds[kind], 200, starter, lessons).items():
                measure = f"  {kind}, 200 lessons ({lessons}): {label} junked"
                row(measure, 100 * share, 100 * without[label], unit="%")


def forgeries(index):
    """Each text comes from a known sender, by each way, for each kind of domain."""
    texts = [parse(raw).parts[-1].body[:2_000] for label, raw in load(index) if label == "ham"]
    with senders.World() as world, taught([], dns=world.address) as engine:
        engine.admin.create()
        lessons = [
            way(world, x, texts[n])
            for way in senders.USUAL
            for x in senders.KNOWN
            for n in range(3)
        ]
        teach(engine, [("ham", senders.delivered(engine, each)) for each in lessons])
        for way in (*senders.FORGED, *senders.HONEST):
            junked = {
                domain: sum(
                    senders.verdict(engine, way(world, domain, x)).verdict == "spam"
                    for x in texts[3:53]
                )
                for domain in senders.KNOWN
            }
            print(f"{way.__name__:28} of 50 junked: {junked}")


def bounds():
    """The time for one message: that of the clock, and the processor's."""
    letter, domain = senders.letter, "evil.example"
    signature = f"DKIM-Signature: v=1; a=rsa-sha256; d={domain}; s=s%d; h=from; bh=AAAA; b=AAAA\n"
    links = b"".join(b"https://link%d.example/\n" % n for n in range(1_000))
    records = {
        f"{x}._domainkey.{domain}": txt(key("rsa")[1])
        for x in ["rsa", *map("s{}".format, range(100))]
    }
    records |= {domain: txt(f"v=spf1 include:{domain}")}
    with OpenDkim.signer(domain, "rsa", "Canonicalization relaxed/relaxed\n") as signer:
        cases = {
            "a silent resolver": (letter(domain), 5),
            "an SPF record that loops": (letter(domain), 0.05),
            "and 1,000 links": (letter(domain, links), 0.05),
            "and 100 signatures": (
                letter(domain, fields="".join(signature % n for n in range(100))),
                0.05,
            ),
            "and 50 MB of signed spaces": (
                signer.signed(letter(domain, b"a" + b" " * 50_000_000 + b"a")),
                0.05,
            ),
        }
    for name, (raw, delay) in cases.items():
        with Scripted(records | PROBES, delay) as resolver:
            flags = {"address_blocklists": [HOSTS], "domain_blocklists": [DOMAINS]}
            with taught([], dns=resolver.address, **flags) as engine:
                mail, started = (
                    engine.reader.examine(raw),
                    (time.perf_counter(), time.process_time()),
                )
                envelope = Envelope(sender=f"a@{domain}", client=host(1), hides_hop=True)
                engine.lookups.wait_for([(mail, MessageBytes([raw]))], envelope)
                clock, own = time.perf_counter() - started[0], time.process_time() - started[1]
                print(
                    f"{name:28} {len(resolver.asked)} queries, {clock:.2f} s, {own:.2f} s of work"
                )


def _resolve(resolver):
    """In a process of its own, and quickly: an answer is made once, and then only gets its ID."""
    answers, answer = {}, resolver.answer

    def again(query):
        name = query.question[0].name, query.question[0].rdtype
        if name not in answers:
            answers[name] = answer(query)[2:]
        return query.id.to_bytes(2) + answers[name]

    resolver.answer = again
    with resolver:
        time.sleep(3_600)


def rate(index):
    """Every message is signed, and its domain has SPF and DMARC. Two lists are asked."""
    mail, records, wire = load(index), dict(PROBES), []
    private = senders.traditional(key("rsa")[0])
    for number, (_, raw) in enumerate(mail[::2]):
        raw = as_mta_has_it(raw)
        domain = "".join(people.domain_of(x) for _, x in people.addresses(parse(raw), b"from")[:1])
        domain = domain if domain.replace(".", "").replace("-", "").isalnum() else "example.org"
        records[domain] = txt("v=spf1 ip4:198.18.0.0/15 -all")
        records[f"_dmarc.{domain}"] = txt("v=DMARC1; p=none")
        records[f"rsa._domainkey.{domain}"] = txt(key("rsa")[1])
        hop = f"Received: from mail.{domain} (unknown [{host(number)}]) by mx.example.net\n"
        signature = dkim.sign(raw, b"rsa", domain.encode(), private, canonicalize=(b"relaxed",) * 2)
        wire.append(proxy.on_wire(hop.encode() + signature + raw))
    records["example.org"] = txt("v=spf1 ip4:198.18.0.0/15 -all")
    with tempfile.TemporaryDirectory() as store:
        with engine_in(store) as engine:
            teach(engine, mail[1::2])
        for ttl, kind in (0, "no answer may be kept"), (300, "answers are kept, from a cold start"):
            for clients in (20, 100):
                runs = [
                    _rates(store, wire, Scripted(records, 0.05, ttl), clients) for _ in range(3)
                ]
                median = sorted(runs, key=lambda pair: pair[0] / pair[1])[1]
                row(f"{clients} clients, {kind}", *median, unit="/s")


def _rates(store, wire, resolver, clients):
    sink, plain, asking = free_port(), free_port(), free_port()
    flags = "--dns", resolver.address, "--address-blocklists", HOSTS, "--domain-blocklists", DOMAINS
    process = get_context("fork").Process(target=_resolve, args=[resolver])
    with ExitStack() as stack:
        process.start()
        stack.callback(process.kill)
        stack.enter_context(server(["smtp-sink", *proxy.AS_NOBODY, f"127.0.0.1:{sink}", 256], sink))
        stack.enter_context(proxy.serve(store, plain, sink))
        stack.enter_context(proxy.serve(store, asking, sink, *flags))
        return [proxy.send_all(port, iter(wire), clients)[0] for port in (asking, plain)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("lists", "forgeries", "rate", "bounds"))
    parser.add_argument("indexes", type=Path, nargs="*", metavar="INDEX")
    parser.add_argument("--every", type=int, default=1, help="for lists: take every Nth message")
    args = parser.parse_args()
    measures = {"lists": partial(lists, every=args.every), "forgeries": forgeries, "rate": rate}
    if args.measure == "bounds":
        return bounds()
    for index in args.indexes:
        measures[args.measure](index)


if __name__ == "__main__":
    main()
