"""The default model's evidence, in groups. docs/accuracy.md says what each group is worth.

Only the fields named here are read. What filters, delivery agents and mail readers add is not
among them, so it cannot move a score or leak a label.
"""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from spamfilter.features import words
from spamfilter.mail.message import Content, Message


class Group(IntEnum):
    """These numbers are stored. Add new ones; never reuse one."""

    OPENING = 0  # the first words, which are weighed apart so that padding cannot drown them
    WORD = 1
    SUBJECT = 2
    FIELD = 3
    ROUTE = 4
    HEADER_SHAPE = 5
    STRUCTURE = 6
    LETTERS = 7
    TEXT_SHAPE = 8


class Evidence(NamedTuple):
    tokens: dict[Group, list[bytes]]
    runs: dict[Group, bytes]  # every few bytes in a row are a feature


RUN_BYTES = {Group.LETTERS: 4, Group.TEXT_SHAPE: 6}
_OPENING_WORDS = 32
_MOST_WORDS = 700
_MOST_TEXT = 4_500
_FEW_WORDS = 100
_MOST_LETTERS = 400
_MOST_TOKENS = 300  # in each of the other groups
_FIELD_BYTES = 300

_WORDY_FIELDS = (
    *(b"from", b"to", b"cc", b"reply-to", b"sender", b"errors-to", b"organization", b"message-id"),
    *(b"list-id", b"list-unsubscribe", b"precedence", b"x-mailer", b"user-agent", b"x-mimeole"),
    *(b"x-priority", b"x-msmail-priority", b"importance", b"auto-submitted"),
)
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
_CHECK = re.compile(rb"\b(?:spf|dkim|dmarc)=\w+")


def gather(message: Message, content: Content) -> Evidence:
    subject = words.normalise(message.header(b"subject"))
    text = content.text
    if len(text) > _MOST_TEXT and len(text[:_MOST_TEXT].split(None, _FEW_WORDS)) <= _FEW_WORDS:
        text = " ".join(text.split(None, _MOST_WORDS)[:_MOST_WORDS])  # space must not use it up
    text = text[:_MOST_TEXT]
    if not text.isascii():
        text = words.normalise(text.encode(errors="replace")[:_MOST_TEXT].decode(errors="ignore"))
    flat = " ".join(text[: 2 * _MOST_LETTERS].split())
    subject_words = words.split(subject)[:_MOST_TOKENS]
    all_words = (subject_words + words.split(text))[:_MOST_WORDS]
    start = f"{subject[: _MOST_LETTERS // 2]} {flat[:_MOST_LETTERS]}".encode(errors="replace")
    tokens = {
        Group.OPENING: all_words[:_OPENING_WORDS],
        Group.WORD: all_words[_OPENING_WORDS:],
        Group.SUBJECT: subject_words,
        Group.FIELD: _fields(message)[:_MOST_TOKENS],
        Group.ROUTE: _route(message)[:_MOST_TOKENS],
        Group.HEADER_SHAPE: _header_shape(message, subject)[:_MOST_TOKENS],
        Group.STRUCTURE: _structure(message, content, len(all_words))[:_MOST_TOKENS],
    }
    letters = start[:_MOST_LETTERS]
    return Evidence(tokens, {Group.LETTERS: letters, Group.TEXT_SHAPE: _shape(letters)})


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
                value = words.normalise(message.header(name)).casefold().encode(errors="replace")
            tokens += _field_tokens(name, value[:_FIELD_BYTES])
    if signer := _SIGNER.search(message.first.get(b"dkim-signature", b"")):
        tokens.append(b"signed by: " + signer[1].lower())
    return tokens


def _route(message: Message) -> list[bytes]:
    """Hops within one machine say nothing of the sender, and differ by how we are plugged in."""
    hops = [
        value[: value.rfind(b";")][: 2 * _FIELD_BYTES]
        for name, value in message.fields
        if name == b"received" and b"[127.0.0.1]" not in value and b"::1]" not in value
    ]
    checks = message.first.get(b"authentication-results")
    return (_CHECK.findall(checks) if checks else []) + _names(b" ".join(hops))


def _header_shape(message: Message, subject: str) -> list[bytes]:
    """Which program wrote the message: the order of its fields, and how they are punctuated."""
    values = [message.first.get(name, b"").strip()[:100] for name in _SHAPED_FIELDS]
    shapes = map(_shape, [*values, subject[:100].encode(errors="replace")])
    tokens = list(map(_outline, (*_SHAPED_FIELDS, b"subject"), shapes))
    tokens.append(b"time zone " + values[1].rpartition(b" ")[2])
    order = [name for name, _ in message.fields if name in _ORDERED_FIELDS]
    return tokens + list(map(b" then ".join, zip([b"start", *order], order, strict=False)))


def _structure(message: Message, content: Content, word_count: int) -> list[bytes]:
    facts = [f"under {1 << word_count.bit_length()} words", *content.traits]
    for part in message.parts:
        facts.append(part.media_type)
        if part.charset:
            facts.append(f"charset {part.charset.lower()}")
        if part.filename:
            facts.append(f"file .{part.filename.rpartition('.')[2][:10].lower()}")
    # What follows "?" in a link is mostly a tracking code that is never seen again.
    links = " ".join({link.partition("?")[0][:100]: 0 for link in content.links[:50]})
    in_links = map(b"link ".__add__, dict.fromkeys(_names(links.encode(errors="replace"))))
    return [*(fact.encode(errors="replace") for fact in dict.fromkeys(facts)), *in_links]
