"""Splitting text into words, in any script."""

import re
import unicodedata

from spamfilter.mail import regexes

_WORD_BYTES = bytes(
    ord(chr(byte).lower()) if chr(byte).isalnum() and byte < 128 else byte if byte > 127 else 32
    for byte in range(256)
)
# Written out so, the pattern skips to its first character in one quick scan.
_BEYOND_ASCII = regexes.lazy(r"[^\x00-\x7f][^\x00-\x1f!-\x7f]*")  # with the spaces among them
# Thai and Lao, Myanmar, Khmer, kana, and Han. A pattern here would take milliseconds to compile.
_UNSPACED = ((0xE00, 0xEFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3040, 0x30FF),
             (0x3400, 0x9FFF), (0x20000, 0x323AF))  # fmt: skip
_MARK = "\x01"  # set before each character of those scripts, so that one small pattern finds them
_UNSPACED_RUN = regexes.lazy(f"(?:{_MARK}.)+")


class _Characters(dict[int, str]):
    """A table for `str.translate` that fills itself as characters are met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Cf" or code == 0x34F or 0xFE00 <= code <= 0xFE0F:
            result = ""  # invisible, and used to break up telling words
        elif category in ("So", "Sc") and code != 0xFFFD:
            result = f" {character} "  # an emoji or a currency sign is a word
        elif category[0] not in "LMN":
            result = " "
        elif is_unspaced(character):
            result = _MARK + character
        else:
            result = character
        if len(self) < 50_000:
            self[code] = result
        return result


_CHARACTERS = _Characters()


def split(text: str) -> list[bytes]:
    """Case-folded UTF-8 words of normalised text. Scripts without spaces give character pairs."""
    if not text.isascii():
        text = _BEYOND_ASCII.sub(_fold, text)
        if _MARK in text:
            text = _UNSPACED_RUN.sub(_pairs, text)
    return text.encode().translate(_WORD_BYTES).split()


def is_unspaced(character: str) -> bool:
    """Whether its script is written without spaces."""
    return any(low <= ord(character) <= high for low, high in _UNSPACED)


def _fold(run: re.Match[str]) -> str:
    return run[0].casefold().translate(_CHARACTERS)


def _pairs(run: re.Match[str]) -> str:
    letters = run[0][1::2]
    return f" {' '.join(map(str.__add__, letters, letters[1:])) or letters} "
