"""Frozen: the identities under which format 1 may have stored a message. Never change it.

Lessons hold no text, so their identities cannot be migrated. A ledger that began in format 1 is
searched under these too. They rested on which of two MIME parsers took the message, on a guess at
charsets, and on whether Python's base64 went on after padding. Every outcome is offered, so a
lesson is found whatever the libraries say today.
"""

import binascii
import codecs
import email
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.message import Message
from hashlib import sha256
from itertools import islice, product

from spamfilter.store.migrations import mime_1
from spamfilter.store.migrations.mime_1 import DEEPEST, Part, media_type
from spamfilter.store.migrations.text_1 import GUESSES, Guess, decode_header, from_base64

Decoder = Callable[[bytes], bytes]
_MIB = 1 << 20
_MOST_PARTS, _ATTACHED_BYTES = 1_000, 384 << 10
_FREE_GUESSES = 3  # texts whose guesses vary apart; any more go with the last of these
_MOST_HASHED = 64 * _MIB
_NAMES = (b"from", b"to", b"cc", b"date", b"message-id", b"subject")
_SPACE = b" \t\r\n\v\f"
_FIELD = re.compile(rb"\n([!-9;-~]++)[ \t]*+:[ \t]*+(.*+(?:\n[ \t].*+)*+)")
_ENVELOPE = re.compile(rb"\A(?:\xef\xbb\xbf)?(?:>?From (?![ \t]*:).*\n)*")
_SUBJECT_TAG = re.compile(
    r"^(?:\s*(?:\*{1,5} ?spam ?\*{1,5}|[\[{(](?:possible |probable |suspected )?spam\??[\]})]"
    r"|\*{1,5} ?spam ?\([\d.]+\) ?\*{1,5}):?)+",
    re.I,
)
_MAY_NEST = re.compile(
    rb"content-type\s*+:\s*+(?!text/|image/|audio/|video/|application/"
    rb"|multipart/(?:mixed|alternative|related|signed|report))"
)


def identities(raw: bytes) -> list[bytes]:
    fields, body = _split(raw)
    found: list[bytes] = []
    is_ambiguous = False

    def stopping(data: bytes) -> bytes:
        nonlocal is_ambiguous
        decoded = from_base64(data)
        if b"=" in data.rstrip(b"=" + _SPACE):  # padding before the end
            is_ambiguous |= decoded != _going_on(data)
        return decoded

    parses = [*_parses(fields, body, stopping)]
    for parts in [*parses, *(_parses(fields, body, _going_on) if is_ambiguous else ())]:
        charset = next((charset for charset, _ in parts if charset), "")
        rest = b"".join(_piece((content or b"")[: 2 * _MIB]) for _, content in parts)
        heads = islice(_heads(fields, charset), max(_MOST_HASHED // (len(rest) + 1), len(GUESSES)))
        found += [sha256(head + rest).digest()[:16] for head in heads]
    return list(dict.fromkeys(found))


def _going_on(data: bytes) -> bytes:
    return from_base64(data.replace(b"=", b""))


def _piece(data: bytes) -> bytes:
    return data.translate(None, _SPACE)[:_MIB] + b"\n"


def _heads(fields: dict[bytes, bytes], charset: str) -> Iterator[bytes]:
    def head(guess: Guess) -> bytes:
        values = (fields.get(name, b"")[:8_192] for name in _NAMES)
        texts = [decode_header(v, "" if v.isascii() else charset, guess) for v in values]
        texts = [" ".join(text.split()) for text in texts]
        texts[-1] = _SUBJECT_TAG.sub("", texts[-1])
        return b"".join(_piece(text.encode(errors="replace")) for text in texts)

    asked: dict[bytes, int] = {}
    choice: tuple[str, ...] = (GUESSES[0],)

    def guess(sample: bytes) -> str:
        return choice[min(asked.setdefault(sample, len(asked)), len(choice) - 1)]

    yield head(guess)
    # Long fields make each try slow, and only a forger writes them.
    is_short = sum(len(fields.get(name, b"")) for name in _NAMES) < 2_000
    for free in range(1, min(len(asked), _FREE_GUESSES if is_short else 1) + 1):
        for choice in product(GUESSES, repeat=free):
            if free == 1 or choice[-1] != choice[-2]:
                yield head(guess)


def _split(raw: bytes) -> tuple[dict[bytes, bytes], bytes]:
    raw = raw[: 9 * _MIB]
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raw = raw.decode("utf-16", "replace").encode()
    raw = raw.replace(b"\r\n" if b"\n" in raw else b"\r", b"\n")
    view = _ENVELOPE.sub(b"", raw.removeprefix(codecs.BOM_UTF8).lstrip(b"\n"))
    blank = re.search(rb"\A(?=\r?\n)|\n(?=\r?\n)", view)
    end = blank.end() if blank else len(view)
    block = b"\n" + view[: min(end, _MIB)]
    start = 0
    if found := _FIELD.findall(block):
        last = _FIELD.match(block, block.rfind(b"\n" + found[-1][0]))
        start = last.end() if last and last.end() < end <= _MIB else end + 1
    body = re.sub(rb"\n>+From ", b"\nFrom ", b"\n" + view[start:])[1 : 4 * _MIB + 1]
    return {name.lower(): value for name, value in reversed(found[:2_000])}, body


def _parses(fields: dict[bytes, bytes], body: bytes, base64: Decoder) -> Iterator[list[Part]]:
    content_type = fields.get(b"content-type", b"")
    is_text = media_type(content_type.decode("latin-1")).startswith("text/")
    if is_text and b"content-disposition" not in fields:
        encoding = fields.get(b"content-transfer-encoding", b"").strip().lower()
        yield [(mime_1.charset(content_type.decode("latin-1")), _undo(encoding, body, base64))]
        return
    names = (b"content-type", b"content-transfer-encoding", b"content-disposition")
    head = [b"%s: %s\n" % (name, fields[name]) for name in names if name in fields]
    entity = b"".join([*head, b"\n", body])
    if len(entity) > _ATTACHED_BYTES and (nested := _MAY_NEST.search(entity.lower())):
        entity = entity[: nested.start() + _ATTACHED_BYTES]
    if rules := list(islice(re.finditer(rb"\n--", entity), 10 * _MOST_PARTS - 1, 10 * _MOST_PARTS)):
        entity = entity[: rules[0].start()]
    quick = list(islice(mime_1.parts(entity), _MOST_PARTS))
    lenient: list[Part] = []
    with suppress(RecursionError, ValueError, LookupError, TypeError):
        tree = email.message_from_bytes(entity[: _MIB // 4])
        lenient = list(islice(_walk_leniently(tree, 0, base64), _MOST_PARTS))
    for parts in (quick, lenient):
        yield [*parts, ("", body)] if all(content is None for _, content in parts) else parts


def _undo(encoding: bytes, body: bytes, base64: Decoder) -> bytes:
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(body)
    if encoding != b"base64":
        return body
    encoded, _, footer = body.strip().partition(b"\n\n")
    if b" " not in footer.strip():
        encoded, footer = body, b""
    return base64(encoded) + (b"\n" + footer if footer else b"")


def _walk_leniently(node: Message, depth: int, base64: Decoder) -> Iterator[Part]:
    kind, children = media_type(node.get_content_type()), node.get_payload()
    if isinstance(children, list):
        yield "", None if kind.startswith("multipart/") else b""
        for child in children if depth < DEEPEST else ():
            if isinstance(child, Message):
                if kind.startswith("message/"):
                    subject = str(child.get("subject", "")).encode(errors="replace")
                    text = decode_header(subject, "", lambda _: GUESSES[0])
                    yield "", text.encode(errors="replace")
                yield from _walk_leniently(child, depth + 1, base64)
        return
    encoding = str(node.get("content-transfer-encoding", "")).strip().lower()
    del node["content-transfer-encoding"]
    body = node.get_payload(decode=True)
    body = body if isinstance(body, bytes) else b""
    content = _undo(encoding.encode(errors="replace"), body, base64)
    node.get_filename()  # which can raise, and so decided the identity
    yield node.get_content_charset() or "", content
