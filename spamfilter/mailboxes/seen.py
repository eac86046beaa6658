"""What has been seen in which folder, and what we scored there. It is kept beside the ledger.

A row outlives its message for a while, since a move is known by the row that it leaves behind.
"""

import os
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from spamfilter import logs, side_file
from spamfilter.data_folder import DataFolder

FILE = "watcher.sqlite"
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
_ADDED = """keyword TEXT, delivery REAL, label TEXT DEFAULT '', recipe TEXT DEFAULT '',
    since DEFAULT 0, gone DEFAULT 0, rank DEFAULT 0, size DEFAULT 0, stored DEFAULT 0,
    due DEFAULT 0, recheck DEFAULT 0, is_old DEFAULT 1, is_delivered DEFAULT 0,
    is_signed DEFAULT 0, is_ours DEFAULT 0, is_repeat DEFAULT 0, is_scored DEFAULT 0"""
_FORMAT_2 = (
    "".join(f"ALTER TABLE seen ADD {column};\n" for column in _ADDED.split(","))
    + """
UPDATE seen SET is_ours = 1
    WHERE role = 'spam' AND (owner, identity)
    IN (SELECT owner, identity FROM scored WHERE was_moved);
UPDATE seen SET label = role WHERE is_done AND role != '' AND NOT (role = 'spam' AND is_guess);
UPDATE seen SET is_scored = 1 WHERE is_read;
ALTER TABLE scored ADD delivery REAL;
ALTER TABLE scored ADD target BLOB;
CREATE TABLE facts (name BLOB PRIMARY KEY, value);
CREATE INDEX due ON seen (folder, since DESC, rank) WHERE due;
CREATE INDEX recheck ON seen (recheck) WHERE recheck;
CREATE INDEX unscored ON seen (folder, since DESC, rank) WHERE NOT is_scored AND NOT gone;
CREATE INDEX latest ON seen (folder, stored)
"""
)
_KEPT = 90 * 86_400  # seconds, for the row of a message that has gone


class Row(NamedTuple):
    folder: bytes
    key: bytes
    owner: str
    role: str
    identity: bytes = b""  # empty until it is read, and for what is not mail
    is_guess: bool = False  # it bears some filter's spam verdict
    is_read: bool = False
    arrival: float = 0  # from when its stay is counted
    moved: float = 0
    is_done: bool = False  # it has nothing more to teach by staying
    keyword: str | None = ""  # the last that it had. None here and below is not known yet.
    delivery: float | None = None  # the time in its top `Received` field, or 0
    label: str = ""  # that a person gave it here
    recipe: str = ""  # under which it was last read
    since: int = 0  # the look that found it
    gone: int = 0  # and the one that found it gone
    rank: int = 0  # among those of one look, the newest first
    size: int = 0
    stored: float = 0  # the mailbox's own time for it
    due: float = 0  # from when it is to be read, if it is
    recheck: float = 0  # until when it may still be growing or, once gone, turn up elsewhere
    is_old: bool = False
    is_delivered: bool = False
    is_signed: bool = False  # we stamped it as spam
    is_ours: bool = False  # we moved it here
    is_repeat: bool = False
    is_scored: bool = False  # or it is not to be


class Seen:
    def __init__(self, folder: DataFolder | None) -> None:
        """With no folder, nothing is kept. A damaged file is started anew: it is only a memory."""
        try:
            self._database = _connect(folder)
        except sqlite3.DatabaseError as error:
            if folder is None or not side_file.is_damage(error):
                raise
            logs.warning("starting a damaged file anew", path=folder.path(FILE), reason=error)
            side_file.delete(folder, FILE)
            self._database = _connect(folder)
        self.transaction, self.close = self._database, self._database.close

    def rehearsal(self) -> "Seen":
        """A copy that is kept nowhere."""
        copy = Seen(None)
        self._database.backup(copy._database)
        return copy

    def _select(self, where: str, *values: object) -> list[Row]:
        return [Row(*row) for row in self._database.execute(f"SELECT * FROM seen {where}", values)]

    def fact(self, name: bytes) -> str:
        found = self._database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return str(found[0]) if found else ""

    def set_fact(self, name: bytes, value: object) -> None:
        self._database.execute("REPLACE INTO facts VALUES (?, ?)", (name, value))

    def next_look(self) -> int:
        self._database.execute("INSERT OR IGNORE INTO facts VALUES (?, 0)", (b"look",))
        self._database.execute("UPDATE facts SET value = value + 1 WHERE name = ?", (b"look",))
        return int(self.fact(b"look"))

    def keys(self, folder: bytes) -> set[bytes]:
        select = "SELECT key FROM seen WHERE folder = ? AND NOT gone"
        return {key for (key,) in self._database.execute(select, (folder,))}

    def at(self, folder: bytes, key: bytes) -> Row | None:
        return next(iter(self._select("WHERE folder = ? AND key = ?", folder, key)), None)

    def copies(self, owner: str, identity: bytes) -> list[Row]:
        return self._select("INDEXED BY copies WHERE identity = ? AND owner = ?", identity, owner)

    def due(self, folder: bytes, most: int) -> list[Row]:
        where = "INDEXED BY due WHERE due AND folder = ? AND due <= ? ORDER BY since DESC, rank"
        return self._select(f"{where} LIMIT ?", folder, time.time(), most)

    def unscored(self, folder: bytes, most: int) -> list[Row]:
        where = "INDEXED BY unscored WHERE NOT is_scored AND NOT gone AND folder = ?"
        return self._select(f"{where} ORDER BY since DESC, rank LIMIT ?", folder, most)

    def to_recheck(self) -> list[Row]:
        return self._select("INDEXED BY recheck WHERE recheck")

    def last_stored_before(self, row: Row) -> float:
        where = "INDEXED BY latest WHERE folder = ? AND since < ? AND stored <= ? ORDER BY stored"
        found = self._select(f"{where} DESC LIMIT 1", row.folder, row.since, time.time())
        return found[0].stored if found else 0

    def make_due(self, folder: bytes, condition: str, *values: object, most: int = -1) -> int:
        """Have those of a folder's messages read again that meet a condition of this module."""
        some = f"SELECT key FROM seen {condition} AND folder = ? AND NOT gone AND NOT due LIMIT ?"
        found = self._database.execute(some, (*values, folder, most)).fetchall()
        update = "UPDATE seen SET due = 1 WHERE folder = ? AND key = ?"
        self._database.executemany(update, [(folder, key) for (key,) in found])
        return len(found)

    def retry_now(self) -> None:
        self._database.execute("UPDATE seen INDEXED BY due SET due = 1 WHERE due AND due > 1")

    def teach_all_again(self) -> None:
        update = "UPDATE seen SET due = 1, is_done = 0, is_old = 1"
        self._database.execute(f"{update} WHERE NOT gone AND (is_done OR label != '')")

    def put(self, *rows: Row) -> None:
        marks = ", ".join("?" * len(Row._fields))
        self._database.executemany(f"REPLACE INTO seen VALUES ({marks})", rows)

    def drop(self, rows: Iterable[Row]) -> None:
        delete = "DELETE FROM seen WHERE folder = ? AND key = ?"
        self._database.executemany(delete, [row[:2] for row in rows])

    def expire(self) -> None:
        oldest = (time.time() - _KEPT,)
        self._database.execute("DELETE FROM seen WHERE gone AND moved < ?", oldest)
        self._database.execute("DELETE FROM scored WHERE time < ?", oldest)

    def was_scored(self, row: Row) -> bool:
        select = "SELECT 1 FROM scored WHERE owner = ? AND identity = ? AND was_moved IS NOT NULL"
        values = row.owner, row.identity, row.delivery, row.delivery
        sql = f"{select} AND coalesce(delivery, ?) = ?"
        return bool(self._database.execute(sql, values).fetchone())

    def note_scored(self, row: Row, target: bytes | None, was_moved: bool | None) -> None:
        """`target` is noted before a move, so that a crash cannot make it look like a person's."""
        values = row.owner, row.identity, was_moved, time.time(), row.delivery, target
        self._database.execute("REPLACE INTO scored VALUES (?, ?, ?, ?, ?, ?)", values)

    def confirm_moved(self, row: Row) -> None:
        update = "UPDATE scored SET was_moved = 1 WHERE owner = ? AND identity = ?"
        self._database.execute(update, (row.owner, row.identity))

    def was_expected(self, row: Row) -> bool:
        """Whether we moved it to where it has turned up. It is so only once."""
        update = "UPDATE scored SET target = NULL WHERE owner = ? AND identity = ? AND target = ?"
        return bool(self._database.execute(update, (row.owner, row.identity, row.folder)).rowcount)


HAS_STAYED = """INDEXED BY waiting WHERE NOT is_done AND is_read >= ? AND arrival < ?
    AND identity != x'' AND NOT (role = 'spam' AND is_ours)"""
IS_STALE = "WHERE recipe != ? AND identity != x'' AND is_done"


def _connect(folder: DataFolder | None) -> sqlite3.Connection:
    return side_file.connect(folder, FILE, [_FORMAT_1, _FORMAT_2])


def erase(folder: DataFolder, owner: str) -> int:
    """Drop what was seen of a user's folders. If those are still there, they are learned anew."""
    if not os.path.exists(folder.path(FILE)):
        return 0
    with closing(Seen(folder)) as seen, seen.transaction as database:
        folders = "SELECT folder FROM seen WHERE owner = ?"
        database.execute(f"DELETE FROM facts WHERE name IN ({folders})", (owner,))
        deletions = (f"DELETE FROM {table} WHERE owner = ?" for table in ("seen", "scored"))
        return sum(database.execute(deletion, (owner,)).rowcount for deletion in deletions)
