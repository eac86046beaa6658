"""A model's knowledge as one file that readers map.

The file is MAGIC, a header's length and checksum, the JSON header, and then the arrays, each at a
multiple of 64 bytes. It is written beside its place and renamed, and never changed afterwards. The
header holds a checksum of each array.
"""

import glob
import json
import mmap
import os
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from spamfilter.data_folder import DataFolder
from spamfilter.models.knowledge import Arrays, DenseTable, Knowledge, SparseTable
from spamfilter.store.ledger import Mark

FOLDER = "snapshots"
_MAGIC, _FIRST_MAGIC = b"spamfilter mod 2", b"spamfilter model"
_WORTH_MAPPING = 1 << 19  # bytes; a smaller file is quicker to copy than to map and unmap
_START = struct.Struct("<16sQQ")


@dataclass
class Snapshot:
    knowledge: Knowledge
    parameters: str
    mark: Mark  # the ledger, as far as the knowledge reflects it
    base: int = 0  # the position at which the site's model was replayed
    provisional: int = 0  # lessons added since the replay, out of their order
    replayed_spam: int = 0  # lessons
    pooled: int = 0  # the position up to which users' lessons were considered
    revised: int = 0  # lessons replaced or forgotten since, whose traces remain


def write(folder: DataFolder, name: str, snapshot: Snapshot) -> None:
    knowledge = snapshot.knowledge
    layout: dict[str, dict[str, Any]] = {}
    arrays = []
    size = 0
    for table_name, table in knowledge.tables.items():
        for part, array in table.arrays().items():
            layout.setdefault(table_name, {})[part] = (
                *(array.dtype.str, array.shape, size),
                xxh3_64_intdigest(_bytes_of(array)),
            )
            arrays.append((size, array))
            size = _aligned(size + array.nbytes)
    facts = {**vars(snapshot), "size": size}
    facts["knowledge"] = knowledge.lessons, knowledge.totals, knowledge.fitted, layout
    header = json.dumps(facts).encode()
    start = _aligned(_START.size + len(header))
    with folder.draft(name, replace=True) as path, open(path, "wb") as file:
        file.write(_START.pack(_MAGIC, len(header), xxh3_64_intdigest(header)) + header)
        for offset, array in arrays:
            file.seek(start + offset)
            file.write(_bytes_of(array))
        file.truncate(start + size)


def read(path: str) -> Snapshot | None:
    """None if the file is missing, damaged or not ours. What is learned later stays private."""
    try:
        with open(path, "rb", buffering=0) as file:
            data: bytes | mmap.mmap
            if (size := os.fstat(file.fileno()).st_size) <= _WORTH_MAPPING:
                data = file.read(size)
            else:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        magic, length, checksum = _START.unpack_from(data)
        header = data[_START.size : _START.size + length]
        if magic != _MAGIC or checksum != xxh3_64_intdigest(header):
            return None
        facts = json.loads(header)
        start = _aligned(_START.size + length)
        if len(data) != start + facts.pop("size"):
            return None
        knowledge = Knowledge()
        knowledge.lessons, knowledge.totals, knowledge.fitted, layout = facts.pop("knowledge")
        for name, parts in layout.items():
            arrays: Arrays = {
                part: np.ndarray(shape, dtype, data, start + offset)
                for part, (dtype, shape, offset, _) in parts.items()
            }
            if any(xxh3_64_intdigest(_bytes_of(arrays[x])) != parts[x][-1] for x in parts):
                return None
            knowledge.tables[name] = (SparseTable if "keys" in arrays else DenseTable)(**arrays)
        return Snapshot(knowledge, mark=Mark(*facts.pop("mark")), **facts)
    except (OSError, ValueError, KeyError, TypeError, struct.error):
        return None


def remove(folder: DataFolder, containing: str) -> None:
    with suppress(FileNotFoundError):
        for name in os.listdir(folder.path(FOLDER)):
            if containing in name:
                os.unlink(folder.path(f"{FOLDER}/{name}"))


def remove_damaged(folder: DataFolder) -> list[str]:
    """One that an older release wrote is not damaged, and is replaced when it is needed."""
    paths = glob.glob(f"{glob.escape(folder.path(FOLDER))}/*.*")
    damaged = []
    for path in (path for path in paths if not path.endswith(".draft") and read(path) is None):
        with open(path, "rb") as file:
            if file.read(len(_MAGIC)) != _FIRST_MAGIC:
                damaged.append(path)
                os.unlink(path)
    return damaged


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _aligned(size: int) -> int:
    return -(-size // 64) * 64
