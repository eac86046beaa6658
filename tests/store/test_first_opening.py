"""Several processes and threads meet a new file in the data folder at the same moment."""

import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from spamfilter.store import history, watcher_file
from spamfilter.system import data_folder, side_file
from spamfilter.system.data_folder import DataFolder

STEPS = {history.FILE: history.formats.STEPS, watcher_file.FILE: watcher_file.STEPS}
TAKE_LOCK = (
    "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"
)


def locked(path):
    rival = sqlite3.connect(path, check_same_thread=False)
    rival.execute("BEGIN IMMEDIATE")
    return rival


@pytest.mark.parametrize(
    ("name", "is_from_format_1"),
    [(history.FILE, False), (watcher_file.FILE, False), (watcher_file.FILE, True)],
)
def test_opening_waits_for_another_who_sets_the_file_up(folder, name, is_from_format_1):
    files = DataFolder(str(folder))
    if is_from_format_1:
        shutil.copy(Path(__file__).parent / "format-1-folder" / name, folder)
    threading.Timer(0.3, locked(files.create(name)).close).start()
    with closing(side_file.connect(files, name, STEPS[name])) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        assert database.execute("PRAGMA user_version").fetchone() == (len(STEPS[name]),)


def test_the_wait_has_an_end(folder):
    files = DataFolder(str(folder))
    with closing(locked(files.create("side"))), pytest.raises(sqlite3.Error, match="locked"):
        side_file.connect(files, "side", ["CREATE TABLE t (x)"], seconds=1)


def test_all_who_open_a_new_file_at_once_write_their_row(folder):
    files, start = DataFolder(str(folder)), threading.Barrier(3)

    def write(name):
        start.wait(60)
        with closing(side_file.connect(files, name, ["CREATE TABLE t (x)"])) as database, database:
            database.execute("INSERT INTO t VALUES (1)")
            return database.execute("SELECT count(*) FROM t").fetchone()[0]

    with ThreadPoolExecutor(3) as threads:
        for number in range(20):
            assert sorted(threads.map(write, [f"side{number}"] * 3)) == [1, 2, 3]


def test_making_a_file_leaves_alone_the_lock_that_another_thread_has_just_taken(
    folder, monkeypatch
):
    rivals = []  # the file has its name by the time that its folder is synced
    monkeypatch.setattr(data_folder, "sync_folder", lambda _: rivals.append(locked(folder / "new")))
    path = DataFolder(str(folder)).create("new")
    with closing(rivals[0]):
        outsider = subprocess.run([sys.executable, "-c", TAKE_LOCK, path], capture_output=True)
    assert b"database is locked" in outsider.stderr
