"""The small SQLite files beside the ledger: the watcher's database and the history.

A file's version is the number of migration steps applied to it. Opening it applies the rest, in one
transaction. Format 1 kept no version, so a first step must accept tables that already exist.
"""

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from spamfilter.errors import StoreError
from spamfilter.system.data_folder import DataFolder

_SUFFIXES = ("-wal", "-shm", "-journal", "")


def connect(
    folder: DataFolder | None, name: str, steps: Sequence[str], seconds: int = 60
) -> sqlite3.Connection:
    """Open and migrate a file. Each step is a script whose statements end a line with `;`."""
    database = sqlite3.connect(folder.create(name) if folder else ":memory:", timeout=seconds)
    try:
        database.execute("PRAGMA secure_delete = ON")
        if _version(database) != len(steps):
            _switch_to_wal(database, seconds)
            with database:
                database.execute("BEGIN IMMEDIATE")
                if (version := _version(database)) > len(steps):
                    problem = f"{name} in the data folder is from a newer release"
                    raise StoreError(f"{problem}; upgrade spamfilter")
                for statement in ";\n".join(steps[version:]).split(";\n"):
                    database.execute(statement)
                database.execute(f"PRAGMA user_version = {len(steps)}")
        database.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        database.close()
        raise
    return database


def is_damage(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damage_in(folder: DataFolder, name: str) -> str | None:
    """Read every page of the file, and describe the damage if there is any."""
    try:
        if os.path.exists(folder.path(name)):
            with closing(sqlite3.connect(folder.path(name), timeout=60)) as database:
                (finding,) = database.execute("PRAGMA quick_check(1)").fetchone()
            return None if finding == "ok" else " ".join(finding.split())
    except sqlite3.Error as error:
        return str(error) if is_damage(error) else None
    return None


def delete(folder: DataFolder, name: str, suffixes: Sequence[str] = _SUFFIXES) -> None:
    for suffix in suffixes:
        with suppress(FileNotFoundError):
            os.unlink(folder.path(name + suffix))


def _switch_to_wal(database: sqlite3.Connection, seconds: int) -> None:
    """Turn on WAL, with retries: here SQLite ignores the timeout if another process writes."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
