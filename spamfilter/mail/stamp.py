"""Writing our verdict into a message, and finding it again.

Stamping only inserts: our fields at the top, and `Old-` into the name of each incoming `X-Spam*`
field. Every byte of the original stays, in order.
"""

import re

from spamfilter.mail import headers

_VERDICT_NAME = re.compile(rb"(?<![^\r\n])(X-)(?=Spam[!-9;-~]*+[ \t]*+:)", re.I)
_VERDICTS = {b"yes": "spam", b"no": "ham", b"unsure": "unsure"}
_HOP_FIELDS = (b"received", b"received-spf", b"authentication-results")
_LAST_TWO = {
    b"x-spam-probability": b"x-spam-level",
    b"x-old-spam-probability": b"x-old-spam-level",
}


def stamp(raw: bytes, fields: list[tuple[str, str]]) -> bytes:
    return b"".join(pieces(raw, fields))


def pieces(
    raw: bytes, fields: list[tuple[str, str]], *, on_wire: bool = False
) -> tuple[bytes, memoryview]:
    """The stamped header block, and the rest without a copy.

    In SMTP a `From ` line is no envelope but a stray line, and many servers end the headers there.
    So `on_wire` puts the stamp above it.
    """
    start = 0 if on_wire else headers.start_of(raw)
    end = headers.end_of(raw, start)
    first_break = raw.find(b"\n", start)
    is_crlf = on_wire or (first_break > 0 and raw[first_break - 1] == ord("\r"))
    newline = "\r\n" if is_crlf else "\n"
    block = "".join(f"{name}: {value}".rstrip() + newline for name, value in fields).encode()
    return raw[:start] + block + renamed(raw[start:end]), memoryview(raw)[end:]


def renamed(block: bytes) -> bytes:
    """`X-Spam-Flag` becomes `X-Old-Spam-Flag`, which no rule for the first matches."""
    return _VERDICT_NAME.sub(rb"\1Old-", block) if b"x-spam" in block.lower() else block


def verdict_in(first: dict[bytes, bytes]) -> str | None:
    """What a filter said of this message, and so where it may have been put without a person."""
    value = first.get(b"x-spam") or first.get(b"x-spam-flag") or first.get(b"x-spam-status", b"")
    return _VERDICTS.get(value.replace(b",", b" ").lower().partition(b" ")[0].strip())


def without_later_hops(fields: list[headers.Field]) -> list[headers.Field]:
    """Drop the trace fields above our stamp: they were not there when the message was scored."""
    for index in range(len(fields) - 1, 0, -1):
        if fields[index][0] in _LAST_TWO and _LAST_TWO[fields[index][0]] == fields[index - 1][0]:
            return [f for f in fields[:index] if f[0] not in _HOP_FIELDS] + fields[index:]
    return fields
