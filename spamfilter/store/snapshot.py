"""A model's knowledge as one mapped file. It is written beside its place and renamed, and never
changed afterwards.
"""

import glob
import os
from contextlib import suppress
from dataclasses import dataclass, field

from spamfilter.models.knowledge import Arrays, DenseTable, Knowledge, SparseTable
from spamfilter.store.ledger import Mark
from spamfilter.system import mapped
from spamfilter.system.data_folder import DataFolder

FOLDER = "snapshots"
_MAGIC, _OLDER_MAGIC = b"spamfilter mod 3", (b"spamfilter model", b"spamfilter mod 2")


@dataclass
class Snapshot:
    knowledge: Knowledge
    parameters: str
    mark: Mark  # the point in the ledger that the knowledge reflects
    base: int = 0  # the position at which the site's model was replayed
    provisional: int = 0  # lessons added since the replay, out of their order
    replayed_spam: int = 0  # the number of spam lessons in the replay
    pooled: int = 0  # the position up to which users' lessons were considered
    revised: int = 0  # lessons replaced or forgotten since, whose traces remain
    rebuilt: int = 0  # of the site's: the position at which it was last rebuilt on command
    # Of a user's tiny model: each lesson's position, and the site's margin for it at the replay.
    by_the_site: list[tuple[int, float]] = field(default_factory=list)


def write(folder: DataFolder, name: str, snapshot: Snapshot) -> None:
    knowledge = snapshot.knowledge
    arrays = {
        f"{table_name}/{part}": array
        for table_name, table in knowledge.tables.items()
        for part, array in table.arrays().items()
    }
    facts = {**vars(snapshot), "knowledge": (knowledge.lessons, knowledge.totals, knowledge.fitted)}
    with folder.draft(name, replace=True) as path:
        mapped.write(path, _MAGIC, facts, arrays)


def read(path: str) -> Snapshot | None:
    """Load a snapshot; None if missing, damaged or foreign. Later learning stays in memory."""
    try:
        facts, arrays, _ = mapped.read(path, _MAGIC)
    except (OSError, ValueError):
        return None
    knowledge = Knowledge()
    knowledge.lessons, knowledge.totals, knowledge.fitted = facts.pop("knowledge")
    tables: dict[str, Arrays] = {}
    for name, array in arrays.items():
        table_name, _, part = name.partition("/")
        tables.setdefault(table_name, {})[part] = array
    for name, parts in tables.items():
        knowledge.tables[name] = (SparseTable if "keys" in parts else DenseTable)(**parts)
    return Snapshot(knowledge, mark=Mark(*facts.pop("mark")), **facts)


def remove(folder: DataFolder, containing: str) -> None:
    with suppress(FileNotFoundError):
        for name in os.listdir(folder.path(FOLDER)):
            if containing in name:
                os.unlink(folder.path(f"{FOLDER}/{name}"))


def remove_damaged(folder: DataFolder) -> list[str]:
    """Delete damaged snapshots, and return their paths. An older release's are left alone."""
    paths = glob.glob(f"{glob.escape(folder.path(FOLDER))}/*.*")
    damaged = []
    for path in (path for path in paths if not path.endswith(".draft") and read(path) is None):
        with open(path, "rb") as file:
            if file.read(len(_MAGIC)) not in _OLDER_MAGIC:
                damaged.append(path)
                os.unlink(path)
    return damaged
