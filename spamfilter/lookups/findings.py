"""What was found out about a message as it arrived, the fields that carry it, and what it proves.

`X-Spam-Lookups` has every finding, and is signed for this store and this message. It is the only
field that we read back. `Authentication-Results` is for other programs, and some remove it.
"""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from spamfilter.mail import limits, people, regexes, sites, stamp
from spamfilter.mail.message import Message

LISTED, CLEAR = "listed", "clear"
NO_ANSWER = "temperror"
HAS_SPF = "spf"  # the detail of a domain that has an SPF record and no DMARC record
_NAMES = b"x-spam-lookups", b"x-old-spam-lookups", b"x-spamfilter-lookups"
_SIGNATURE = "signature "
_UNSAFE = regexes.lazy(r"y(?=es)|^-$|[^a-z0-9@.:=+_-]")  # no `X-Spam` field may spell "yes"
_PLAIN = regexes.lazy(r"(?:[\w=+-][\w.=+-]{0,63}@)?[\w-][\w.-]*", re.A)
_LONGEST = 255
_MOST_COPIES = 5


class MessageBytes(NamedTuple):
    """A message's bytes, which DKIM needs. The first piece has all the headers."""

    pieces: Sequence[bytes]
    is_whole: bool = True


class Method(StrEnum):
    """Stamps, the history and the watcher's database hold these words."""

    SPF = auto()  # of the envelope's sender; the detail is the client's address
    DKIM = auto()  # of the signing domain
    DMARC = auto()  # of a domain in From; the detail is what it asks for
    HOST = auto()  # the detail of these three is the list or filter that was asked
    DOMAIN = auto()
    FILTER = auto()


class Finding(NamedTuple):
    method: Method
    result: str  # as in RFC 8601; for a list or a filter, LISTED or CLEAR
    subject: str = ""
    detail: str = ""

    @property
    def domain(self) -> str:
        return people.domain_of(self.subject)


Findings = tuple[Finding, ...]
_PROPERTIES = {Method.SPF: "smtp.mailfrom", Method.DKIM: "header.d", Method.DMARC: "header.from"}


class Check(StrEnum):
    """Whether the domain in From sent the message. Lessons hold these words."""

    UNKNOWN = ""
    PASS = auto()
    FAIL = auto()
    NONE = auto()  # it has no DMARC record, and nothing of its own vouches for the message


class SenderProof(NamedTuple):
    check: Check = Check.UNKNOWN
    domain: str = ""  # the one that the check is of
    is_strict: bool = False  # it asks for quarantine or rejection
    is_checkable: bool = False  # it has a record by which its mail could pass
    is_denied: bool = False  # that record says that this mail is not its own
    parties: frozenset[str] = frozenset()  # every registered domain that did pass


def proof_of(findings: Findings, domain: str) -> SenderProof:
    """DMARC's result. Where it has none, a pass of the domain's own SPF or DKIM is a pass."""
    if not (findings and domain):
        return SenderProof()
    own = [x for x in findings if x.method in _PROPERTIES and sites.is_same_site(x.domain, domain)]
    passed = (x.domain for x in findings if x.method in _PROPERTIES and x.result == "pass")
    parties = frozenset(map(sites.registered, passed))
    failed = [x for x in findings if (x.method, x.result) == (Method.DMARC, "fail")]
    if failed:
        is_strict = any(x.detail in ("quarantine", "reject") for x in failed)
        return SenderProof(Check.FAIL, failed[0].subject, is_strict, True, True, parties)
    if any(x.result == "pass" for x in own):
        return SenderProof(Check.PASS, domain, parties=parties)
    for each in (x for x in own if (x.method, x.result) == (Method.DMARC, "none")):
        is_denied = any(x.method is Method.SPF and x.result == "fail" for x in own)
        return SenderProof(Check.NONE, domain, False, each.detail == HAS_SPF, is_denied, parties)
    return SenderProof(parties=parties)


def of_witnesses(findings: Iterable[Finding]) -> list[Finding]:
    """What the lists and the filter before us said."""
    return [finding for finding in findings if finding.method not in _PROPERTIES]


def text(findings: Findings) -> str:
    return "; ".join(" ".join(map(_escaped, each)).rstrip(" -") for each in findings)


def parsed(written: str) -> Findings:
    from urllib.parse import unquote

    rows = [["" if x == "-" else unquote(x) for x in y.split()] for y in written.split(";")]
    return tuple(Finding(Method(row[0]), *row[1:]) for row in rows if row)


def fields(
    findings: Findings, server: str, secret: str, identity: bytes, *, is_trial: bool
) -> list[tuple[str, str]]:
    """For the top of the stamp. A line break within a value is a fold."""
    written = text(findings)
    signature = f"; {_SIGNATURE}{_signature(secret, identity, written)}" if secret else ""
    own = (written + signature).replace("; ", ";\n\t")
    if is_trial:
        return [("X-Spamfilter-Lookups", own)]
    results = [_result(each) for each in findings if each.method in _PROPERTIES]
    public = [("Authentication-Results", ";\n\t".join([server, *results]))] if results else []
    return [*public, ("X-Spam-Lookups", own)]


def stamped(message: Message, secret: str, identity: bytes) -> Findings | None:
    """The findings in the newest field that this store signed for this message."""
    if not secret or message.first.keys().isdisjoint(_NAMES):
        return None
    for value in [value for name, value in message.fields if name in _NAMES][:_MOST_COPIES]:
        unfolded = " ".join(value[: 8 * limits.FIELD_BYTES].decode("latin-1").split())
        written, _, signature = unfolded.rpartition(f"; {_SIGNATURE}")
        if signature == _signature(secret, identity, written):
            return parsed(written)
    return None


def _signature(secret: str, identity: bytes, written: str) -> str:
    return stamp.signature(secret, identity, f"found {written}")


def _escaped(word: str) -> str:
    """As in a URL, with a dash for nothing."""
    word = word.lower().encode(errors="replace")[-_LONGEST:].decode(errors="ignore")
    return _UNSAFE.sub(lambda found: f"%{found[0].encode().hex('%')}", word) or "-"


def _result(finding: Finding) -> str:
    """RFC 8601 2.2. A name that would need quoting is a sender's text, and is left out."""
    names = (finding.subject, finding.domain)
    name = next((x for x in names if len(x) <= _LONGEST and _PLAIN.fullmatch(x)), "")
    words = [f"{finding.method}={finding.result}"]
    if finding.method is Method.DMARC and finding.detail not in ("", HAS_SPF):
        words.append(f"(p={finding.detail})")
    return " ".join([*words, f"{_PROPERTIES[finding.method]}={name}"] if name else words)
