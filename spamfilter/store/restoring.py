"""What makes `restore` safe: the backup is checked whole before the store is touched."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from spamfilter.errors import DamageError, InputError, StoreError, UsageError
from spamfilter.features.record import unpack
from spamfilter.store.ledger import Ledger
from spamfilter.store.sqlite import SqliteDatabase
from spamfilter.system.data_folder import DataFolder


@contextmanager
def checked_backup(path: str, own: SqliteDatabase) -> Iterator[Ledger]:
    if not os.path.isfile(path):
        raise InputError(f"there is no backup at {path}; check the path")
    if os.path.exists(own.name) and os.path.samefile(path, own.name):
        raise UsageError(f"{path} is the store's own ledger; name a backup")
    beside, name = os.path.split(os.path.abspath(path))
    with closing(SqliteDatabase(DataFolder(beside), name, is_backup=True)) as database:
        try:
            _verify(database)
        except StoreError as error:
            problem = f"cannot restore: {str(error).partition(';')[0]}"
            raise InputError(f"{problem}; the store is unchanged, so try another backup") from None
        yield Ledger(database)


def set_aside_if_damaged(database: SqliteDatabase) -> str | None:
    """Rename a damaged ledger, and return its new path. A running daemon follows the change."""
    try:
        _verify(database)
    except DamageError:
        database.close()
        aside = f"{database.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                os.rename(database.name + suffix, aside + suffix)
        return aside
    return None


def _verify(database: SqliteDatabase) -> None:
    database.verify()
    ledger = Ledger(database)
    for _, data, *_ in ledger.held([lesson.position for lesson in ledger.live(None)[1]]):
        try:
            unpack(data)
        except (ValueError, TypeError, AttributeError):
            raise database.damaged("a lesson cannot be read") from None
