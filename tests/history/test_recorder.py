"""The history's writer is slower than the filter. What happens to its rows at the end."""

import os
import signal
import subprocess
from contextlib import closing, contextmanager

import pytest

from spamfilter import side_file
from spamfilter.data_folder import DataFolder
from spamfilter.history import recent
from tests.support.mail import SPAM, crlf, maildir
from tests.support.running import SPAMFILTER, children_of, eventually, run


@contextmanager
def history_locked(store):
    with closing(side_file.connect(DataFolder(str(store)), recent.FILE, recent._STEPS)) as other:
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


def test_ctrl_c_ends_that_wait_and_the_writer(store, inbox):
    with history_locked(store):
        command = sorting(inbox)
        eventually(lambda: any(os.getpriority(0, x) >= 10 for x in children_of(command.pid)))
        eventually(lambda: os.killpg(command.pid, signal.SIGINT) or ended(command))
        assert b"Traceback" not in command.communicate(timeout=30)[1]


def ended(command):
    try:
        return command.wait(10) is not None
    except subprocess.TimeoutExpired:
        return False


def test_a_daemons_stop_is_not_held_up_and_says_that_rows_are_missing(store, serve, sink):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--web", "127.0.0.1:0")
    with history_locked(store):
        daemon.send(crlf(SPAM))
        assert daemon.stop() == 0
    assert "the latest mail may be missing from the history" in daemon.log
