"""What a message says of who wrote it and to whom, and the hashes under which that is kept."""

from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from spamfilter.features import letters, links
from spamfilter.mail import authentication, people
from spamfilter.mail.message import Message

_RELAYING_FIELDS = b"""list-id list-post mailing-list x-beenthere arc-seal resent-from resent-to
    x-forwarded-to x-forwarded-for""".split()
_SRS = ("srs0=", "srs1=", "srs0+", "srs1+", "+caf_=")  # return paths that forwarders rewrote
_MOST_ANSWERED = 4
_MOST_WRITTEN_TO = 25
_SHORTEST_LOOKALIKE = 5  # letters of a domain's first label


class Sender(NamedTuple):
    addresses: tuple[str, ...]  # in From
    name: str
    checks: dict[str, str]  # "pass" or "fail", by the server that claims it
    is_relayed: bool  # by a list or a forwarder, which break DMARC honestly
    answers: tuple[str, ...]  # Message-IDs

    @property
    def address(self) -> str:
        """Empty unless there is just one, since trust goes to one person."""
        return people.without_detail(self.addresses[0]) if len(self.addresses) == 1 else ""


@lru_cache(maxsize=4_096)
def digest(*texts: str) -> str:
    return sha256(" ".join(texts).encode(errors="replace")).hexdigest()[:20] if all(texts) else ""


@lru_cache(maxsize=1_024)
def name_digest(name: str) -> str:
    """One word, such as "Support" or "Kim", is anyone's."""
    words = letters.normalise(name).casefold().replace(",", " ").split()
    return digest(*sorted(words)) if len(words) > 1 else ""


def neighbours(address: str) -> list[str]:
    """The domain, and it less each letter. Domains a letter apart have one of these in common."""
    domain = people.domain_of(address)
    length = len(domain.partition(".")[0])
    places = range(min(len(domain), 30)) if length >= _SHORTEST_LOOKALIKE else ()
    return [*dict.fromkeys([domain, *(domain[:at] + domain[at + 1 :] for at in places)])]


def sender_of(message: Message) -> Sender:
    first, found = message.first, people.addresses(message, b"from")
    addresses = tuple(dict.fromkeys(address for _, address in found))
    results = authentication.results(message)
    paths = first.get(b"return-path", b"")[:200].decode("latin-1").lower()
    paths += "".join(result.rest for result in results if result.method == "spf")
    is_relayed = not first.keys().isdisjoint(_RELAYING_FIELDS) or any(x in paths for x in _SRS)
    is_relayed |= any((result.method, result.result) == ("arc", "pass") for result in results)
    is_relayed |= first.get(b"precedence", b"").strip().lower() == b"list"
    answers = people.message_ids(first.get(b"references", b"") + first.get(b"in-reply-to", b""))
    checks = _checks(results, people.domain_of(addresses[0])) if addresses else {}
    latest = tuple(dict.fromkeys(reversed(answers)))[:_MOST_ANSWERED]
    return Sender(addresses, found[0][0] if found else "", checks, is_relayed, latest)


def written_to(message: Message, envelope: tuple[str, ...] = ()) -> list[tuple[str, str]]:
    """The names and addresses that a person wrote to. None for what a program sent, or a report."""
    first = message.first
    is_automatic = (
        not first.get(b"auto-submitted", b"no").strip().lower().startswith(b"no")  # RFC 3834 5
        or first.get(b"precedence", b"").strip().lower() in (b"bulk", b"junk", b"auto_reply")
        or not first.keys().isdisjoint((b"x-autoreply", b"x-autorespond", b"resent-from"))
        or first.get(b"return-path", b"").strip() == b"<>"
        or first.get(b"from", b"").strip(b' <"').lower().startswith(b"mailer-daemon")
        or any(
            part.media_type.startswith(("message/", "multipart/report")) for part in message.parts
        )
    )
    names = {people.canonical(address): "" for address in envelope if "@" in address}
    names |= {address: name for name, address in people.addresses(message, b"to", b"cc", b"bcc")}
    own = {people.without_detail(address) for _, address in people.addresses(message, b"from")}
    found = [(name, people.without_detail(address)) for address, name in names.items()]
    return [] if is_automatic else [x for x in found if x[1] not in own][:_MOST_WRITTEN_TO]


def _checks(results: list[authentication.Result], domain: str) -> dict[str, str]:
    """Each server's DMARC result. Where it gives none, a signature of the domain is a pass."""
    checks: dict[str, str] = {}
    for result in results:
        if result.method == "dmarc" and result.result in ("pass", "fail"):
            about = result.properties.get("header.from", domain).rpartition("@")[2]
            if result.result == "fail" or links.is_same_site(about, domain):
                checks.setdefault(result.server, result.result)
    for result in results:
        if (result.method, result.result) == ("dkim", "pass") and result.server not in checks:
            signer = result.properties.get("header.d") or result.properties.get("header.i", "")
            if links.is_same_site(signer.rpartition("@")[2], domain):
                checks[result.server] = "pass"
    return {
        server: outcome for server, outcome in checks.items() if server.isprintable() and server
    }
