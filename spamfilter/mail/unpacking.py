"""Unpacking each kind of container. It may raise or hang, so it runs in a child process."""

import re
from typing import Any

import compressed_rtf
from asn1crypto import core, parser
from striprtf.striprtf import rtf_to_text
from tnefparse import properties
from tnefparse.codepage import Codepage
from tnefparse.mapi import IMESSAGE_SIG, decode_mapi
from tnefparse.tnef import TNEF, TNEFObject

from spamfilter.mail import archives, containers, mime
from spamfilter.mail.message import parse
from spamfilter.mail.mime import Part

_FILE = "application/octet-stream"
_LONGEST_PIECE = 65_536
_HYPERLINK = re.compile(r'HYPERLINK\s+"([^"\s]{1,2000})"')
# The attributes of old Outlooks, and the MAPI properties that took their place.
_FORMERLY = {
    TNEF.ATTBODY: properties.MAPI_BODY,
    TNEF.ATTATTACHDATA: properties.MAPI_ATTACH_DATA_OBJ,
    TNEF.ATTATTACHTITLE: properties.MAPI_ATTACH_LONG_FILENAME,
}


class _Pieces(core.SequenceOf):  # type: ignore[misc]
    """Streaming signers cut the content up, and the library joins it in quadratic time."""

    _child_spec = core.OctetString


def _signed(part: Part) -> list[Part]:
    """RFC 5652 5.1 and 5.2. The signature is not checked, and earns no trust."""
    data, at = part.content(), 0
    for place in (0, 1, 0, 2, 1):  # ContentInfo, content, SignedData, encapContentInfo, eContent
        for _ in range(place):
            at += parser.peek(data[at : at + _LONGEST_PIECE])
        at = _inside(data, at)
    if data[at] & 0x1F != core.OctetString.tag:  # it has only certificates
        return []
    try:  # if it was cut at the limit, zeros end the last piece, and then the whole
        _, is_in_pieces, _, _, content, _ = parser.parse(data[at:] + bytes(_LONGEST_PIECE))
        content = b"".join(_Pieces(contents=content).native) if is_in_pieces else content
    except ValueError:
        content = data[_inside(data, at) :]
    name, message = part.filename.removesuffix(".p7m"), parse(content)
    is_file = "." in name and b"content-type" not in message.first  # such as invoice.pdf.p7m
    return [Part(_FILE, filename=name, body=content)] if is_file else message.parts


def _inside(data: bytes, at: int) -> int:
    """Where a value's contents start (X.690 8.1.3). The library wants all of them to be there."""
    return at + 2 + max(data[at + 1] - 0x80, 0)


def _tnef(part: Part) -> list[Part]:
    """The body that Outlook would show, and the attached files.

    The library's `TNEF` class gives up on the whole file for one byte that it cannot decode.
    """
    rest, codepage = memoryview(part.content())[6:], "cp1252"
    own: dict[int, Any] = {}
    files: list[dict[int, Any]] = []
    while len(rest) > TNEF.MIN_OBJ_SIZE:
        attribute = TNEFObject(rest)
        rest, data = rest[attribute.length :], bytes(attribute.data)
        if attribute.name == TNEF.ATTATTACHRENDDATA:
            files.append({})
        values = files[-1] if files and attribute.level == TNEF.LVL_ATTACHMENT else own
        if attribute.name == TNEF.ATTOEMCODEPAGE:
            codepage = _codec(data[:4]) or codepage
        elif attribute.name in _FORMERLY:
            values.setdefault(_FORMERLY[attribute.name], data)
        elif attribute.name in (TNEF.ATTMAPIPROPS, TNEF.ATTATTACHMENT) and data[3:]:
            values |= {each.name: _value(each) for each in decode_mapi(data, "latin-1")}
    attached = [
        Part(
            _FILE,
            filename=_text(file.get(properties.MAPI_ATTACH_LONG_FILENAME, b""), codepage),
            body=file[properties.MAPI_ATTACH_DATA_OBJ].removeprefix(IMESSAGE_SIG),
        )
        for file in files
        if isinstance(file.get(properties.MAPI_ATTACH_DATA_OBJ), bytes)
    ]
    return [_body(own, codepage), *attached]


def _body(values: dict[int, Any], codepage: str) -> Part:
    if html := values.get(properties.MAPI_BODY_HTML):
        codec = _codec(values.get(properties.MAPI_INTERNET_CODEPAGE, b""))
        if codec or isinstance(html, str):
            return _shown("text/html", _text(html, codec))
        return Part("text/html", body=html.rstrip(b"\0"))  # which then names its own charset
    if rtf := values.get(properties.MAPI_RTF_COMPRESSED):
        return Part(containers.RTF, body=rtf)
    return _shown("text/plain", _text(values.get(properties.MAPI_BODY, b""), codepage))


def _rtf(part: Part) -> list[Part]:
    """Links follow the text. The library's own search for them takes quadratic time."""
    source = compressed_rtf.decompress(part.content()).decode("latin-1")
    unlinked = source.replace("HYPERLINK", "")
    text = rtf_to_text(unlinked, errors="replace")  # type: ignore[no-untyped-call]
    return [_shown("text/plain", "\n".join([text, *_HYPERLINK.findall(source)]))]


def _message(part: Part) -> list[Part]:
    body = part.content().replace(b"\r\n", b"\n")
    return mime.parts({b"content-type": b"message/rfc822"}, body)[1:]


def _value(found: Any) -> bytes | str:
    """Text is str only where the file has it in Unicode."""
    pieces = found.raw_data if isinstance(found.raw_data, list) else [found.raw_data]
    if found.attr_type == 0x1F:  # PtypString
        return "".join(pieces)
    return b"".join(x.encode("latin-1") if isinstance(x, str) else x for x in pieces)


def _codec(number: bytes) -> str:
    name = Codepage(int.from_bytes(number, "little")).best_guess() or ""
    try:
        b"a".decode(name, "replace")
    except LookupError:
        return ""
    return name


def _text(value: bytes | str, codec: str) -> str:
    return (value if isinstance(value, str) else value.decode(codec, "replace")).rstrip("\0")


def _shown(media_type: str, text: str) -> Part:
    return Part(media_type, charset="utf-8", body=text.encode(errors="replace"))


OPENERS = {"signed": _signed, "tnef": _tnef, "rtf": _rtf, "message": _message}
OPENERS |= {"zip": archives.opened}
