"""The features of one message, and the bytes that the ledger keeps of them."""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RECIPE = 3  # the feature set's version; raise it when a group is added or retired
GROUP_BITS = 5  # a key is a 27-bit hash above a 5-bit group number
_SIZES = struct.Struct("<II")


class Features(NamedTuple):
    keys: NDArray[np.uint32]  # distinct and rising, for the default model
    stems: NDArray[np.uint64]  # distinct and rising, for the textbook models
    counts: NDArray[np.uint32]  # of each stem
    vector: bytes = b""  # a sentence model's: eight bytes that name it, then half floats

    def pack(self) -> bytes:
        """Two sizes, then stems, counts, keys and any vector, all little-endian."""
        arrays = (self.stems.astype("<u8"), self.counts.astype("<u4"), self.keys.astype("<u4"))
        sizes = _SIZES.pack(len(self.stems), len(self.keys))
        return b"".join([sizes, *(array.tobytes() for array in arrays), self.vector])


def unpack(data: bytes) -> Features:
    """Raises ValueError on damaged bytes."""
    stems, keys = _SIZES.unpack_from(data.ljust(_SIZES.size))
    return Features(
        np.frombuffer(data, "<u4", keys, _SIZES.size + 12 * stems),
        np.frombuffer(data, "<u8", stems, _SIZES.size),
        np.frombuffer(data, "<u4", stems, _SIZES.size + 8 * stems),
        data[_SIZES.size + 12 * stems + 4 * keys :],
    )
