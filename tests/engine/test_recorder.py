"""The history's writer is slower than the filter. What happens to its rows at the end."""

import os
import re
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from spamfilter.store import history
from spamfilter.system import side_file
from spamfilter.system.data_folder import DataFolder
from tests.support.mail import SPAM, crlf, maildir, note
from tests.support.running import SPAMFILTER, eventually, run

MISSING = "some mail may be missing from the history"
SHORT_QUEUE = """
import runpy
from spamfilter.engine import recorder
recorder._MOST_QUEUED_BYTES = 1
runpy.run_module("spamfilter", run_name="__main__")
"""


@contextmanager
def history_locked(store):
    with closing(
        side_file.connect(DataFolder(str(store)), history.FILE, history.formats.STEPS)
    ) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture
def inbox(store, folder, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_HISTORY", "true")
    path = maildir(folder / "box")
    maildir(path / ".Junk")
    (path / "new/a").write_bytes(SPAM)
    return path


def sorting(inbox):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [SPAMFILTER, "sort", inbox]
    return subprocess.Popen(command, process_group=0, preexec_fn=heed_ctrl_c, **pipes)


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it


def test_a_command_ends_only_when_what_it_junked_is_in_the_history(store, inbox):
    with history_locked(store):
        command = sorting(inbox)
        eventually(lambda: not (inbox / "new/a").exists())
        with pytest.raises(subprocess.TimeoutExpired):
            command.wait(6)  # longer than a daemon would
    assert b"moved 1" in command.communicate(timeout=60)[0]
    assert b"YOU HAVE WON" in run("digest").stdout


def test_one_ctrl_c_ends_a_command_that_waits_for_the_history(store, inbox):
    with history_locked(store):
        command = sorting(inbox)
        eventually(lambda: not (inbox / "new/a").exists())
        with pytest.raises(subprocess.TimeoutExpired):
            command.wait(2)
        os.killpg(command.pid, signal.SIGINT)
        said = command.communicate(timeout=30)[1].decode()
    assert "Traceback" not in said and said.count(MISSING) == 1


def test_rows_that_find_the_queue_full_are_counted_in_a_warning(store, inbox):
    for number in range(30):
        (inbox / f"new/{number}").write_bytes(SPAM + b"%d\n" % number)
    command = (sys.executable, "-c", SHORT_QUEUE)
    dropped = re.findall(rb"at once' rows=(\d+)", run("sort", inbox, command=command).stderr)
    assert sum(map(int, dropped)) + run("log").stdout.count(b"\n") == 31


def test_a_daemons_stop_is_not_held_up_and_says_that_rows_are_missing(store, serve, sink):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--web", "127.0.0.1:0")
    with history_locked(store):
        daemon.send(crlf(SPAM))
        assert daemon.stop() == 0
    assert MISSING in daemon.log


def test_a_message_for_a_thousand_people_gets_a_row_for_each(store, serve, sink):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--history")
    daemon.send(crlf(note("some words\n" * 12_000)), [f"u{n}@example.net" for n in range(1_000)])
    eventually(lambda: run("log", "--limit", 2_000, status=None).stdout.count(b"\n") == 1_000)
    assert MISSING not in daemon.log
