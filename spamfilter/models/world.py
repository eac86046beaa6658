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
_KINDS = TEXT * WORD + SIGNS * SIGN + CLAIMS * CLAIM
WEIGHT, IN_GOOD_MAIL = range(2)  # the table's columns; the second is a share of good messages
USUAL = np.array([0, 0, 1.0, -1.0])  # the weight of each kind; the table holds what it adds to that
_UNDERSTOOD = 0.55, 0.75  # share of known words at which wording starts to count, and counts fully
FEW_WORDS = 20
_SCATTER = np.uint32(0x9E3779B1)
_last_panel: dict[str, list[tuple[Keys, "Opinion"]]] = {}  # by the name of its world


class Opinion(NamedTuple):
    """Each array has an entry for each key that is a word, a sign or a claim."""

    places: Keys  # among the message's keys
    kinds: Keys
    parts: Floats  # in log odds
    in_good_mail: Floats
    sums: list[float]  # of the parts of each kind
    words: int
    say: float  # how much wording counts: from 0, in an unknown language, to 1


class Panel(NamedTuple):
    """Good mail of many kinds, as keys. A key that few senders had is only counted, by group."""

    keys: Keys
    ends: Keys  # where each message's keys end
    rare: Keys
    sums: Floats  # each message's `Opinion.sums`, from a table fitted without its source

    def messages(self) -> Iterator[tuple[Keys, list[float]]]:
        for keys, rare, sums in zip(np.split(self.keys, self.ends), *self[2:], strict=False):
            groups = np.arange(GROUPS, dtype=np.uint32).repeat(rare)
            hashes = np.arange(len(keys), len(keys) + len(groups), dtype=np.uint32) * _SCATTER
            yield np.sort(np.append(keys, hashes << GROUP_BITS | groups)), sums.tolist()


class World(NamedTuple):
    name: str  # changes whenever any other field does
    table: SparseTable | None
    panel: Panel
    weights: Floats  # of the terms, by the numbers of lessons: see fusion.py


def scale(words: int) -> float:
    """Words repeat one another's evidence, so each counts for less in a longer text."""
    return 1 / math.sqrt(words + FEW_WORDS)


def opinion(table: SparseTable | None, keys: Keys) -> Opinion:
    if table is None:
        return Opinion(keys[:0], keys[:0], np.zeros(0), np.zeros(0), [0.0, 0.0, 0.0], 0, 0)
    kinds = _KINDS.take(keys & GROUPS - 1)
    (places,) = kinds.nonzero()
    kinds, rows = kinds.take(places), table.read(keys.take(places) >> GROUP_BITS)
    in_good_mail = rows[:, IN_GOOD_MAIL]
    words, known = int(np.count_nonzero(kinds == WORD)), int(np.count_nonzero(in_good_mail))
    say = (known / max(words, 1) - _UNDERSTOOD[0]) / (_UNDERSTOOD[1] - _UNDERSTOOD[0])
    say = min(max(say, 0), 1)
    factors = np.array([0, say * scale(words), 1, 1])
    parts = rows[:, WEIGHT] * factors.take(kinds) + USUAL.take(kinds)
    sums = np.bincount(kinds, parts, len(USUAL)).tolist()[1:]
    return Opinion(places, kinds, parts, in_good_mail, sums, words, say)


def panel_of(known: World) -> list[tuple[Keys, Opinion]]:
    """The keys and opinion of each message in the panel. Every replay needs the same ones."""
    if (found := _last_panel.get(known.name)) is None:
        found = [
            (keys, opinion(known.table, keys)._replace(sums=sums))
            for keys, sums in known.panel.messages()
        ]
        _last_panel.clear()
        _last_panel[known.name] = found
    return found
