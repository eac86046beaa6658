"""Frozen: the parts that fast-mail-parser 0.10 gave format 1, quirks and all. Never change it.

They went into identities, which are blind to white space. Where that library refused a message,
format 1 used the standard one, which identity_1.py tries in any case.
"""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress

import webencodings

Part = tuple[str, bytes | None]  # its charset and content; a container has no content
DEEPEST = 50

_FIELD = re.compile(rb"([^:\n]*+)(?:: *+(.*+(?:\n[ \t].*+)*+))?\n?")
_HEADER_LINES = re.compile(rb"(?:(?:[ \t]|From |(?!\r)[^:\n]*+:).*+(?:\n|\Z))*+")
_PARAMETER = re.compile(r';\s*([\w-]+)\s*=\s*(?:"([^"]*)|([^;\s]*))', re.A)
_ENCODED_WORD = re.compile(r'(?<![^\s"()<>,])=\?(.{0,2000}?)\?=(?![^\s"()<>,])')
_BASE64 = re.compile(rb"(?:(?:[A-Za-z\d+/]{4})++|[A-Za-z\d+/]{2}(?:==|[A-Za-z\d+/]=))*+")
_ESCAPE = re.compile(rb"=(?:([\da-fA-F]{2})|\n|\Z|(.{1,2}))")
_UNPRINTABLE = bytes(b for b in range(256) if not (32 <= b < 127 or b in b"\t\n\r"))
# Python's cp1252 lacks five bytes that browsers, and that library, take for control characters.
_WESTERN = {b: bytes([b]).decode("cp1252", "ignore") or chr(b) for b in range(128, 160)}


def parts(message: bytes, depth: int = 0, *, is_attached: bool = False) -> Iterator[Part]:
    """A line that is no header ends the headers of a message, but not those of a part."""
    end = found.end() if (found := _HEADER_LINES.match(message)) else 0
    if message[end : end + 1] not in b"\r\n":
        message = message[:end] + b"\n" + message[end:]
    fields, body = _split(message)
    if is_attached:
        yield "", _text(fields.get(b"subject", b"")).encode(errors="replace")
    yield from _entity(fields, body, depth, "text/plain")


def media_type(content_type: str) -> str:
    words = content_type.partition(";")[0].lower().split()
    return words[0] if words and "/" in words[0] else "text/plain"


def charset(content_type: str) -> str:
    return next(
        (a or b for k, a, b in _PARAMETER.findall(content_type) if k.lower() == "charset"), ""
    )


def _entity(fields: dict[bytes, bytes], body: bytes, depth: int, usual: str) -> Iterator[Part]:
    content_type = _text(fields[b"content-type"]) if b"content-type" in fields else usual
    kind = content_type.partition(";")[0].strip().lower()
    encoding = _text(fields.get(b"content-transfer-encoding", b"")).lower()
    if media_type(kind).startswith("multipart/"):
        yield "", None
        usual = "message/rfc822" if kind == "multipart/digest" else "text/plain"
        for inner in _between(_boundary(content_type), body) if depth < DEEPEST else ():
            yield from _entity(*_split(inner), depth + 1, usual)
    elif kind == "message/rfc822":
        yield "", b""
        if depth < DEEPEST:
            yield from parts(_decoded(body, encoding) or b"", depth + 1, is_attached=True)
    else:
        label = charset(content_type) if media_type(kind).startswith("text/") else ""
        yield label, _decoded(body, encoding) or b""


def _split(entity: bytes) -> tuple[dict[bytes, bytes], bytes]:
    fields: dict[bytes, bytes] = {}
    at = 0
    while entity[at : at + 1] not in b"\r\n" and (field := _FIELD.match(entity, at)):
        fields.setdefault(field[1].lower(), (field[2] or b"").rstrip(b"\r"))
        at = field.end()
    return fields, entity[at + 1 + entity.startswith(b"\r\n", at) :]


def _boundary(content_type: str) -> bytes | None:
    """Parameters end at any semicolon, even one in quotes. Only RFC 2231's pieces are joined."""
    found = {}
    for name, equals, value in (x.partition("=") for x in content_type.split(";")[1:]):
        value = value.strip()
        if equals:
            is_quoted = len(value) > 1 and value[0] == value[-1] == '"'
            found[name.strip().lower()] = value[1:-1] if is_quoted else value
    pieces = [found[name] for n in range(100) if (name := f"boundary*{n}") in found]
    boundary = found.get("boundary", "".join(pieces) if pieces else None)
    return None if boundary is None else boundary.encode(errors="replace")


def _between(boundary: bytes | None, body: bytes) -> Iterator[bytes]:
    """Any line that starts with the boundary is one. The first never closes the multipart."""
    pieces = [] if boundary is None else (b"\n" + body).split(b"\n--" + boundary)[1:]
    for number, piece in enumerate(pieces):
        is_last = number + 1 == len(pieces)
        if (number and piece.startswith(b"--")) or (is_last and b"\n" not in piece):
            return
        if is_last and number and len(piece) < 2:
            return
        yield piece.partition(b"\n")[2]


def _decoded(body: bytes, encoding: str) -> bytes | None:
    """None for base64 that is not perfect."""
    if encoding == "quoted-printable":
        lines = body.translate(None, _UNPRINTABLE).split(b"\n")
        text = b"\n".join(line.rstrip(b" \t\r") for line in lines)
        return _ESCAPE.sub(
            lambda x: binascii.a2b_hex(x[1]) if x[1] else x[0] if x[2] else b"", text
        )
    if encoding != "base64":
        return body
    if not _BASE64.fullmatch(encoded := body.translate(None, b" \t\r\n\f")):
        return None
    return b"".join(binascii.a2b_base64(run + b"==") for run in encoded.split(b"="))


def _text(value: bytes) -> str:
    try:
        text = value.decode()
    except UnicodeDecodeError:
        text = value.decode("latin-1")
    return " ".join(_ENCODED_WORD.sub(_word, line.lstrip()) for line in text.split("\n"))


def _word(word: re.Match[str]) -> str:
    with suppress(ValueError):
        label, letter, text = word[1].split("?", 2)
        encoding = {"b": "base64", "q": "quoted-printable"}.get(letter.lower())
        text = text.replace("_", "=20") if letter in "qQ" else text
        codec = webencodings.lookup(label)
        if codec and encoding and (data := _decoded(text.encode(), encoding)) is not None:
            if codec.name == "windows-1252":
                return data.decode("latin-1").translate(_WESTERN)
            return data.decode(
                "gb18030" if codec.name == "gbk" else codec.codec_info.name, "replace"
            )
    return word[0]
