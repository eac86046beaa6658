"""Writing our verdict into a message, and finding it again.

Stamping only inserts: our fields at the top, `Old-` into the name of each incoming `X-Spam*` field,
and `X-Old-` before an `Authentication-Results` under our name. Every other byte stays, in order.
"""

import codecs
import hmac
import re
from itertools import pairwise

from spamfilter.mail import authentication, headers, limits, regexes
from spamfilter.mail.message import Message

_VERDICT_NAME = re.compile(rb"(?<![^\r\n])(X-)(?=Spam[!-9;-~]*+[ \t]*+:)", re.I)
_RESULTS = regexes.lazy(rb"(?<![^\r\n])authentication-results[ \t]*+:(.*+(?:\n[ \t].*+)*+)", re.I)
_STAMP = regexes.lazy(
    rb"^X-Spam(?:filter-Verdict)?:.*\n(?:X-Spam[\w-]*:.*\n){,8}?X-Spam\w*-Signature:.*\n", re.M
)
_HOP_FIELDS = (b"received", b"received-spf", b"authentication-results")
SIGNATURES = (b"x-spam-signature", b"x-old-spam-signature", b"x-spamfilter-signature")
_KEEP = "surrogatepass"
_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def stamp(raw: bytes, fields: list[tuple[str, str]]) -> bytes:
    return b"".join(pieces(raw, fields))


def pieces(
    raw: bytes, fields: list[tuple[str, str]], *, on_wire: bool = False
) -> tuple[bytes, memoryview]:
    """The stamped header block, and the rest without a copy.

    In SMTP a `From ` line is no envelope but a stray line, and many servers end the headers there.
    So `on_wire` puts the stamp above it.
    """
    if not on_wire and (codec := _UTF16.get(raw[:2])):  # a file, as some editors save one
        end = len(raw) & ~1
        text = stamp(raw[:end].decode(codec, _KEEP).encode(errors=_KEEP), fields)
        return text.decode(errors=_KEEP).encode(codec, _KEEP), memoryview(raw)[end:]
    start = 0 if on_wire else headers.start_of(raw)
    end = headers.end_of(raw, start)
    first_break = raw.find(b"\n", start)
    is_crlf = on_wire or (first_break > 0 and raw[first_break - 1] == ord("\r"))
    theirs = renamed(raw[start:end], fields)
    return raw[:start] + _block(fields, is_crlf) + theirs, memoryview(raw)[end:]


def anew(raw: bytes, fields: list[tuple[str, str]]) -> tuple[bytes, memoryview]:
    """The message with these fields in place of our topmost stamp, in two pieces."""
    if not (found := _STAMP.search(raw, 0, headers.end_of(raw))):
        return b"", memoryview(raw)
    block = _block(fields, found[0].endswith(b"\r\n"))
    return raw[: found.start()] + block, memoryview(raw)[found.end() :]


def _block(fields: list[tuple[str, str]], is_crlf: bool) -> bytes:
    newline = "\r\n" if is_crlf else "\n"
    lines = "".join(f"{name}: {value}".rstrip() + "\n" for name, value in fields)
    return lines.replace("\n", newline).encode()


def has_too_many_headers(raw: bytes) -> bool:
    end = headers.end_of(raw, 0, min(len(raw), limits.HEADER_BYTES + 1))
    return end > limits.HEADER_BYTES


def renamed(block: bytes, ours: list[tuple[str, str]]) -> bytes:
    """`X-Spam-Flag` becomes `X-Old-Spam-Flag`, which no rule for the first matches."""
    if ours and ours[0][0].startswith("X-Spamfilter-"):  # a trial
        return block
    if ours and ours[0][0] == "Authentication-Results":  # RFC 8601 5
        server = authentication.server_in(ours[0][1].encode())
        block = _RESULTS.sub(
            lambda x: b"X-Old-" + x[0] if authentication.server_in(x[1]) == server else x[0], block
        )
    if b"x-spam" not in block.lower():
        return block
    done, start = [], 0
    while start < len(block):  # a pattern's replacements take thirty times their size
        end = block.find(b"\n", start + limits.HEADER_BYTES) + 1 or len(block)
        done.append(_VERDICT_NAME.sub(rb"\1Old-", block[start:end]))
        start = end
    return b"".join(done)


def signature(secret: str, identity: bytes, verdict: str) -> str:
    """Sign a verdict. The result is hexadecimal, so it cannot spell "yes"."""
    return hmac.digest(secret.encode(), identity + verdict.encode(), "sha256")[:12].hex()


def user_in(message: Message) -> str | None:
    """The user that the topmost stamp is for. The name counts only just above the signature."""
    from urllib.parse import unquote

    for (name, value), (following, _) in pairwise(message.fields):
        if following in SIGNATURES:
            is_named = name == following.replace(b"signature", b"user")
            return unquote(value.strip().decode(errors="replace")) if is_named else None
    return None


def as_first_scored(message: Message, secret: str, identity: bytes) -> tuple[Message, str | None]:
    """The message less the hops that came after our stamp, and that stamp's verdict."""
    if not secret or message.first.keys().isdisjoint(SIGNATURES):
        return message, None
    signed = {
        signature(secret, identity, each).encode(): each for each in ("spam", "ham", "unsure")
    }
    found = [
        (index, signed[value.strip()])
        for index, (name, value) in enumerate(message.fields)
        if name in SIGNATURES and value.strip() in signed
    ]
    if not found:
        return message, None
    above, below = message.fields[: found[-1][0]], message.fields[found[-1][0] :]
    fields = [field for field in above if field[0] not in _HOP_FIELDS] + below
    name, verdict = message.fields[found[0][0]][0], found[0][1]
    verdict = dict(zip(SIGNATURES, (verdict, "", f"trial {verdict}"), strict=True))[name]
    return message._replace(fields=fields, first=dict(reversed(fields))), verdict or None
