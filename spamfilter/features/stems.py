"""The textbook models' vocabulary: words less stop words, stemmed, hashed to 64 bits, counted."""

import threading
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

# English function words, and the pieces that an apostrophe leaves of them.
STOP_WORDS = frozenset(
    b"""a about above after again against all am an and any are aren as at be because been before
    being below between both but by can could couldn d did didn do does doesn doing don down during
    each few for from further had hadn has hasn have haven having he her here hers herself him
    himself his how i if in into is isn it its itself just ll m me more most my myself no nor not of
    off on once only or other our ours ourselves out over own re s same she should shouldn so some
    such t than that the their theirs them themselves then there these they this those through to
    too under until up ve very was wasn we were weren what when where which while who whom why will
    with would wouldn you your yours yourself yourselves""".split()
)
_LONGEST = 40  # longer runs are encoded data, not words
_thread = threading.local()


def _stem(word: bytes) -> bytes:
    """Stem a word. A stemmer keeps state, so each thread has its own."""
    if not hasattr(_thread, "stem"):
        import Stemmer  # scoring with the default model needs none

        _thread.stem = Stemmer.Stemmer("english", 0).stemWord
    stem: bytes = _thread.stem(word)
    return stem


class _Hashes(dict[bytes, int]):
    """Word to the hash of its stem, or to 0 for a word that is left out."""

    def __missing__(self, word: bytes) -> int:
        if word in STOP_WORDS or len(word) > _LONGEST:
            value = 0
        else:
            value = xxh3_64_intdigest(_stem(word) if word.isalpha() else word)
        if len(self) >= 100_000:
            self.clear()
        if len(word) <= _LONGEST:
            self[word] = value
        return value


hash_of = _Hashes().__getitem__


def count(words: list[bytes]) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
    """The distinct stems in rising order, and how often each occurs."""
    hashes = np.fromiter(chain([0], map(hash_of, words)), np.uint64, len(words) + 1)
    hashes.sort()
    starts = np.concatenate([(hashes[1:] != hashes[:-1]).nonzero()[0] + 1, [len(hashes)]])
    return hashes[starts[:-1]], (starts[1:] - starts[:-1]).astype(np.uint32)
