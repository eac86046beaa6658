"""The header block: where it is, and its fields in order.

Stamping needs offsets into the original bytes, and features need the order of the fields. No
library gives both without raising on real mail.
"""

import codecs
import re

from spamfilter.mail import limits

Field = tuple[bytes, bytes]  # the name in lower case, and the value with its folds

_FIELD = re.compile(rb"\n([!-9;-~]++)[ \t]*+:[ \t]*+(.*+(?:\n[ \t].*+)*+)")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_ENVELOPE = re.compile(rb"(?:>?From (?![ \t]*:).*\n)*")
_PARAMETER = re.compile(rb';\s*([\w-]+)\s*=\s*(?:"([^"]*)|([^;\s]*))')


def start_of(raw: bytes) -> int:
    """The offset of the first header: after a byte order mark and an mbox `From ` line."""
    offset = len(codecs.BOM_UTF8) if raw.startswith(codecs.BOM_UTF8) else 0
    envelope = _ENVELOPE.match(raw, offset)
    return envelope.end() if envelope else offset


def end_of(raw: bytes, start: int = 0) -> int:
    """The offset of the blank line that ends the headers, or the length if there is none."""
    if raw.startswith((b"\n", b"\r\n"), start):
        return start
    blank = _BLANK_LINE.search(raw, start)
    return blank.start() + 1 if blank else len(raw)


def split(view: bytes) -> tuple[list[Field], bytes]:
    """Divide a message with LF line ends into its fields and its body.

    Stray lines among the fields are passed over. Where the blank line is missing, the body starts
    after the last field.
    """
    end = end_of(view)
    block = b"\n" + view[: min(end, limits.HEADER_BYTES)]
    found = _FIELD.findall(block)
    if not found:
        return [], view
    last = block.rfind(b"\n" + found[-1][0])
    field = _FIELD.match(block, last)
    body = field.end() if field and field.end() < end <= limits.HEADER_BYTES else end + 1
    fields = [(name.lower(), value) for name, value in found[: limits.HEADER_FIELDS]]
    return fields, view[body:]


def parameter(value: bytes, name: bytes) -> str:
    """One parameter of a field such as Content-Type, or ""."""
    for key, quoted, bare in _PARAMETER.findall(value):
        if key.lower() == name:
            return str((quoted or bare).decode("latin-1"))
    return ""
