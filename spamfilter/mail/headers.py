"""The header block: where it is, and its fields in order.

Stamping needs offsets into the original bytes, and features need the order of the fields. No
library gives both without raising on real mail.
"""

import binascii
import codecs
import re

from spamfilter.mail import limits

Field = tuple[bytes, bytes]  # the name in lower case, and the value with its folds

_FIELD = re.compile(rb"\n([!-9;-~]++)[ \t]*+:[ \t]*+(.*+(?:\n[ \t].*+)*+)")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_ENVELOPE = re.compile(rb"(?:>?From (?![ \t]*:).*\n)*")
_PARAMETER = re.compile(rb';\s*+([\w-]++)([*\d]*+)\s*+=\s*+(?:"([^"]*)|([^;\s]*))')
_SPECIAL = re.compile(r'\\.|[()"]', re.S)
_MULTIPART = re.compile(rb"\ncontent-type:\s*+multipart/", re.I)


def start_of(raw: bytes) -> int:
    """The offset of the first header: after a byte order mark and an mbox `From ` line."""
    offset = len(codecs.BOM_UTF8) if raw.startswith(codecs.BOM_UTF8) else 0
    envelope = _ENVELOPE.match(raw, offset)
    return envelope.end() if envelope else offset


def end_of(raw: bytes, start: int = 0, end: int | None = None) -> int:
    """The offset of the blank line that ends the headers, or of the end if there is none."""
    end = len(raw) if end is None else end
    if raw.startswith((b"\n", b"\r\n"), start, end):
        return start
    blank = _BLANK_LINE.search(raw, start, end)
    return blank.start() + 1 if blank else end


def split(view: bytes, start: int, end: int) -> tuple[list[Field], int]:
    """The fields of an entity with LF line ends, and the offset of its body.

    Stray lines among the fields are passed over. Where the blank line is missing, the body starts
    at the first boundary, or else after the last field.
    """
    blank = end_of(view, start, end)
    block = b"\n" + view[start : min(blank, start + limits.HEADER_BYTES)]
    if b"\n--" in block and (multipart := _MULTIPART.search(block)):
        block = block[: multipart.end()] + block[multipart.end() :].partition(b"\n--")[0]
    found = _FIELD.findall(block)
    if not found:
        return [], start + (blank == start < end)
    last = _FIELD.match(block, block.rfind(b"\n" + found[-1][0]))
    is_short = last and start + last.end() < blank <= start + limits.HEADER_BYTES
    body = start + last.end() if last and is_short else blank + 1
    return [(name.lower(), value) for name, value in found[: limits.HEADER_FIELDS]], min(body, end)


def parameter(value: bytes, name: bytes) -> bytes:
    """One parameter of a field such as Content-Type, whole or in the pieces of RFC 2231."""
    pieces = []
    for key, star, quoted, bare in _PARAMETER.findall(value, 0, limits.FIELD_BYTES):
        if key.lower() == name:
            if not star:
                return bytes(quoted or bare)
            piece = quoted or bare
            if star.endswith(b"*"):
                piece = binascii.a2b_qp(piece.rpartition(b"'")[2].replace(b"%", b"="))
            pieces.append(piece)
    return b"".join(pieces)


def without_comments(value: str) -> str:
    """Without comments, which nest, and with quoted strings made harmless (RFC 5322 3.2)."""
    kept, depth, is_quoted, start = [], 0, False, 0
    for special in _SPECIAL.finditer(value):
        if not depth:
            text = value[start : special.start()]
            kept.append(re.sub(r"[\s;=]", "_", text) if is_quoted else text)
        start = special.end()
        if special[0] == '"' and not depth:
            is_quoted = not is_quoted
        elif not is_quoted and special[0] in "()":
            depth = max(depth + (1 if special[0] == "(" else -1), 0)
            kept.append(" ")
    return "".join(kept) + ("" if depth or is_quoted else value[start:])
