"""Remembering the lessons that one capped step could not put right.

Such a message's text is kept as a few MinHash bands (Broder, 1997). Mail that shares several of
them is a near copy, and is not given the verdict that was corrected. A later lesson about a copy
overrules the earlier one.
"""

import numpy as np

from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS, Features
from spamfilter.models.knowledge import Keys, Knowledge, Shape

_TABLE = Shape("corrections", 1)
_BANDS, _HASHES_A_BAND = 8, 4
_NEAR = 3  # bands; met by 98% of copies with nine tenths in common, and 7% of those with six
_STARTS = np.linspace(0, 1 << 32, _BANDS * _HASHES_A_BAND, endpoint=False).astype(np.uint32)
_FACTORS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, _HASHES_A_BAND + 1, dtype=np.uint64)
_GROUP_MASK = np.uint32((1 << GROUP_BITS) - 1)
_IS_TEXT = np.zeros(1 << GROUP_BITS, bool)
_IS_TEXT[[Group.OPENING, Group.WORD, Group.LETTERS]] = True


def note(knowledge: Knowledge, features: Features, sign: int, *, is_needed: bool) -> None:
    if is_needed or knowledge.total("corrections"):
        bands = _bands(features)
        held = knowledge.read(_TABLE, bands)
        if len(bands) and (is_needed or (held * sign < 0).any()):
            knowledge.add(_TABLE, bands, sign - held)
            knowledge.raise_total("corrections", 1)


def recall(knowledge: Knowledge, features: Features) -> int:
    """1 for a near copy of mail corrected to spam, -1 to ham, and else 0."""
    if not knowledge.total("corrections"):
        return 0
    votes = float(sum(knowledge.read(_TABLE, _bands(features)).ravel().tolist()))
    return (votes >= _NEAR) - (votes <= -_NEAR)


def _bands(features: Features) -> Keys:
    text = features.keys.compress(_IS_TEXT.take(features.keys & _GROUP_MASK))
    if len(text) < len(_STARTS) // 2:  # mail with next to no text is not all one message
        text = features.keys
    if not len(text):
        return np.zeros(0, np.uint64)
    least = text.take(text.searchsorted(_STARTS), mode="wrap") | _GROUP_MASK
    bands: Keys = _FACTORS.dot(least.reshape(_HASHES_A_BAND, _BANDS))
    return bands
