"""The default model's evidence, in groups. `benchmarks.accuracy --groups` measures each.

Only the fields named here are read. What filters, delivery agents and mail readers add is not
among them, so it cannot move a score or leak a label.

Word pairs, and a variance for each weight (AROW), gain too little for the time that they take. Line
lengths show which source a message came from, and not whether it is spam. So none of those is used.
"""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from spamfilter.features import conduct, letters, links, words
from spamfilter.features.domains import Domains
from spamfilter.mail import authentication, people
from spamfilter.mail.content import Content
from spamfilter.mail.message import Message


class Group(IntEnum):
    """These numbers are stored. Add new ones; never reuse one."""

    OPENING = 0  # the first words, which are weighed apart so that padding cannot drown them
    WORD = 1  # the rest, with the text of attached files
    SUBJECT = 2
    FIELD = 3  # words in From, To, List-Id and the like
    ROUTE = 4  # hosts in Received, and SPF, DKIM and DMARC results
    HEADER_SHAPE = 5  # the order and punctuation of fields
    STRUCTURE = 6  # MIME types, HTML traits, and parts of links
    LETTERS = 7  # runs of four bytes at the start of the text
    TEXT_SHAPE = 8  # the case and punctuation of those bytes
    LINKS = 9  # whether they lead where they should; from recipe 2 on, and never empty
    DISGUISE = 10  # look-alike letters, or a plain alternative that says something else
    CONDUCT = 11  # these three are from recipe 3 on, and the learner does not weigh them
    CLAIM = 12
    SENDER = 13  # exactly one feature, in every message that has a From


class Evidence(NamedTuple):
    tokens: dict[Group, list[bytes]]
    runs: dict[Group, bytes]  # every few bytes in a row are a feature


class Trappings(NamedTuple):
    """What a list that people post to has added to a message."""

    fields: dict[bytes, bytes]
    footer: int  # where it starts in the text

    def of_name(self) -> Evidence:
        name = self.fields[b"list-id"].rpartition(b"<")[2][:_FIELD_BYTES]
        return Evidence({Group.FIELD: _field_tokens(b"list-id", name)}, {})

    def of_fields(self) -> Evidence:
        some = (_field_tokens(name, value[:_FIELD_BYTES]) for name, value in self.fields.items())
        return Evidence({Group.FIELD: [token for tokens in some for token in tokens]}, {})


RUN_BYTES = {Group.LETTERS: 4, Group.TEXT_SHAPE: 6}
_OPENING_WORDS = 32
_MOST_WORDS = 700
MOST_TEXT = 4_500
_FEW_WORDS = 100
_MOST_LETTERS = 400
_MOST_TOKENS = 300  # in each of the other groups
_FIELD_BYTES = 300

_WORDY_FIELDS = (
    *(b"from", b"to", b"cc", b"reply-to", b"sender", b"errors-to", b"organization", b"message-id"),
    *(b"list-id", b"list-unsubscribe", b"precedence", b"x-mailer", b"user-agent", b"x-mimeole"),
    *(b"x-priority", b"x-msmail-priority", b"importance", b"auto-submitted"),
)
_OF_A_LIST = b"list-id", b"list-unsubscribe", b"precedence", b"sender", b"errors-to"
_RULES, _LONGEST_FOOTER = ("\n--", "\n__"), 1_000
_SHAPED_FIELDS = (b"message-id", b"date", b"from", b"to")
_ORDERED_FIELDS = {
    *_WORDY_FIELDS,
    *(b"subject", b"date", b"in-reply-to", b"references", b"mime-version", b"content-type"),
    b"dkim-signature",
}
_NAME_BYTES = bytes(
    b if chr(b).isalnum() or b in b".-" or b > 127 else 32 for b in range(256)
).lower()
_SHAPE_BYTES = bytes.maketrans(
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789\t\n",
    b"a" * 26 + b"A" * 26 + b"9" * 10 + b"  ",
)
_SHAPE_RUN = re.compile(rb"(?<=a)a+|(?<=A)A+|(?<=9)9+|(?<= ) +")
_SIGNER = re.compile(rb"\bd=([\w.-]+)")
_LITERAL = re.compile(
    rb"[\[(](?:IPv6:)?(\d+\.\d+\.\d+\.\d+|[\da-f]*:[\da-f]*:[\da-f:.]*)[\])]", re.I
)
_LOOPBACK = re.compile(rb"(?:::ffff:)?127\..*|[0:]+:0*1", re.I)
_DOMAIN = re.compile(rb"@([\w.-]+)[^@]*$")
_MOST_HOPS = 30


def gather(message: Message, written: str, content: Content, domains: Domains) -> Evidence:
    """`written` is the subject."""
    subject, is_subject_masked = letters.unmasked(written)
    text, is_masked = _opening(content.text)
    subject_words = words.split(subject)[:_MOST_TOKENS]
    evidence = of_text(subject, subject_words, text)
    opening, rest = evidence.tokens.values()
    real_links = [*map(links.unwrapped, [*dict.fromkeys(content.links)][: links.MOST_LINKS])]
    sender = _DOMAIN.search(message.first.get(b"from", b"")[-_FIELD_BYTES:].lower())
    hosts = set(map(links.host_of, real_links)) - {""}
    of_links = links.facts(hosts, content.anchors, sender[1].decode() if sender else "")
    hops = _hops(message)
    signed = _SIGNER.search(message.first.get(b"dkim-signature", b""))
    signer = signed[1].lower() if signed else b""
    behaviour = conduct.of(message, written, text, hosts, hops, signer.decode(), domains)
    disguises = [b"letters that only look right"] if is_masked or is_subject_masked else []
    if content.unshown and _is_unlike(content.unshown, content.text):
        disguises.append(b"its plain text says something else than its HTML")
    more = {
        Group.SUBJECT: subject_words,
        Group.FIELD: _fields(message) + ([b"signed by: " + signer] if signer else []),
        Group.ROUTE: _route(message, hops),
        Group.HEADER_SHAPE: _header_shape(message, subject),
        Group.STRUCTURE: _structure(message, content, real_links, len(opening) + len(rest)),
        Group.LINKS: [*map(str.encode, of_links)],
        Group.DISGUISE: disguises,
        Group.CONDUCT: [*map(str.encode, behaviour.signs)],
        Group.CLAIM: [*map(str.encode, behaviour.claims)],
        Group.SENDER: [behaviour.sender.encode(errors="replace")] if behaviour.sender else [],
    }
    evidence.tokens.update({group: tokens[:_MOST_TOKENS] for group, tokens in more.items()})
    return evidence


def of_text(subject: str, subject_words: list[bytes], text: str) -> Evidence:
    """The groups that are made of the text, which is normalised."""
    flat = " ".join(text[: 2 * _MOST_LETTERS].split())
    all_words = (subject_words + words.split(text))[:_MOST_WORDS]
    start = f"{subject[: _MOST_LETTERS // 2]} {flat[:_MOST_LETTERS]}".encode(errors="replace")
    start = start[:_MOST_LETTERS]
    tokens = {Group.OPENING: all_words[:_OPENING_WORDS], Group.WORD: all_words[_OPENING_WORDS:]}
    return Evidence(tokens, {Group.LETTERS: start, Group.TEXT_SHAPE: _shape(start)})


def of_writers(fields: tuple[bytes, bytes]) -> Evidence:
    """The part of the field group that is the addresses in From and Reply-To."""
    tokens = [
        token
        for name, value in zip((b"from", b"reply-to"), fields, strict=True)
        for _, address in people.in_field(value[:_FIELD_BYTES])[:1]
        for token in _field_tokens(name, address.encode(errors="replace"))
    ]
    return Evidence({Group.FIELD: tokens}, {})


def trappings_of(message: Message, text: str) -> Trappings | None:
    first = message.first
    if b"list-post" not in first or b"list-id" not in first:
        return None
    footer = max(text.rfind(rule, -_LONGEST_FOOTER) for rule in _RULES)
    fields = {name: first[name] for name in _OF_A_LIST if name in first}
    return Trappings(fields, min(footer if footer > 0 else len(text), MOST_TEXT))


def _opening(text: str) -> tuple[str, bool]:
    """The text that is read, and whether it was disguised. Invisible characters do not count."""
    start = letters.without_invisibles(text[:MOST_TEXT])
    if len(text) > MOST_TEXT and (len(start) < MOST_TEXT or _has_few_words(start)):
        start = letters.without_invisibles(text).lstrip()
        if len(start) > MOST_TEXT and _has_few_words(start[:MOST_TEXT]):
            start = " ".join(start.split(None, _MOST_WORDS)[:_MOST_WORDS])
    text, is_masked = letters.unmasked_visible(start[:MOST_TEXT].lstrip())
    if not text.isascii():
        text = text.encode(errors="replace")[:MOST_TEXT].decode(errors="ignore")
    return text, is_masked


def _has_few_words(text: str) -> bool:
    return len(text.split(None, _FEW_WORDS)) <= _FEW_WORDS


def _is_unlike(unshown: str, shown: str) -> bool:
    """Whether the plain alternative differs from the shown text. Links and stubs are ignored."""
    prose = " ".join(word for word in unshown.split() if "/" not in word)
    said = {word for word in words.split(prose) if len(word) > 3}
    return len(said) >= 40 and len(said.intersection(words.split(shown[:10_000]))) < len(said) / 4


def _names(text: bytes) -> list[bytes]:
    """Like words, but host names and numeric addresses stay whole."""
    return text.translate(_NAME_BYTES).split()


def _shape(text: bytes) -> bytes:
    return text.translate(_SHAPE_BYTES)


@lru_cache(maxsize=2_048)
def _outline(name: bytes, shape: bytes) -> bytes:
    return name + b" like " + _SHAPE_RUN.sub(b"", shape)


@lru_cache(maxsize=2_048)
def _field_tokens(name: bytes, value: bytes) -> list[bytes]:
    return [*map((name + b": ").__add__, _names(value))]


def _fields(message: Message) -> list[bytes]:
    tokens: list[bytes] = []
    for name in _WORDY_FIELDS:
        if value := message.first.get(name):
            if b"=?" in value or not value.isascii():
                value = letters.normalise(message.header(name)).casefold().encode(errors="replace")
            tokens += _field_tokens(name, value[:_FIELD_BYTES])
    return tokens


def _hops(message: Message) -> list[bytes]:
    """The Received fields, without local hops, which depend on our set-up and not the sender."""
    received = [value for name, value in message.fields if name == b"received"][:_MOST_HOPS]
    hops = [value[: value.rfind(b";")][: 2 * _FIELD_BYTES] for value in received]
    return [hop for hop in hops if not _is_local(hop)]


def _route(message: Message, hops: list[bytes]) -> list[bytes]:
    checks = [
        f"{check.method}={check.result}".encode()
        for check in authentication.results(message)
        if check.method in ("spf", "dkim", "dmarc")
    ]
    return checks + _names(b" ".join(hops))


def _is_local(hop: bytes) -> bool:
    """Whether a hop is local. A client can choose its HELO name, but not the address beside it."""
    if b"127." not in hop and b":1]" not in hop and b":1)" not in hop:
        return False
    addresses = _LITERAL.findall(hop)
    return bool(addresses) and all(map(_LOOPBACK.fullmatch, addresses))


def _header_shape(message: Message, subject: str) -> list[bytes]:
    """Which program wrote the message: the order of its fields, and how they are punctuated."""
    values = [message.first.get(name, b"").strip()[:100] for name in _SHAPED_FIELDS]
    shapes = map(_shape, [*values, subject[:100].encode(errors="replace")])
    tokens = list(map(_outline, (*_SHAPED_FIELDS, b"subject"), shapes))
    tokens.append(b"time zone " + values[1].rpartition(b" ")[2])
    order = [name for name, _ in message.fields if name in _ORDERED_FIELDS]
    return tokens + list(map(b" then ".join, zip([b"start", *order], order, strict=False)))


def _structure(
    message: Message, content: Content, real_links: list[str], count: int
) -> list[bytes]:
    facts = [f"under {1 << count.bit_length()} words", *content.traits]
    for part in message.parts:
        facts.append(part.media_type)
        if part.charset:
            facts.append(f"charset {part.charset.lower()}")
        if part.filename:
            facts.append(f"file .{part.filename.rpartition('.')[2][:10].lower()}")
    # What follows "?" in a link is mostly a tracking code that is never seen again.
    paths = " ".join({link.partition("?")[0][:100]: 0 for link in real_links})
    in_links = map(b"link ".__add__, dict.fromkeys(_names(paths.encode(errors="replace"))))
    return [*(fact.encode(errors="replace") for fact in dict.fromkeys(facts)), *in_links]
