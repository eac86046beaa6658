"""Frozen: how format 1 decoded headers, which went into its identities. Never change it.

It asked a library to guess the charset of some unlabelled text. Here the caller supplies the guess,
so that it can try every answer that the library could have given.
"""

import binascii
import codecs
import re
from collections.abc import Callable

import webencodings

Guess = Callable[[bytes], str]
GUESSES = ("cp1252", "cp1251", "koi8_r", "gb18030", "big5", "cp932", "euc_jp", "cp949", "cp1253",
           "cp1255", "cp1256", "cp874")  # fmt: skip
_BOMS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Browsers refuse or narrow these, but mail uses them.
_MAIL_CODECS = {
    "csiso2022kr": "iso2022_kr",
    "iso-2022-kr": "iso2022_kr",
    "iso-2022-jp": "iso2022_jp_ext",
    "hz-gb-2312": "hz",
    "unicode-1-1-utf-7": "utf-7",
}
_WIDER = {"gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "big5hkscs"}
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"}
_SAYS_NOTHING = {"", "us-ascii", "ascii", "utf-8", "utf8"}
_ASCII_MEANS_MORE = ("iso2022", "hz", "utf-7", "utf-16", "utf-32", "cp037", "cp500")
_HIGH_RUN = re.compile(rb"[\x80-\xff]{4}")
_ASCII = bytes(range(128))
_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9+/=]+")
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40})(?:\*[\w-]+)?\?([bBqQ])\?([^?]*)\?=")


def _decode(data: bytes, label: str, guess: Guess) -> str:
    codec = _codec(label)
    if data.isascii():
        if not codec and b"\x1b$B" in data:
            codec = "iso2022_jp_ext"
        if not codec.startswith(_ASCII_MEANS_MORE):
            return data.decode("ascii")
        return data.decode(codec, "replace").encode(errors="replace").decode()  # no lone surrogates
    for bom, marked in _BOMS:
        if data.startswith(bom):
            return data.decode(marked, "replace")
    if codec.startswith(("utf-16", "utf-32")):
        return data.decode(codec, "replace")
    # Other charsets are almost never valid UTF-8 by chance, so valid UTF-8 overrules the label.
    text = data.decode("utf-8", "replace")
    broken = text.count("\ufffd")
    if not broken or (not codec and broken * 10 < len(data.translate(None, _ASCII))):
        return text
    return data.decode(codec if codec not in ("", "utf-7") else _guess(data, guess), "replace")


def decode_header(value: bytes, label: str, guess: Guess) -> str:
    if b"=?" not in value:
        return _decode(value, label, guess)
    pieces: list[tuple[bytes, str]] = []
    end = 0
    for word in _ENCODED_WORD.finditer(value):
        between = value[end : word.start()]
        if between.strip():  # RFC 2047 6.2: space between two words is not shown
            pieces.append((between, label))
        charset = word[1].decode("latin-1").lower()
        data = from_base64(word[3]) if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True)
        if pieces and pieces[-1][1] == charset:  # senders split characters across words
            data = pieces.pop()[0] + data
        pieces.append((data, charset))
        end = word.end()
    return "".join(_decode(*piece, guess) for piece in [*pieces, (value[end:], label)])


def from_base64(data: bytes) -> bytes:
    """Decode up to the first whole padding, as `binascii` does in Python 3.11."""
    runs, count = [], 0
    for run, padding in re.findall(rb"([^=]+)(=*)", _NOT_BASE64.sub(b"", data)):
        runs.append(run)
        count = (count + len(run)) % 4
        if count >= 2 and count + len(padding) >= 4:
            break
    return binascii.a2b_base64(b"".join(runs) + (b"", b"A==", b"==", b"=")[count])


def _codec(label: str) -> str:
    """Python's codec for a label, or "" where the label is no help."""
    label = label.strip().lower()
    if label in _SAYS_NOTHING:
        return ""
    if label in ("iso-8859-1", "windows-1252"):
        return "cp1252"
    known = None if label in _MAIL_CODECS else webencodings.lookup(label)
    try:
        name = codecs.lookup(
            known.codec_info.name if known else _MAIL_CODECS.get(label, label)
        ).name
        b"a".decode(name, "replace")  # refuses codecs such as zlib
    except (LookupError, ValueError):
        return ""
    return "" if name in _NOT_CHARSETS else _WIDER.get(name, name)


def _guess(data: bytes, guess: Guess) -> str:
    """Western text has lone accents; only runs of high bytes are worth a detector's time."""
    run = _HIGH_RUN.search(data)
    if run is None:
        return "cp1252"
    start = max(data.rfind(b"\n", 0, run.start()) + 1, run.start() - 200)
    sample = data[start : start + 1024]
    if len(sample) == 1024:
        sample = sample.rpartition(b"\n")[0] or sample
    if len(sample.translate(None, _ASCII)) * 8 < len(sample):
        return "cp1252"
    return guess(sample)
