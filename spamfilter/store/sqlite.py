"""A ledger in one SQLite file, in WAL mode so that readers never wait for a writer.

Reading creates nothing. An older file is migrated as it is opened, or else in a private copy.
A file that is damaged, foreign or newer is reported and left alone.
"""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from spamfilter.errors import DamageError, SpamfilterError, StoreError, TemporaryError
from spamfilter.store import migrations
from spamfilter.store.migrations import FORMAT, SQLITE, Query, format_of
from spamfilter.system.data_folder import DataFolder, signature

_A_COPY_LASTS = 60  # seconds, since someone else may migrate the file
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class _Link:
    """One connection, for one thread at a time."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.connection: sqlite3.Connection | None = None
        self.file: tuple[int, ...] = ()  # as much of the file's signature as must stay the same
        self.expires = math.inf
        self.has_log = False  # while a connection is open in WAL mode, nobody can lock readers out

    def is_open_on(self, file: tuple[int, ...] | None) -> bool:
        is_same = self.connection and file and file[: len(self.file)] == self.file
        return bool(is_same) and time.monotonic() < self.expires

    def query(self, sql: str, *values: object) -> list[Any]:
        return self.connection.execute(sql, values).fetchall() if self.connection else []

    def close(self) -> None:
        with self.lock:
            if self.connection:
                self.connection.close()
            self.connection = None


class SqliteDatabase:
    def __init__(self, folder: DataFolder, name: str, *, is_backup: bool = False) -> None:
        self._is_backup = is_backup
        self.name = folder.path(name)
        self._folder = folder
        self._file_name = name
        self._reader = _Link()
        self._writer = _Link()

    def read(self, sql: str, *values: object) -> list[Any]:
        with self._reader.lock:
            try:
                self._connect(self._reader)
                return self._reader.query(sql, *values)
            except (sqlite3.Error, OSError, StoreError) as error:
                self._reader.close()
                raise self._explain(error) from None

    @property
    def reading_lock(self) -> "threading.RLock":
        return self._reader.lock

    def can_read_now(self) -> bool:
        """Whether a read is sure not to block. Opening the file can block."""
        file = signature(self.name)
        return file is None or (self._reader.is_open_on(file) and self._reader.has_log)

    @contextmanager
    def reading(self) -> Iterator[Query]:
        with self._transaction(self._reader, "BEGIN") as query:
            yield query

    @contextmanager
    def writing(self) -> Iterator[Query]:
        with self._transaction(self._writer, "BEGIN IMMEDIATE") as query:
            format_of(query, self.name)
            yield query

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def verify(self) -> None:
        """Check every page, and raise if any is damaged."""
        for (finding,) in self.read("PRAGMA quick_check(1)"):
            if finding != "ok":
                raise self.damaged(" ".join(finding.split()))

    def flush(self) -> None:
        """Fold the write-ahead log into the file, so that nothing deleted lingers there."""
        with self._writer.lock, suppress(sqlite3.Error):
            self._writer.query("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _transaction(self, link: _Link, begin: str) -> Iterator[Query]:
        with link.lock:
            try:
                self._connect(link)
                link.query(begin)
                yield link.query
                link.query("COMMIT")
            except BaseException as error:
                link.close()  # which rolls back
                if isinstance(error, sqlite3.Error | OSError):
                    raise self._explain(error) from None
                raise

    def _connect(self, link: _Link) -> None:
        file = signature(self.name)
        if link.is_open_on(file):
            return
        link.close()
        if file is None:
            if link is self._reader:
                return
            self._create()
        file = signature(self.name) or (0, 0, 0)
        if not file[1]:  # a ledger is created whole, so an empty file was truncated
            raise self.damaged("it is empty")
        try:
            link.connection, link.file = self._open_shared(), file[:1]
        except sqlite3.OperationalError as error:
            if link is self._writer or error.sqlite_errorcode & 0xFF in _DAMAGE:
                raise
            # A full or read-only disk has no room for WAL's index. The file alone can be read.
            link.connection, link.file = self._open("immutable=1"), file
        link.expires, link.has_log = math.inf, link.query("PRAGMA journal_mode") == [("wal",)]
        is_older = format_of(link.query, self.name) < FORMAT
        if is_older and (self._is_backup or not self._migrate(link)):
            self._migrate_a_copy(link)

    def _create(self) -> None:
        """Create the ledger. A log left by a moved one is set aside, or SQLite would apply it."""
        with self._folder.lock(f"{self._file_name}.lock", wait=True):
            if not os.path.exists(self.name):
                for suffix in ("-wal", "-shm"):
                    with suppress(FileNotFoundError):
                        os.replace(self.name + suffix, f"{self.name}.orphaned{suffix}")
                with self._folder.draft(self._file_name, replace=False) as draft:
                    start_ledger(draft)

    def _migrate(self, link: _Link) -> bool:
        try:
            link.query("BEGIN IMMEDIATE")
            migrations.migrate(link.query, SQLITE, format_of(link.query, self.name))
            link.query("COMMIT")
        except sqlite3.OperationalError as error:  # a full or read-only disk
            if link is self._writer or error.sqlite_errorcode & 0xFF in _DAMAGE:
                raise
            with suppress(sqlite3.OperationalError):
                link.query("ROLLBACK")
            return False
        return True

    def _migrate_a_copy(self, link: _Link) -> None:
        """For a backup, in a temporary file; and where the disk cannot be written, in memory."""
        assert link.connection
        with closing(link.connection) as original:
            place = "" if self._is_backup else ":memory:"
            link.connection = sqlite3.connect(place, isolation_level=None, check_same_thread=False)
            original.backup(link.connection)
        migrations.migrate(link.query, SQLITE, format_of(link.query, self.name), secret="")
        link.expires = time.monotonic() + _A_COPY_LASTS

    def _open_shared(self) -> sqlite3.Connection:
        # Another user's WAL files have that user's group for a moment, until they are adopted.
        for _ in range(10):
            sides = [self.name + suffix for suffix in ("-wal", "-shm")]
            try:
                connection = self._open("mode=rw")
            except sqlite3.OperationalError:
                if not os.access(self._folder.root, os.W_OK):
                    raise
            else:
                if not os.access(self.name, os.W_OK) or all(os.access(s, os.W_OK) for s in sides):
                    for side in sides:
                        with suppress(OSError):
                            if os.stat(side).st_gid != os.stat(self.name).st_gid:
                                self._folder.adopt(side)
                    return connection
                connection.close()
            time.sleep(0.01)
        return self._open("mode=rw")

    def _open(self, option: str) -> sqlite3.Connection:
        path = "".join(f"%{byte:02X}" if byte != 47 else "/" for byte in os.fsencode(self.name))
        connection = sqlite3.connect(
            f"file:{path}?{option}",
            timeout=60,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        try:
            found = connection.execute("SELECT format FROM spamfilter_ledger").fetchone()
            if found is None:
                raise self.damaged("its head is missing")
            sync = "FULL" if self._folder.is_durable else "OFF"
            for pragma in (f"synchronous={sync}", "secure_delete=ON", "journal_size_limit=4194304"):
                connection.execute(f"PRAGMA {pragma}")
        except BaseException:
            connection.close()
            raise
        return connection

    def damaged(self, cause: object) -> StoreError:
        remedy = "run `spamfilter restore BACKUP`; with no backup, move it aside and train again"
        return DamageError(f"the ledger {self.name} is damaged ({cause}); {remedy}")

    def _explain(self, error: Exception) -> SpamfilterError:
        if isinstance(error, StoreError):
            return error
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
            return self.damaged(error)
        cause = error.strerror if isinstance(error, OSError) else error
        remedy = "check its folder's permissions and free space"
        return TemporaryError(f"cannot use the ledger {self.name}: {cause}; {remedy}")


def start_ledger(path: str) -> None:
    """Turn an empty file into an empty ledger. The caller syncs it or throws it away."""
    link = _Link()
    with closing(link):
        link.connection = sqlite3.connect(path, isolation_level=None)
        link.query("PRAGMA journal_mode=OFF")
        link.query("PRAGMA synchronous=OFF")
        migrations.create(link.query, SQLITE)
        link.query("PRAGMA journal_mode=WAL")
