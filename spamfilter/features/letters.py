"""Folding look-alike letters to one spelling, and noting whether the text was disguised.

Real words stay as they are. Only a word that mixes scripts, or bears marks that no language stacks,
is folded. Look-alikes are those of Unicode's UTS 39.
"""

import re
import unicodedata
from functools import cache, lru_cache

from spamfilter.mail import regexes

# Unicode's default ignorable code points, with the blank Braille cell.
_INVISIBLE = regexes.lazy(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_MARKS = "\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
_LATIN = "A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u024f\u1e00-\u1eff"
# Greek, Cyrillic, Armenian, Cherokee, Coptic and Lisu.
_OTHER = "\u0386-\u0481\u048a-\u0587\u13a0-\u13fd\u2c80-\u2ce4\ua4d0-\ua4f7\uab70-\uabbf"
_SHAPED = "\u0262\u026a\u0274\u0276\u0280\u028f\u0299\u029c\u029f\u1d00-\u1d22\ua730\ua731\ua7af"
_SHAPED += "\U0001f150-\U0001f189"  # small capitals; letters in black circles and squares
_UNUSUAL = regexes.lazy(f"[{_MARKS}{_OTHER}{_SHAPED}]")
_IS_SHAPED = regexes.lazy(f"[{_SHAPED}]")
_IS_OTHER = regexes.lazy(f"[{_OTHER}]")
_IS_MARK = regexes.lazy(f"[{_MARKS}]+")
_MIXED = f"[A-Za-z][{_OTHER}]|[{_OTHER}][A-Za-z]"
# What NFKC leaves, but for one tone on a letter that has a mark already, as in Yoruba.
_STACKED = f"[A-Za-z][{_MARKS}]|[{_LATIN}{_OTHER}](?:[{_MARKS}]{{2}}|[\u0305\u0330-\u036f])"
_LETTER = f"[{_LATIN}{_OTHER}{_MARKS}]"
_ODD = regexes.lazy(f"{_MIXED}|{_STACKED}")
_ODD_WORD = regexes.lazy(f"(?<!{_LETTER})(?={_LETTER}{{0,30}}?(?:{_ODD.pattern})){_LETTER}++")
_MOST_WORDS = 1_000  # that are folded one by one
_MANY = 3  # fewer than this may be typing errors, not a disguise


def without_invisibles(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text).replace("\u2800", " ")


def normalise(text: str) -> str:
    return unmasked(text)[0]


def unmasked(text: str) -> tuple[str, bool]:
    """The text, and whether it was disguised."""
    return unmasked_visible(without_invisibles(text))


def unmasked_visible(text: str) -> tuple[str, bool]:
    if text.isascii():
        return text, False
    # Sorting a run of marks takes quadratic time, and some ligatures stand for whole phrases.
    chunks = (text[start : start + 250] for start in range(0, len(text), 250))
    text = "".join([unicodedata.normalize("NFKC", chunk)[:400] for chunk in chunks])
    if not _UNUSUAL.search(text):
        return text, False
    folded = 0
    if _IS_SHAPED.search(text):
        folded += len(_IS_SHAPED.findall(text, 0, 5_000)) // 4
        text = text.translate(_plain_shapes())
    if not _ODD.search(text):
        return text, folded >= _MANY
    odd = set(_ODD_WORD.findall(text, 0, 5_000))
    folded += sum(_folded(word) != word for word in odd)
    if folded >= _MANY and all(ord(c) in _to_latin() for c in set(text) if _IS_OTHER.match(c)):
        text = text.translate(_to_latin())  # also folds words made wholly of look-alikes
    if _ODD.search(text):
        text = _ODD_WORD.sub(lambda word: _folded(word[0][:200]), text, _MOST_WORDS)
    return text, folded >= _MANY


@lru_cache(maxsize=4_096)
def _folded(word: str) -> str:
    if re.search(_STACKED, word):
        word = _IS_MARK.sub("", unicodedata.normalize("NFD", word))
    others = _IS_OTHER.findall(word)
    if not 0 < len(others) < len(word) or len(word) < 2:
        return word
    if all(ord(letter) in _to_latin() for letter in others):
        return word.translate(_to_latin())
    native = word.translate(_from_latin(_script(others[0])))
    return native if len(_IS_OTHER.findall(native)) == len(native) > 2 else word


def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


@cache
def _plain_shapes() -> dict[int, str]:
    codes = (*range(0x262, 0x2A0), *range(0x1D00, 0x1D23), *range(0xA730, 0xA7B0))
    letters = filter(_IS_SHAPED.match, map(chr, (*codes, *range(0x1F150, 0x1F18A))))
    names = {ord(letter): unicodedata.name(letter, "") for letter in letters}
    return {code: name[-1].lower() for code, name in names.items() if name[-2:-1] == " "}


@cache
def _to_latin() -> dict[int, str]:
    from confusable_homoglyphs.confusables import confusables_data  # slow, and seldom needed

    table = {}
    for letter in filter(_IS_OTHER.fullmatch, confusables_data):
        for like in (each["c"] for each in confusables_data[letter]):
            if len(like) == 1 and like.isascii() and like.isalpha():
                # UTS 39 has one class for I and l.
                table[ord(letter)] = "I" if like == "l" and letter.isupper() else like
    return table


@cache
def _from_latin(script: str) -> dict[int, str]:
    """Of a letter's several look-alikes, the first in Unicode's order is the common one."""
    pairs = sorted(_to_latin().items(), key=lambda pair: (0x410 <= pair[0] < 0x450, -pair[0]))
    return {ord(like): chr(code) for code, like in pairs if _script(chr(code)) == script}
