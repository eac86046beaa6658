"""What kind of place a host is, and which names are brands: one sorted table of hashes."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from spamfilter.features import letters, words

_KIND_MASK = 7
_USUAL_ENDING = 7  # established domains under one top-level domain
_SHORTEST_BRAND = 3  # letters
LONGEST_BRAND = 3  # words


class Kind(IntEnum):
    """Starter files store these numbers, so they must not change."""

    RARE = 0  # under a top-level domain that few established ones use
    UNKNOWN = 1
    ESTABLISHED = 2
    FREE_MAIL = 3  # anyone gets an address
    OPEN_HOST = 4  # anyone gets a page, a file or a short link
    BRAND = 5  # not of a host, but of a name


class Domains:
    """An entry is a hash whose lowest bits are a kind. 61 bits are too many to forge a match."""

    def __init__(self, entries: NDArray[np.uint64]) -> None:
        self.entries = entries
        self._view = entries.astype(np.uint64, copy=False).data.cast("B").cast("Q")
        self.kind = lru_cache(maxsize=4_096)(self._kind)

    def is_brand(self, name: bytes) -> bool:
        """`name` is in lower case, with nothing between its words."""
        return self._find(b" " + name) is not None

    def _kind(self, host: str) -> Kind:
        """The kind of the host's longest listed suffix."""
        labels = host.encode(errors="replace").split(b".")[-5:]
        for start in range(len(labels)):
            if (found := self._find(b".".join(labels[start:]))) is not None:
                return Kind(found)
        return Kind.RARE

    def _find(self, name: bytes) -> int | None:
        key = _hashed(name)
        place = bisect_left(self._view, key)
        rest = self._view[place] - key if place < len(self._view) else -1
        return rest if 0 <= rest <= _KIND_MASK else None


def table(
    established: Mapping[str, list[str]], free_mail: Iterable[str], open_hosts: Iterable[str]
) -> Domains:
    """`established` gives each domain's names. Where lists overlap, the warier kind counts."""
    endings = Counter(domain.rpartition(".")[2] for domain in established)
    kinds = {ending: Kind.UNKNOWN for ending, count in endings.items() if count >= _USUAL_ENDING}
    kinds |= dict.fromkeys(established, Kind.ESTABLISHED)
    kinds |= dict.fromkeys(open_hosts, Kind.OPEN_HOST) | dict.fromkeys(free_mail, Kind.FREE_MAIL)
    entries = {_hashed(name.encode()) | kind for name, kind in kinds.items()}
    for domain, names in established.items():
        label = domain.partition(".")[0]
        # The lists' names are noisy, so one counts only if the domain bears out its first word.
        spelled = [words.split(letters.normalise(name)) for name in (label, *names)]
        for each in spelled:
            is_borne_out = each and (each[0] in label.encode() or not each[0].isascii())
            brand = b"".join(each)
            if is_borne_out and len(each) <= LONGEST_BRAND and len(brand) >= _SHORTEST_BRAND:
                entries.add(_hashed(b" " + brand) | Kind.BRAND)
    return Domains(np.array(sorted(entries), np.uint64))


def _hashed(name: bytes) -> int:
    return xxh3_64_intdigest(name) & ~_KIND_MASK
