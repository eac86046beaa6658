"""The features of one message, and the bytes that the ledger keeps of them."""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RECIPE = 1  # rises when a group is added or retired, so that teaching again refreshes a row
GROUP_BITS = 5  # a key is a 27-bit hash above a 5-bit group number
_SIZES = struct.Struct("<II")


class Features(NamedTuple):
    keys: NDArray[np.uint32]  # distinct and rising, for the default model
    stems: NDArray[np.uint64]  # distinct and rising, for the textbook models
    counts: NDArray[np.uint32]  # of each stem

    def pack(self) -> bytes:
        """Two sizes, then stems, counts and keys, all little-endian."""
        arrays = (self.stems.astype("<u8"), self.counts.astype("<u4"), self.keys.astype("<u4"))
        return _SIZES.pack(len(self.stems), len(self.keys)) + b"".join(a.tobytes() for a in arrays)


def unpack(data: bytes) -> Features:
    """Raises ValueError on damaged bytes."""
    stems, keys = _SIZES.unpack_from(data.ljust(_SIZES.size))
    return Features(
        np.frombuffer(data, "<u4", keys, _SIZES.size + 12 * stems),
        np.frombuffer(data, "<u8", stems, _SIZES.size),
        np.frombuffer(data, "<u4", stems, _SIZES.size + 8 * stems),
    )
