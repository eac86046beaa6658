"""In the daemon, readers add the tail, and the keeper replays."""

import errno
import shutil
import sqlite3
from contextlib import closing

import pytest

from spamfilter import config
from spamfilter.config.owners import SITE, Owner
from spamfilter.engine import Engine
from spamfilter.errors import StoreError
from spamfilter.store import keeping, snapshot
from spamfilter.verdict import Envelope
from tests.support.mail import HAM, SPAM, crlf, examined, header, note
from tests.support.running import eventually, judged, run

KIM = Owner("kim@example.net")


def snapshots(store):
    return {(x.name, x.stat().st_mtime_ns) for x in store.glob("snapshots/*.default")}


def test_a_worker_writes_no_snapshot_and_the_keeper_mends_every_users(store):
    def score(engine):
        return engine.scanner.scan(HAM, Envelope(owner=KIM)).verdict.score

    with Engine(config.load({}), has_keeper=True) as worker, Engine(config.load({})) as keeper:
        keeper.teaching(KIM).teach(examined(note("Bulbs")), "ham")
        keeper.admin.keep_models()
        before = score(worker)
        for label in ("spam", None):  # as by a program that was killed before its replay
            written = snapshots(store)
            keeper._store.record([keeper.teaching(KIM).lesson(examined(HAM), label)])
            assert score(worker) > before + 1 and snapshots(store) == written
            keeper.admin.keep_models()
            assert snapshots(store) != written
        assert score(worker) == before


def test_a_users_small_model_follows_the_sites_with_no_lesson_of_theirs(store, serve, sink):
    def status():
        daemon.send(crlf(SPAM), [KIM])
        return header(sink.messages[-1], "X-Spam-Status")

    run("train", "--user", KIM, "--ham", "-", stdin=SPAM)
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address)
    (own,) = store.glob("snapshots/user-*")
    for act in (lambda: None, lambda: shutil.rmtree(store / "snapshots")):
        written = own.stat().st_mtime_ns
        run("train", "--spam", "-", stdin=SPAM + b"%d" % written), act(), run("rebuild")
        eventually(lambda: own.exists() and own.stat().st_mtime_ns != written)  # noqa: B023
    assert judged(SPAM, "--user", KIM)["verdict"] == "ham" and status().startswith("No")


def test_one_users_damaged_lesson_does_not_stop_the_keeper_for_the_others(store):
    users = [Owner(f"user{number}") for number in range(3)]
    with Engine(config.load({})) as keeper:
        for user in users:
            keeper.teaching(user).teach(examined(HAM), "ham")
        with closing(sqlite3.connect(store / "ledger.sqlite")) as ledger, ledger:
            ledger.execute("UPDATE spamfilter_lessons SET features = x'ff' WHERE owner = 'user1'")
        keeper.admin.keep_models()
        shutil.rmtree(store / "snapshots")
        with pytest.raises(StoreError, match="damaged"):
            keeper.admin.keep_models()
        keeper.admin.keep_models()
    assert len(snapshots(store)) == 3  # the site's too


def test_a_worker_gets_a_right_model_though_no_snapshot_can_be_written(store, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def score():
        return worker.scanner.scan(HAM).verdict.score

    monkeypatch.setattr(keeping, "_KEEPER_TIME", 0)
    with Engine(config.load({}), has_keeper=True) as worker:
        before = score()
        worker.teaching(SITE).teach(examined(HAM), "spam")
        monkeypatch.setattr(snapshot, "write", full_disk)
        worker.teaching(SITE).teach(examined(HAM), None)
        assert score() > before + 1
        eventually(lambda: score() == before)


def test_bulk_helpers_keep_the_model_that_they_were_forked_with(store):
    with Engine(config.load({})) as engine:
        engine.admin.pin_model(SITE)
        shutil.rmtree(store / "snapshots")
        assert engine.scanner.scan(SPAM).verdict.verdict == "spam" and not snapshots(store)
