"""What has been seen in which folder, and what we scored there. It is kept beside the ledger."""

import os
import time
from contextlib import closing
from typing import NamedTuple

from spamfilter import side_file
from spamfilter.data_folder import DataFolder

_FILE = "watcher.sqlite"
_FORMAT_1 = """
CREATE TABLE IF NOT EXISTS seen (
    folder BLOB, key BLOB, owner TEXT, role TEXT, identity BLOB, is_guess INTEGER,
    is_read INTEGER, arrival REAL, moved REAL, is_done INTEGER, PRIMARY KEY (folder, key)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS copies ON seen (identity);
CREATE INDEX IF NOT EXISTS waiting ON seen (folder, is_read, arrival) WHERE NOT is_done;
CREATE TABLE IF NOT EXISTS scored (
    owner TEXT, identity BLOB, was_moved INTEGER, time REAL, PRIMARY KEY (owner, identity));
"""


class Row(NamedTuple):
    folder: bytes
    key: bytes
    owner: str
    role: str
    identity: bytes = b""  # empty until it is read, and for what is not mail
    is_guess: bool = False
    is_read: bool = False
    arrival: float = 0
    moved: float = 0
    is_done: bool = False


class Seen:
    def __init__(self, folder: DataFolder) -> None:
        self.transaction = self._database = side_file.connect(folder, _FILE, [_FORMAT_1])
        self.close = self._database.close

    def _select(self, where: str, *values: object) -> list[Row]:
        return [Row(*row) for row in self._database.execute(f"SELECT * FROM seen {where}", values)]

    def keys(self, folder: bytes) -> list[bytes]:
        rows = self._database.execute("SELECT key FROM seen WHERE folder = ?", (folder,))
        return [key for (key,) in rows]

    def at(self, folder: bytes, key: bytes) -> Row | None:
        return next(iter(self._select("WHERE folder = ? AND key = ?", folder, key)), None)

    def copies(self, owner: str, identity: bytes) -> list[Row]:
        return self._select("WHERE identity = ? AND owner = ?", identity, owner)

    def waiting(self, folder: bytes, must_be_read: bool, before: float) -> list[Row]:
        where = "WHERE NOT is_done AND folder = ? AND is_read >= ? AND arrival < ?"
        return self._select(f"INDEXED BY waiting {where}", folder, must_be_read, before)

    def put(self, row: Row) -> None:
        self._database.execute(f"REPLACE INTO seen VALUES ({', '.join('?' * len(row))})", row)

    def drop(self, row: Row) -> None:
        self._database.execute("DELETE FROM seen WHERE folder = ? AND key = ?", row[:2])

    def was_moved(self, owner: str, identity: bytes) -> bool | None:
        """Whether we moved it to Junk, or None if we never scored it."""
        select = "SELECT was_moved FROM scored WHERE owner = ? AND identity = ?"
        return next((bool(x) for (x,) in self._database.execute(select, (owner, identity))), None)

    def note_scored(self, owner: str, identity: bytes, *, was_moved: bool) -> None:
        with self.transaction:
            values = (owner, identity, was_moved, time.time())
            self._database.execute("REPLACE INTO scored VALUES (?, ?, ?, ?)", values)


def erase(folder: DataFolder, owner: str) -> int:
    """Drop what was seen of a user's folders. If those are still there, they are learned anew."""
    if not os.path.exists(folder.path(_FILE)):
        return 0
    with closing(Seen(folder)) as seen, seen.transaction as database:
        deletions = (f"DELETE FROM {table} WHERE owner = ?" for table in ("seen", "scored"))
        return sum(database.execute(deletion, (owner,)).rowcount for deletion in deletions)
