"""The file of the watcher's database: opening it, and replacing it when damaged."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Self, TypeVar

from spamfilter.errors import TemporaryError
from spamfilter.store.migrations.watcher import STEPS
from spamfilter.system import logs, side_file
from spamfilter.system.data_folder import DataFolder, signature

FILE = "watcher.sqlite"
DAMAGED = f"{FILE}.damaged"
_REBUILDING = 7 * 86_400  # seconds after damage in which a first-seen folder may not be new
_PATIENCE = 15  # seconds to wait for a lock
_T = TypeVar("_T")


class WatcherFile:
    FILE, DAMAGED = FILE, DAMAGED

    def __init__(self, folder: DataFolder | None) -> None:
        """With no folder, nothing is saved. The file is opened by `run`."""
        self._folder = folder
        self._damaged = folder.path(DAMAGED) if folder else ""
        self._database = side_file.connect(None, FILE, () if folder else STEPS)
        self._inode: int | None = None

    @classmethod
    def if_any(cls, folder: DataFolder) -> Self:
        """The database if its file exists, or else an empty one. No file is created."""
        return cls(folder if os.path.exists(folder.path(FILE)) else None)

    def close(self) -> None:
        self._database.close()
        self._inode = None

    def run(self, job: Callable[[], _T], *, may_rebuild: bool = True) -> _T:
        """Run `job`, as all access must. If the file is damaged, replace it and start again."""
        if not (folder := self._folder):
            return job()
        inode = os.stat(path := folder.create(FILE)).st_ino
        try:
            if inode != self._inode:
                self.close()
                self._database = side_file.connect(folder, FILE, STEPS, _PATIENCE)
                self._inode = inode
                self._database.isolation_level = None  # outside `writing`, each change commits
            return job()
        except sqlite3.Error as error:
            if not (may_rebuild and side_file.is_damage(error)):
                raise TemporaryError(f"cannot use {path}: {error}; try again later") from None
            logs.warning("rebuilding a damaged file", path=path, reason=error)
        self.close()
        with suppress(FileNotFoundError):
            if os.stat(path).st_ino == inode:  # else another process already replaced it
                os.utime(path)
                os.replace(path, folder.path(DAMAGED))
                side_file.delete(folder, FILE, ("-wal", "-shm"))
        return self.run(job, may_rebuild=False)

    def is_rebuilt(self) -> bool:
        found = signature(self._damaged)
        return bool(found and time.time() - found[2] / 1e9 < _REBUILDING)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A write transaction, since other processes may work on the same folders."""
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def rehearse(self) -> None:
        """Switch to an in-memory copy, so that a dry run saves nothing."""
        if self._folder and (damage := side_file.damage_in(self._folder, FILE)):
            error = sqlite3.DatabaseError(damage)  # the copy would be damaged too
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error
        with closing(self._database) as kept:
            self._database, self._folder = sqlite3.connect(":memory:", isolation_level=None), None
            kept.backup(self._database)

    def _empty_damaged(self) -> None:
        if os.path.exists(damaged := self._damaged):
            times = (os.path.getmtime(damaged),) * 2
            os.truncate(damaged, 0)  # it may hold the user's folder names too
            os.utime(damaged, times)

    def _run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._database.execute(sql, values)
