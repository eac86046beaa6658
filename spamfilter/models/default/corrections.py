"""Remembering what a person said of a message, so that its near copies get the same verdict.

A near copy differs in only a few words, however many it shares. So a disclaimer, a footer or a
form's template makes no copy. The words that differ are counted from odd sketches (Mitzenmacher et
al., 2014), in which shared words cancel out. A sketch is filed under a few MinHash bands (Broder,
1997), with the time of its lesson, negative for ham. The latest stays, so order does not matter.

Phishing copies good mail word for word. So good mail vouches only for copies from its own sender,
and a lesson about a sender's own mail outranks one about another sender's.
"""

import numpy as np

from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS, Features
from spamfilter.models.default import margins
from spamfilter.models.knowledge import Keys, Knowledge, Shape
from spamfilter.models.model import NearCopy

_TABLE = Shape("corrections", 3, dtype="<f8")
_BANDS, _HASHES_A_BAND = 8, 4
_FEW_WORDS, _FEW_FOR_ANOTHER = 10, 5  # by which a copy may differ; another sender's has less room
_SHORTEST = 16  # keys; with fewer, all mail with almost no text would match, so every key counts
_TELLING = 1.0  # a word's leaning to spam; a footer that good mail has too leans less
_BITS = 2.0 ** np.arange(52)  # a sketch is two floats of so many bits
_ANYONE = 1 << 32  # stands for a sender's key
_KEY_MASK = (1 << 64) - 1
_STARTS = np.linspace(0, 1 << 32, _BANDS * _HASHES_A_BAND, endpoint=False).astype(np.uint32)
_FACTORS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, _HASHES_A_BAND + 1, dtype=np.uint64)
_GROUP_MASK = np.uint32((1 << GROUP_BITS) - 1)
_WORD = int(Group.WORD)
_NEWER = int(Group.LINKS)  # an older release's lessons lack the groups from here on
_IS_TEXT = np.isin(range(1 << GROUP_BITS), [Group.OPENING, Group.WORD, Group.LETTERS])


def note(
    knowledge: Knowledge, features: Features, sender: list[int], time: float, is_for_anyone: bool
) -> None:
    """Record a lesson's time in the message's bands. `time` is negative for ham."""
    bands = _places(features, sender)[: None if is_for_anyone else _BANDS]
    table = knowledge.sparse(_TABLE, "u8")
    held = zip(bands, table.get(bands), strict=True)
    older = [band for band, (earlier, _, _) in held if abs(earlier) <= abs(time)]
    table.put(older, [time, *_sketch(_words(features.keys))])


def recall(
    knowledge: Knowledge, features: Features, sender: list[int], *, is_new_writer: bool = False
) -> NearCopy:
    """What the message is a near copy of. A user's own lessons come before the site's."""
    layers = knowledge.layers(_TABLE)
    bands = _places(features, sender) if layers else []
    for table in layers:
        held = table.get(bands)
        if not any(time for time, _, _ in held):
            continue
        words = _words(features.keys)
        low, high = map(int, _sketch(words))
        for rows, most, of_spam in (
            (held[:_BANDS], _FEW_WORDS, NearCopy.OF_SPAM),
            (held[_BANDS:], _FEW_FOR_ANOTHER, NearCopy.OF_ANOTHERS_SPAM),
        ):
            for time, its_low, its_high in sorted({*map(tuple, rows)}, key=lambda x: -abs(x[0])):
                differing = (low ^ int(its_low)).bit_count() + (high ^ int(its_high)).bit_count()
                if time < 0 and differing <= most:
                    return NearCopy(-of_spam)
                is_near = time > 0 and differing <= (_FEW_FOR_ANOTHER if is_new_writer else most)
                if is_near and (not differing or differing <= _telling(knowledge, words)):
                    return of_spam
    return NearCopy.OF_NOTHING


def _telling(knowledge: Knowledge, words: Keys) -> int:
    """What a copy shares with spam must tell more than the words in which it differs."""
    return int(np.count_nonzero(margins.leanings(knowledge, words) > _TELLING))


def _words(keys: Keys) -> Keys:
    groups = keys & _GROUP_MASK
    words = keys.compress(groups <= _WORD)
    return words if len(words) >= _SHORTEST else keys.compress(groups < _NEWER)


def _sketch(words: Keys) -> list[float]:
    """Each word flips one bit."""
    flips = np.bincount((words >> GROUP_BITS) % (2 * len(_BITS)), minlength=2 * len(_BITS))
    sketch: list[float] = ((flips & 1).reshape(2, -1) @ _BITS).tolist()
    return sketch


def _places(features: Features, sender: list[int]) -> list[int]:
    """The table keys of the message's bands: first for this sender, and then for any sender."""
    bands = bands_of(features).tolist()
    return [(band + key) & _KEY_MASK for key in (sum(sender), _ANYONE) for band in bands]


def bands_of(features: Features) -> Keys:
    text = features.keys.compress(_IS_TEXT.take(features.keys & _GROUP_MASK))
    if len(text) < _SHORTEST:
        text = features.keys
    if not len(text):
        return np.zeros(0, np.uint64)
    least = text.take(text.searchsorted(_STARTS), mode="wrap") | _GROUP_MASK
    bands: Keys = _FACTORS.dot(least.reshape(_HASHES_A_BAND, _BANDS))
    return bands
