"""Undoing transfer encodings and encoded words, and turning bytes into text. Never raises.

Everything here but `text` and `header_text` goes into identities; see identity.py.
"""

import binascii
import re
from functools import lru_cache

import webencodings

_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40})(?:\*[\w-]+)?\?([bBqQ])\?([^?]*)\?=")
_NOT_BASE64 = bytes(b for b in range(256) if b > 127 or not (chr(b).isalnum() or b in b"+/="))
_PUNCTUATION = re.compile(r"[\W_]", re.A)
_LABELS = {_PUNCTUATION.sub("", label): label for label in webencodings.LABELS}


def text(data: bytes, label: str = "") -> str:
    """Decode text. Charset labels mean what they do in browsers, and the default is UTF-8."""
    return str(webencodings.decode(data, _lookup(label) or webencodings.UTF8)[0])


@lru_cache(maxsize=64)
def _lookup(label: str) -> webencodings.Encoding | None:
    """Mail programs punctuate labels as they please, as in `cp-1250` and `windows1253`."""
    return webencodings.lookup(_LABELS.get(_PUNCTUATION.sub("", label).lower(), ""))


def header_text(value: bytes, label: str = "") -> str:
    """Decode a header. `label` is the charset of any text outside encoded words."""
    return "".join([text(data, charset or label) for data, charset in header_pieces(value)])


def header_pieces(value: bytes) -> list[tuple[bytes, str]]:
    """The bytes of each encoded word (RFC 2047) with its charset, and what lies between.

    `email.header` raises on real mail and is quadratic in the number of words.
    """
    if b"=?" not in value:
        return [(value, "")]
    runs: list[tuple[list[bytes], str]] = []
    end = 0
    for word in _ENCODED_WORD.finditer(value):
        between = value[end : word.start()]
        if between.strip():  # RFC 2047 6.2: space between two words is not shown
            runs.append(([between], ""))
        charset = word[1].decode("latin-1").lower()
        if not runs or runs[-1][1] != charset:  # senders split characters across words
            runs.append(([], charset))
        is_base64 = word[2] in b"bB"
        runs[-1][0].append(_base64(word[3]) if is_base64 else binascii.a2b_qp(word[3], header=True))
        end = word.end()
    return [*((b"".join(run), charset) for run, charset in runs), (value[end:], "")]


def content(body: bytes, encoding: bytes) -> bytes:
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(body)
    if encoding != b"base64":
        return body
    # Mailing lists add a plain footer below the encoded text.
    encoded, _, footer = body.strip().partition(b"\n\n")
    return _base64(encoded) + b"\n" + footer if b" " in footer.strip() else _base64(body)


def _base64(data: bytes) -> bytes:
    """Decode leniently: mail readers go on after padding, and skip stray characters."""
    runs = filter(None, data.translate(None, _NOT_BASE64).split(b"="))
    return b"".join([binascii.a2b_base64(run + _PADDING[len(run) % 4]) for run in runs])


_PADDING = (b"", b"A==", b"==", b"=")
