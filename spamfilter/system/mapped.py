"""Files of arrays that readers can memory-map without parsing.

A file is a magic string, a header's length and checksum, the JSON header, and then the arrays, each
at a multiple of 64 bytes. The header holds a checksum of each array.
"""

import json
import mmap
import os
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

_WORTH_MAPPING = 1 << 19  # bytes; a smaller file is quicker to copy than to map and unmap
_START = struct.Struct("<16sQQ")


class Contents(NamedTuple):
    facts: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    checksum: int  # of the whole file


def write(path: str, magic: bytes, facts: object, arrays: Mapping[str, NDArray[Any]]) -> None:
    layout, size = {}, 0
    for name, array in arrays.items():
        layout[name] = array.dtype.str, array.shape, size, xxh3_64_intdigest(_bytes_of(array))
        size = _aligned(size + array.nbytes)
    header = json.dumps([facts, layout, size]).encode()
    start = _aligned(_START.size + len(header))
    with open(path, "wb") as file:
        file.write(_START.pack(magic, len(header), xxh3_64_intdigest(header)) + header)
        for name, array in arrays.items():
            file.seek(start + layout[name][2])
            file.write(_bytes_of(array))
        file.truncate(start + size)


def read(path: str, magic: bytes, *, is_ours: bool = True) -> Contents:
    """Raises ValueError if the file is damaged, or of another kind.

    A file that is not ours is copied, since overwriting a mapped file would crash its reader.
    """
    with open(path, "rb", buffering=0) as file:
        data: bytes | mmap.mmap
        if (length := os.fstat(file.fileno()).st_size) <= _WORTH_MAPPING or not is_ours:
            data = file.read(length if magic == os.pread(file.fileno(), len(magic), 0) else 0)
        else:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    found, length, checksum = _START.unpack(data[: _START.size].ljust(_START.size))
    header = data[_START.size : _START.size + length]
    if found != magic or checksum != xxh3_64_intdigest(header):
        raise ValueError("a wrong header")
    facts, layout, size = json.loads(header)
    start = _aligned(_START.size + length)
    if len(data) != start + size:
        raise ValueError("a wrong length")
    arrays: dict[str, NDArray[Any]] = {}
    for name, (dtype, shape, offset, expected) in layout.items():
        arrays[name] = np.ndarray(shape, dtype, data, start + offset)
        if xxh3_64_intdigest(_bytes_of(arrays[name])) != expected:
            raise ValueError("a wrong checksum")
    return Contents(facts, arrays, checksum)


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _aligned(size: int) -> int:
    return -(-size // 64) * 64
