"""Reading one stretch of a text as if it were the whole, so that padding cannot hide spam."""

import math

import numpy as np
from numpy.typing import NDArray

from spamfilter.features import groups, letters, tokenizer, words
from spamfilter.features.groups import Evidence, Group
from spamfilter.features.record import GROUP_BITS, Features
from spamfilter.features.tokenizer import Tokens
from spamfilter.mail import regexes

_QUOTED_LINE = regexes.lazy(r"\n[ \t]*+>.*")
# In any language: a title between dashes, or a few fields of which the first holds an address.
_FORWARDED = regexes.lazy(
    r"\n[ \t]*+(?:-{2,}+ ?\w[^\n-]{4,60}+-{2,}"
    r"|\w[\w-]{1,12} ?: [^\n@]{0,80}@.{0,200}(?:\n[\w -]{2,20}: .{0,200}){2})"
)
_LOOK_BACK = 3_000  # characters
_SPACE = regexes.lazy(r"\s")
_OF_THE_TEXT = np.isin(range(1 << GROUP_BITS), [Group.OPENING, Group.WORD, *groups.RUN_BYTES])


class Text:
    """All of a message's text, word by word."""

    def __init__(self, tokens: Tokens, *, with_quotations: bool) -> None:
        text = tokens.text
        if not with_quotations:
            text = _QUOTED_LINE.sub("", "\n" + text[: tokens.own])
        self._subject, self._text = letters.normalise(tokens.subject[:300]), letters.normalise(text)
        self.is_cut = len(tokens.text) > groups.MOST_TEXT  # the first reading did not see it all
        cover = tokens.text[: tokens.attached] if tokens.attached < len(tokens.text) else None
        # The number of words before any attachment.
        self.cover = math.inf if cover is None else len(words.split(cover))
        self.keys = tokenizer.keys_of(Evidence({Group.WORD: words.split(self._text)}, {}))

    def evidence(self, first: int, end: int) -> Evidence:
        start = self._offset(first)
        passage = self._text[start : self._offset(end)][: groups.MOST_TEXT]
        return groups.of_text(self._subject, words.split(self._subject), passage)

    def words_since_forwarding(self, word: int) -> int | None:
        """How far before this word a forwarded message begins, if one does."""
        end = self._offset(word)
        marks = list(_FORWARDED.finditer(self._text, max(end - _LOOK_BACK, 0), end + 300))
        return len(words.split(self._text[marks[-1].end() : end])) if marks else None

    def _offset(self, word: int) -> int:
        """Where the word starts, near enough. Halving the range splits the text twice in all."""
        low, high = 0, len(self._text)
        if word >= len(self.keys):
            return high
        while word and high - low > 1:
            middle = (low + high) // 2
            space = _SPACE.search(self._text, middle, min(middle + 40, high - 1))
            if not space and high - low < 40:
                break
            middle = space.end() if space else middle
            count = len(words.split(self._text[low:middle]))
            low, high, word = (middle, high, word - count) if count <= word else (low, middle, word)
        return low


def with_text(features: Features, evidence: Evidence) -> Features:
    kept: NDArray[np.uint32] = features.keys[~_OF_THE_TEXT[features.keys % (1 << GROUP_BITS)]]
    return features._replace(keys=tokenizer.distinct(np.append(kept, tokenizer.keys_of(evidence))))
