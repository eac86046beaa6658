"""In the daemon, readers add the tail, and the keeper replays."""

import shutil

from spamfilter import config
from spamfilter.config.owners import Owner
from spamfilter.engine import Engine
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
