"""No message or job holds up the others, and every remedy that an error gives works."""

import fcntl
import json
import os
import shutil
import signal
import smtplib
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from spamfilter import config
from spamfilter.config.owners import SITE
from spamfilter.engine import Engine
from spamfilter.store import copying
from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, crlf, header, maildir, note
from tests.support.running import as_user, counts, eventually, is_listening, judged, run

# The real command, but that a message with one of two words stops its parser inside a C call.
FRAIL = """
import os, re, sys
from spamfilter.system import helper
helper.DEADLINE = 1
from spamfilter.cli import main
from spamfilter.engine import examining
parse = examining.parse
def frail(raw):
    if b"CRASH" in raw:
        os.kill(os.getpid(), 9)
    return parse(raw) if b"HANG" not in raw else re.match("(a*)*b", "a" * 99)
examining.parse = frail
sys.exit(main())
"""
COMMAND = (sys.executable, "-c", FRAIL)
IMPATIENT = "from spamfilter.daemon import children; children._SILENCE = 2"
START = b"EHLO a\r\nMAIL FROM:<a@example.org>\r\nRCPT TO:<b@example.net>\r\nDATA\r\n"


@pytest.fixture
def frail(store, serve, sink):
    command = (sys.executable, "-c", IMPATIENT + FRAIL, "serve")
    return serve("--listen", "127.0.0.1:0", "--relay", sink.address, command=command)


@pytest.mark.parametrize("word", ["HANG", "CRASH"])
def test_a_message_that_stops_a_parser_wedges_no_command(store, folder, word):
    box = maildir(folder / "box")
    for name, raw in {"a": HAM, "b": note(word), "c": DOUBTFUL}.items():
        (box / f"cur/{name}").write_bytes(raw)
    assert (
        header(run("check", stdin=note(word), command=COMMAND).stdout, "X-Spam-Reason") == "error"
    )
    lines = run("check", "--json", box, command=COMMAND).stdout.splitlines()
    assert [json.loads(line)["reason"] for line in lines] == ["model", "error", "model"]
    assert b"Learned 2 messages; 1 skipped" in run("train", "--ham", box, command=COMMAND).stdout
    watched = run("watch", "--once", "--user", "kim", "--ham", box, command=COMMAND)
    assert b"Learned 2" in watched.stdout and b"too long" in watched.stderr


def test_a_large_message_that_hangs_goes_on_as_unsure(frail, sink):
    frail.send(crlf(note("HANG " * 9_000))), frail.send(crlf(SPAM + b"word\n" * 9_000))
    assert [header(raw, "X-Spam-Reason") for raw in sink.messages] == ["error", "model"]


def test_a_stuck_worker_is_replaced_and_the_message_passes_on_its_retry(frail, sink):
    with pytest.raises(smtplib.SMTPServerDisconnected):
        frail.send(crlf(note("HANG")))
    frail.send(crlf(note("HANG"))), frail.send(crlf(SPAM))
    assert [header(raw, "X-Spam") for raw in sink.messages] == ["Unsure", "Yes"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stuck_worker_does_not_outlive_the_daemon(frail, how):
    with socket.create_connection(("127.0.0.1", frail.port())) as link:
        link.sendall(START + crlf(note("HANG")) + b".\r\n")
        time.sleep(0.5)
        frail.process.send_signal(how)
        frail.process.wait(30)
    eventually(lambda: not is_listening(frail.port()))


@pytest.mark.parametrize("user", [[], ["--user", "sam@example.net"]])
def test_a_worker_never_waits_for_a_replay(store, folder, serve, sink, user):
    for number in range(250):
        (maildir(folder / "box") / f"cur/{number}").write_bytes(note(f"note {number}"))
    run("train", "--ham", folder / "box", *user)
    with open(store / "snapshots/lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # as a long `train` does
        for path in store.glob(f"snapshots/{'user' if user else 'site'}*"):
            path.unlink()
        daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address)
        daemon.send(crlf(SPAM))
    assert header(sink.messages[0], "X-Spam") == "Unsure"
    eventually(lambda: daemon.send(crlf(SPAM)) or header(sink.messages[-1], "X-Spam") == "Yes")


def test_lmtp_reads_a_message_once_for_all_its_recipients(store, serve, sink):
    daemon = serve("--lmtp", "127.0.0.1:0", "--relay", sink.address, command=(*COMMAND, "serve"))
    recipients = b"".join(b"RCPT TO:<u%d@example.net>\r\n" % n for n in range(1_000))
    dialogue = b"LHLO a\r\nMAIL FROM:<>\r\n%sDATA\r\n%s.\r\nQUIT\r\n"
    # Each reading of this one takes the whole deadline.
    heard = daemon.talk(dialogue % (recipients, crlf(note("HANG " * 9_000))), "lmtp")
    assert heard.count(b"250 Queued") == 1_000 and len(sink.messages) == 1


def test_huge_headers_are_refused_and_memory_is_shared_out(store, serve, sink):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--max-memory", 5 << 20)
    with pytest.raises(smtplib.SMTPDataError, match=r"552.*headers"):
        daemon.send(b"X-Spam: a\r\n" * 500_000)
    large = crlf(note("some words here\n" * 250_000))
    sink.may_answer.clear()
    with socket.create_connection(("127.0.0.1", daemon.port())) as first:
        first.sendall(START + large + b".\r\n")
        eventually(lambda: sink.messages)
        with pytest.raises(smtplib.SMTPDataError, match="452"):
            daemon.send(large)
        sink.may_answer.set()
        eventually(lambda: "delivered" in daemon.log)
        daemon.send(large)


def test_a_steady_upload_is_not_idle_and_a_stop_greets_newcomers_with_421(store, serve, sink):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--idle-timeout", 1)
    with socket.create_connection(("127.0.0.1", daemon.port())) as link:
        link.sendall(START + b"Subject: slow\r\n\r\n")
        link.recv(1, socket.MSG_PEEK)  # the worker has started
        for step in range(10):
            link.sendall(b"x" * 70 + b"\r\n")
            time.sleep(0.25)
            if step == 5:
                daemon.process.terminate()
        assert daemon.talk(b"").startswith(b"421")
        link.sendall(b".\r\n")
        assert b"250 Queued" in link.makefile("rb").read()


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_damaged_ledger_is_restored_under_a_live_daemon(store, folder, serve, sink, by_hand):
    run("backup", folder / "backup")
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address)
    daemon.send(crlf(SPAM))
    run(
        "train", "--ham", "-", stdin=DOUBTFUL
    )  # which leaves pages in the log that the daemon holds
    with open(store / "ledger.sqlite", "r+b") as ledger:
        ledger.seek(40_960), ledger.write(b"\xff" * 65_536)
    assert b"spamfilter restore" in run("doctor", status=78).stdout
    if by_hand:
        (store / "ledger.sqlite").rename(folder / "aside")
    assert (b"damaged ledger is now" in run("restore", folder / "backup").stdout) != by_hand
    run("train", "--spam", "-", stdin=DOUBTFUL)
    assert counts() == {"spam": 33, "ham": 32} and b"wrong" not in run("doctor").stdout
    eventually(lambda: daemon.send(crlf(DOUBTFUL)) or header(sink.messages[-1], "X-Spam") == "Yes")


def test_with_no_backup_a_damaged_ledger_is_moved_aside_and_trained_again(store, folder, serve):
    serve("--spamd", "127.0.0.1:0")
    run("train", "--ham", "-", stdin=DOUBTFUL)
    (store / "ledger.sqlite").rename(folder / "aside")
    run("train", "--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")
    assert counts() == {"spam": 32, "ham": 32} and b"wrong" not in run("doctor").stdout
    assert header(run("check", stdin=SPAM).stdout, "X-Spam") == "Yes"


def test_a_backup_with_a_bad_lesson_replaces_nothing(store, folder):
    run("backup", folder / "backup")
    with closing(sqlite3.connect(folder / "backup")) as database, database:
        database.execute("UPDATE spamfilter_lessons SET features = x'ffffffff' WHERE position = 9")
    before = judged(DOUBTFUL)
    assert b"store is unchanged" in run("restore", "--force", folder / "backup", status=66).stderr
    assert judged(DOUBTFUL) == before


def test_damage_in_a_snapshots_body_is_found_and_mended(store):
    before, path = judged(DOUBTFUL), store / "snapshots/site.default"
    whole = path.read_bytes()
    for mend in (lambda: judged(DOUBTFUL), lambda: run("doctor", status=78)):
        path.write_bytes(whole[:-20_000] + b"\xff" * 4_096 + whole[-20_000 + 4_096 :])
        mend()
        assert path.read_bytes() == whole and judged(DOUBTFUL) == before


def test_the_daemon_starts_with_its_page_on_a_store_that_cannot_be_written(
    store, public_config, serve, sink
):
    subprocess.run(["chmod", "-R", "a+rX", store], check=True)
    doors = ("--listen", "127.0.0.1:0", "--relay", sink.address, "--web", "127.0.0.1:0")
    daemon = serve(*doors, command=(*as_user(61_001), "serve"))
    daemon.send(crlf(SPAM))
    assert header(sink.messages[0], "X-Spam") == "Yes"
    assert b" 200 " in daemon.talk(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n", "web")


def test_locks_are_taken_on_files_that_are_open_for_writing_as_nfs_needs(store):
    with Engine(config.load({})) as engine, engine.folder.lock("snapshots/lock", wait=True):
        (held,) = [x for x in Path("/proc/self/fd").iterdir() if x.resolve().name == "lock"]
        assert fcntl.fcntl(int(held.name), fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR


def test_a_new_host_copies_a_shared_ledger_in_steps_that_survive_a_restart(
    postgresql, store, folder, monkeypatch
):
    expected = judged(DOUBTFUL)
    run("backup", folder / "backup")
    monkeypatch.setenv("SPAMFILTER_LEDGER", postgresql.url)
    run("restore", folder / "backup")
    shutil.rmtree(store)
    monkeypatch.setattr(copying, "_STEP", 20)
    copied = []
    for _ in range(4):
        with Engine(config.load({})) as engine:
            copying.mirror_step(engine._store.ledger, engine._store.local)
            copied.append(sum(engine.overview(SITE).by_label().values()))
    assert copied == [21, 42, 63, 64] and judged(DOUBTFUL) == expected
