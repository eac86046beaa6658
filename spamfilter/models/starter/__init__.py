"""The starter's knowledge of mail in general: a weight for each word, sign and claim.

Nearly all the public mail in some languages is spam. So wording counts only to the extent that a
text's words occur in known good mail, and counts for nothing in another language.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS
from spamfilter.models.knowledge import Floats, Keys, SparseTable

GROUPS = 1 << GROUP_BITS
TEXT = np.isin(range(GROUPS), [Group.OPENING, Group.WORD, Group.SUBJECT])
SIGNS = np.isin(range(GROUPS), [Group.CONDUCT, Group.DISGUISE])
CLAIMS = np.arange(GROUPS) == Group.CLAIM
WORD, SIGN, CLAIM = 1, 2, 3
_KINDS = np.select([TEXT, SIGNS, CLAIMS], [WORD, SIGN, CLAIM])
WEIGHT, IN_GOOD_MAIL = range(2)  # the table's columns; the second is above 0 if the word is
USUAL = np.array([0, 0, 1.0, -1.0])  # the weight of each kind; the table holds what it adds to that
_UNDERSTOOD = 0.55, 0.75  # share of known words at which wording starts to count, and counts fully
_FEW_WORDS = 20
_MOST_CREDIT = 2.0  # anyone can forge a claim, so all of them together count as about one sign


class Opinion(NamedTuple):
    """Each array has an entry for each key that is a word, a sign or a claim."""

    places: Keys  # among the message's keys
    parts: Floats  # in log odds
    say: float  # how much wording counts: from 0, in an unknown language, to 1
    wording: float  # these three are the sums of the parts of each kind
    conduct: float
    credit: float

    @property
    def total(self) -> float:
        return sum((self.wording, self.conduct, self.credit))


class Panel(NamedTuple):
    """Good mail of many kinds, as keys. The strangers are never taught, and the others are."""

    vocabulary: Keys
    places: Keys  # in the vocabulary, for one message after another
    ends: Keys  # where each message's places end; the strangers come first
    opinions: Floats  # of each stranger, from a table that was fitted without its source

    def strangers(self) -> Iterator[Keys]:
        return map(self._keys, range(len(self.opinions)))

    def taught(self) -> Iterator[Keys]:
        return map(self._keys, range(len(self.opinions), len(self.ends)))

    def _keys(self, number: int) -> Keys:
        start = self.ends[number - 1] if number else 0
        return self.vocabulary.take(self.places[start : self.ends[number]])


class Starter(NamedTuple):
    name: str  # changes whenever any other field does
    table: SparseTable | None
    panel: Panel
    notice: str  # credit and licences


def scale(words: int) -> float:
    """Words repeat one another's evidence, so each counts for less in a longer text."""
    return 1 / math.sqrt(words + _FEW_WORDS)


def opinion(table: SparseTable | None, keys: Keys) -> Opinion:
    if table is None:
        return Opinion(keys[:0], np.zeros(0), 0, 0.0, 0.0, 0.0)
    kinds = _KINDS.take(keys & GROUPS - 1)
    (places,) = kinds.nonzero()
    kinds, rows = kinds.take(places), table.read(keys.take(places) >> GROUP_BITS)
    words = int(np.count_nonzero(kinds == WORD))
    known = int(np.count_nonzero(rows[:, IN_GOOD_MAIL]))
    say = (known / max(words, 1) - _UNDERSTOOD[0]) / (_UNDERSTOOD[1] - _UNDERSTOOD[0])
    say = min(max(say, 0), 1)
    factors = np.array([0, say * scale(words), 1, 1])
    parts = rows[:, WEIGHT] * factors.take(kinds) + USUAL.take(kinds)
    _, wording, conduct, credit = np.bincount(kinds, parts, len(USUAL)).tolist()
    if credit < -_MOST_CREDIT:
        parts[kinds == CLAIM] *= _MOST_CREDIT / -credit
        credit = -_MOST_CREDIT
    return Opinion(places, parts, say, wording, conduct, credit)
