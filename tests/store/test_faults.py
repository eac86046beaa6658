import os
import random
import resource
import shutil
import signal
import smtplib
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import pytest

from spamfilter import Filter, config
from spamfilter.engine import Engine
from tests.support.mail import DOUBTFUL, HAM, SPAM, crlf, header, note, stored_in, unstamped
from tests.support.running import (
    GROUP,
    SPAMFILTER,
    Daemon,
    as_user,
    counts,
    eventually,
    judged,
    run,
)


def full_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000, 2_000))


@pytest.mark.parametrize("damage", ["missing", "cut", "garbled", "stale", "foreign"])
def test_a_bad_snapshot_is_rebuilt_once(store, folder, damage):
    snapshot = store / "snapshots/site.default"
    old = snapshot.read_bytes()
    run("train", "--spam", "-", stdin=DOUBTFUL)
    run("rebuild")
    taught = snapshot.read_bytes()
    run("forget", "-", stdin=DOUBTFUL)
    expected = judged(DOUBTFUL)
    run("train", "--data-dir", folder / "other", "--ham", "-", stdin=SPAM)
    foreign = (folder / "other/snapshots/site.default").read_bytes()
    snapshot.unlink()
    if damage != "missing":
        kinds = {"cut": old[:-64], "garbled": old[:50] + b"9" + old[51:], "stale": taught}
        snapshot.write_bytes(kinds.get(damage, foreign))
    assert judged(DOUBTFUL) == expected
    written = snapshot.stat()
    assert judged(DOUBTFUL) == expected
    assert snapshot.stat().st_mtime_ns == written.st_mtime_ns


@pytest.mark.parametrize("damage", ["garbled", "cut", "empty", "newer"])
def test_a_bad_ledger_is_reported_and_never_overwritten(store, serve, sink, damage):
    ledger = store / "ledger.sqlite"
    if damage == "newer":
        with closing(sqlite3.connect(ledger)) as database, database:
            database.execute("UPDATE spamfilter_ledger SET format = format + 1")
    else:
        whole = ledger.read_bytes()
        ledger.write_bytes(
            {"garbled": b"x" * 99 + whole, "cut": whole[:9_000], "empty": b""}[damage]
        )
    before, cause = ledger.read_bytes(), b"newer release" if damage == "newer" else b"is damaged"
    assert cause in run("train", "--spam", "-", stdin=SPAM, status=75).stderr
    assert cause in run("check", "--quiet", stdin=SPAM, status=75).stderr
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address)
    daemon.send(crlf(SPAM))
    checked = run("check", stdin=SPAM)
    assert cause in checked.stderr and cause.decode() in daemon.log
    for stamped, sent in ((checked.stdout, SPAM), (sink.messages[0], crlf(SPAM))):
        assert (header(stamped, "X-Spam"), unstamped(stamped)) == ("Unsure", sent)
    assert ledger.read_bytes() == before


def test_mail_flows_on_a_full_disk(store, folder, serve, sink):
    shutil.rmtree(store / "snapshots")
    assert header(run("check", stdin=SPAM, preexec_fn=full_disk).stdout, "X-Spam") == "Yes"
    run("train", "--ham", "-", stdin=HAM, preexec_fn=full_disk, status=75)
    serve("--listen", "127.0.0.1:0", "--relay", sink.address, preexec_fn=full_disk).send(crlf(SPAM))
    assert header(sink.messages[0], "X-Spam") == "Yes"
    daemon = serve("--listen", "127.0.0.1:0", "--deliver", folder / "mail", preexec_fn=full_disk)
    with pytest.raises(smtplib.SMTPDataError, match="451"):
        daemon.send(crlf(note("x" * 5_000)))
    assert not [path for path in (folder / "mail").rglob("*") if path.is_file()]
    assert counts() == {"spam": 32, "ham": 32}


def test_a_store_that_cannot_be_written_still_scores(store, public_config):
    command = as_user(61_001)
    run("train", "--spam", "-", stdin=DOUBTFUL)
    subprocess.run(["chmod", "-R", "a+rX", store], check=True)
    for _ in ("with the snapshot", "and without"):
        assert header(run("check", stdin=DOUBTFUL, command=command).stdout, "X-Spam") == "Yes"
        shutil.rmtree(store / "snapshots", ignore_errors=True)
    assert (
        b"permissions" in run("train", "--ham", "-", stdin=HAM, command=command, status=75).stderr
    )


def test_check_does_not_exit_0_with_part_of_a_message_written(store):
    with open("/dev/full", "wb") as full:
        result = subprocess.run(
            [SPAMFILTER, "check"], input=SPAM, stdout=full, stderr=subprocess.PIPE
        )
    assert (result.returncode, b"No space left" in result.stderr) == (75, True)


def test_many_processes_and_users_share_one_store(empty_store, folder, public_config, serve):
    commands = [(SPAMFILTER,), as_user(61_001), as_user(61_002)]
    empty_store.mkdir()
    os.chown(empty_store, 61_001, GROUP)
    empty_store.chmod(0o770)
    run("train", "--spam", "-", stdin=SPAM)
    serve("--spamd", "127.0.0.1:0", command=(*commands[1], "serve"))
    for number in range(90):
        (folder / str(number % 3)).mkdir(exist_ok=True)
        (folder / f"{number % 3}/{number}").write_bytes(note(f"note {number}"))
    jobs = [(("train", "--ham", folder / str(n)), commands[n]) for n in range(3)]
    jobs += [(("check", *["--json"] * (n % 2)), commands[n % 3]) for n in range(20)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        results = pool.map(lambda job: run(*job[0], command=job[1], stdin=HAM, umask=0o77), jobs)
        assert [result.stderr for result in results] == [b""] * 23
    assert counts() == {"spam": 1, "ham": 90}
    assert (empty_store / "ledger.sqlite").stat().st_uid == 61_001
    found = {(path.stat().st_gid, path.stat().st_mode & 0o667) for path in empty_store.rglob("*")}
    assert found == {(GROUP, 0o660)}


@pytest.mark.parametrize("seed", range(2))
def test_kill_9_loses_nothing_that_was_confirmed(store, folder, sink, seed):
    """Fifty kills each, of a daemon that relays or delivers while it is being taught."""
    draw, numbers, accepted, confirmed = random.Random(seed), count(), [], []
    onward = ("--relay", sink.address) if seed % 2 else ("--deliver", folder / "mail")

    def relay(daemon):
        with suppress(OSError), daemon.smtp() as client:
            for number in numbers:
                client.sendmail("a@example.org", ["b@example.net"], crlf(note(f"mail {number}")))
                accepted.append(note(f"mail {number}"))

    def teach(daemon):
        tell = b"TELL SPAMC/1.5\r\nSet: local\r\nMessage-class: ham\r\nContent-length: %d\r\n\r\n%s"
        with suppress(OSError):
            for raw in (note(f"lesson {number}") for number in numbers):
                if b"DidSet" not in daemon.talk(tell % (len(raw), raw), "spamd"):
                    return
                confirmed.append(raw)

    def wait_for_traffic():
        before = len(accepted)
        eventually(lambda: confirmed and len(accepted) >= before + 2)

    for turn in range(50):
        flags = ("--listen", "127.0.0.1:0", "--spamd", "127.0.0.1:0", "--spamd-teach", *onward)
        daemon = Daemon(folder / "log", *flags, process_group=0).wait_until_ready()
        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(client, daemon) for client in (relay, teach)]
            try:
                if turn % 5:  # the others may catch it while it starts
                    wait_for_traffic()
                time.sleep(draw.uniform(0, 0.15))
            finally:
                os.killpg(daemon.process.pid, signal.SIGKILL)
        daemon.process.wait()
        assert [client.result() for client in clients] and "error" not in daemon.log
    arrived = sink.messages + stored_in(folder / "mail") + stored_in(folder / "mail/.Junk")
    arrived = [unstamped(raw).replace(b"\r", b"") for raw in arrived]
    assert len(accepted) > 50 and set(accepted) <= set(arrived)
    assert len(arrived) == len(set(arrived))
    with Filter() as spamfilter, Engine(config.load({})) as engine:
        engine.admin.verify()
        assert confirmed and not any(spamfilter.learn(raw, "ham") for raw in confirmed)
        assert spamfilter.classify(SPAM).verdict == "spam"


def test_a_file_that_is_gone_by_the_time_doctor_looks_at_it_is_no_fault(store):
    store.chmod(0o701)
    (store / "watcher.sqlite-journal").symlink_to("gone")  # listed, and then not there
    assert b"can read and write" in run("doctor").stdout
