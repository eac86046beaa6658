"""Remembering what a person said of a message, so that its near copies get the same verdict.

A text is kept as a few MinHash bands (Broder, 1997), and mail that shares several is a near copy.
Each band holds the time of the latest such lesson, negative for ham, so order does not matter.

Phishing copies good mail word for word. So good mail vouches only for copies from its own sender,
and a lesson about a sender's own mail outranks one about another sender's.
"""

from enum import IntEnum

import numpy as np

from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS, Features
from spamfilter.models.knowledge import Keys, Knowledge, Shape

_TABLE = Shape("corrections", 1, dtype="<f8")
_BANDS, _HASHES_A_BAND = 8, 4
# Bands that a near copy must share. Of copies with 90% of the text, 98% share three and 72% five;
# with 70%, 30% and 2% do. Another sender's needs five: short letters share long disclaimers.
_NEAR, _NEAR_FOR_ANOTHER = 3, 5
_ANYONE = 1 << 32  # stands for a sender's key
_KEY_MASK = (1 << 64) - 1
_STARTS = np.linspace(0, 1 << 32, _BANDS * _HASHES_A_BAND, endpoint=False).astype(np.uint32)
_FACTORS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, _HASHES_A_BAND + 1, dtype=np.uint64)
_GROUP_MASK = np.uint32((1 << GROUP_BITS) - 1)
_IS_TEXT = np.isin(range(1 << GROUP_BITS), [Group.OPENING, Group.WORD, Group.LETTERS])


class NearCopy(IntEnum):
    OF_HAM, OF_ANOTHERS_HAM, OF_NOTHING, OF_ANOTHERS_SPAM, OF_SPAM = range(-2, 3)


def note(
    knowledge: Knowledge, features: Features, sender: list[int], time: float, is_for_anyone: bool
) -> None:
    """Record a lesson's time in the message's bands. `time` is negative for ham."""
    bands = _places(features, sender)[: None if is_for_anyone else _BANDS]
    table = knowledge.sparse(_TABLE, "u8")
    held = zip(bands, table.get(bands), strict=True)
    table.put([band for band, (earlier,) in held if abs(earlier) <= abs(time)], [time])


def recall(knowledge: Knowledge, features: Features, sender: list[int]) -> NearCopy:
    """What the message is a near copy of. A user's own lessons come before the site's."""
    layers = knowledge.layers(_TABLE)
    bands = _places(features, sender) if layers else []
    for table in layers:
        held = [time for (time,) in table.get(bands)]
        for times, near, of_spam in (
            (held[:_BANDS], _NEAR, NearCopy.OF_SPAM),
            (held[_BANDS:], _NEAR_FOR_ANOTHER, NearCopy.OF_ANOTHERS_SPAM),
        ):
            total = sum(times)  # the majority, or else the later
            if total and sum([time * total > 0 for time in times]) >= near:
                return of_spam if total > 0 else NearCopy(-of_spam)
    return NearCopy.OF_NOTHING


def _places(features: Features, sender: list[int]) -> list[int]:
    """The table keys of the message's bands: first for this sender, and then for any sender."""
    bands = bands_of(features).tolist()
    return [(band + key) & _KEY_MASK for key in (sum(sender), _ANYONE) for band in bands]


def bands_of(features: Features) -> Keys:
    text = features.keys.compress(_IS_TEXT.take(features.keys & _GROUP_MASK))
    if len(text) < len(_STARTS) // 2:  # or all mail with almost no text would match
        text = features.keys
    if not len(text):
        return np.zeros(0, np.uint64)
    least = text.take(text.searchsorted(_STARTS), mode="wrap") | _GROUP_MASK
    bands: Keys = _FACTORS.dot(least.reshape(_HASHES_A_BAND, _BANDS))
    return bands
