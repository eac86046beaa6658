"""One suite, for SQLite and for PostgreSQL."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spamfilter import Filter, config
from spamfilter.config.owners import SITE
from spamfilter.engine import Engine
from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, examined, header, note
from tests.support.running import counts, eventually, judged, run

BOTH = ("--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")


def lesson(engine, raw, label, arrival=None):
    return engine.teaching(SITE).lesson(examined(raw), label, arrival=arrival)


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger(request, empty_store, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("SPAMFILTER_LEDGER", request.getfixturevalue("postgresql").url)


@pytest.fixture
def shared(postgresql, empty_store, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_LEDGER", postgresql.url)
    run("train", *BOTH)
    return postgresql


def test_teaching_twice_relabelling_and_forgetting(ledger):
    with Filter() as spamfilter:
        assert [spamfilter.learn(SPAM, "spam") for _ in range(2)] == [True, False]
        assert spamfilter.learn(SPAM, "ham")
        assert spamfilter.counts() == {"spam": 0, "ham": 1}
        assert [spamfilter.forget(SPAM) for _ in range(2)] == [True, False]
        assert spamfilter.counts() == {"spam": 0, "ham": 0}


def test_the_order_of_training_does_not_matter(ledger, _trained, monkeypatch):
    run("train", *BOTH[2:])
    run("train", *BOTH[:2])
    in_two_calls = judged(DOUBTFUL)
    monkeypatch.delenv("SPAMFILTER_LEDGER", raising=False)
    assert in_two_calls == judged(DOUBTFUL, "--data-dir", _trained)


def test_the_cap_drops_the_oldest(ledger, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_MAX_LESSONS", "3")
    with Engine(config.load({})) as engine:
        lessons = [lesson(engine, note(str(day)), "ham", day) for day in (5, 1, 4, 2, 3)]
        engine.teaching(SITE).record([*lessons, lesson(engine, SPAM, "spam", 0)])
        kept = [each.arrival for each in lessons if engine.teaching(SITE).known(each.identity)]
        assert (kept, engine.overview(SITE).by_label()["spam"]) == ([5, 4, 3], 1)


def test_rebuild_keeps_to_a_lowered_cap(ledger, monkeypatch):
    run("train", *BOTH)
    monkeypatch.setenv("SPAMFILTER_MAX_LESSONS", "12")
    assert b"24 lessons" in run("rebuild").stdout
    assert counts() == {"spam": 12, "ham": 12}


def test_backup_and_restore_while_the_daemon_runs(ledger, folder, serve):
    run("train", *BOTH)
    run("train", "--user", "kim", "--spam", "-", stdin=DOUBTFUL)
    before = judged(DOUBTFUL)
    serve("--spamd", "127.0.0.1:0")
    run("backup", folder / "copy")
    assert b"exists" in run("backup", folder / "copy", status=64).stderr
    run("train", "--spam", "-", stdin=DOUBTFUL)
    assert b"--force" in run("restore", folder / "copy", status=64).stderr
    assert b"cannot restore" in run("restore", "--force", __file__, status=66).stderr
    assert header(run("check", stdin=DOUBTFUL).stdout, "X-Spam") == "Yes"
    run("restore", "--force", folder / "copy")
    assert judged(DOUBTFUL) == before
    assert header(run("check", stdin=DOUBTFUL).stdout, "X-Spam") == "Unsure"
    assert counts("--user", "kim")["spam"] == 1


def test_users_have_their_own_way_and_can_be_erased(ledger, empty_store):
    run("train", *BOTH)
    with Filter() as spamfilter:
        site = spamfilter.classify(DOUBTFUL)
        assert spamfilter.classify(DOUBTFUL, user="new") == site
        spamfilter.learn(DOUBTFUL, "spam", user="Kim+lists@Example.org")
        spamfilter.learn(DOUBTFUL, "ham", user="../../sam")
        users = ("kim@example.org", "../../sam", None)
        verdicts = [spamfilter.classify(DOUBTFUL, user=user).verdict for user in users]
        assert verdicts == ["spam", "ham", "unsure"]
        assert run("users").stdout == b"../../sam  1 ham\nkim@example.org  1 spam\n"
        run("users", "--erase", "KIM@example.org")
        assert spamfilter.classify(DOUBTFUL, user="kim@example.org") == site
    files = [path for path in empty_store.rglob("*") if path.is_file()]
    assert not [path for path in files if b"kim@example.org" in path.read_bytes()]
    assert len([path for path in files if path.name.startswith("user-")]) == 1


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(max_size=40), max_size=3), st.sampled_from(["spam", "ham", "lists"]))
def test_learning_and_then_forgetting_changes_nothing(store, texts, label):
    with Filter() as spamfilter, Filter(model="nb-count") as textbook:
        before = spamfilter.classify(DOUBTFUL), textbook.classify(DOUBTFUL)
        for text in texts:
            spamfilter.learn(note(f"keynote {text}"), label)
        for text in texts:
            spamfilter.forget(note(f"keynote {text}"))
        assert (spamfilter.classify(DOUBTFUL), textbook.classify(DOUBTFUL)) == before


def test_a_backup_moves_a_store_between_sqlite_and_postgresql(
    postgresql, store, folder, monkeypatch
):
    expected = judged(DOUBTFUL)
    run("backup", folder / "out")
    with monkeypatch.context() as patch:
        patch.setenv("SPAMFILTER_LEDGER", postgresql.url)
        run("restore", folder / "out")
        assert judged(DOUBTFUL, "--data-dir", folder / "other") == expected
        run("backup", folder / "back")
    run("restore", folder / "back", "--data-dir", folder / "again")
    assert judged(DOUBTFUL, "--data-dir", folder / "again") == expected


def test_a_lesson_on_one_host_reaches_another(shared, folder, serve, sink):
    other = ("--data-dir", folder / "other")
    daemon = serve(*other, "--listen", "127.0.0.1:0", "--relay", sink.address)
    run("train", "--spam", "-", stdin=DOUBTFUL)
    eventually(lambda: daemon.send(DOUBTFUL) or header(sink.messages[-1], "X-Spam") == "Yes")
    run("rebuild"), run("rebuild", *other)
    assert judged(HAM) == judged(HAM, *other)


def test_a_follower_skips_nothing_from_concurrent_writers(shared, folder):
    def write(number):
        with Engine(config.load({"data_dir": folder / str(number)})) as engine:
            for step in range(40):
                engine._store.ledger.record([lesson(engine, note(f"{number} and {step}"), "ham")])

    with Engine(config.load({})) as follower, ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, number) for number in range(4)]
        while not all(writer.done() for writer in writers):
            follower.admin.follow()
        follower.admin.follow()
        assert follower.overview(SITE).by_label()["ham"] == 32 + 160


def test_mail_flows_and_no_lesson_is_lost_while_postgresql_is_down(shared, folder, serve, sink):
    (folder / "junk").mkdir()
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--spam", folder / "junk")
    shared.stop()
    (folder / "junk/a").write_bytes(DOUBTFUL)
    eventually(lambda: "cannot watch" in daemon.log)
    daemon.send(SPAM)
    assert header(sink.messages[0], "X-Spam") == "Yes"
    said = [
        run("train", "--ham", "-", stdin=HAM, status=75),
        run("status"),
        run("doctor", status=78),
    ]
    shared.start()
    eventually(lambda: counts() == {"spam": 33, "ham": 32})
    assert shared.PASSWORD not in daemon.log + repr(said)


@pytest.mark.parametrize("password", ["qui@nce", "qui/nce", "qui%nce"])
def test_a_malformed_url_does_not_show_its_password(empty_store, monkeypatch, password):
    monkeypatch.setenv("SPAMFILTER_LEDGER", f"postgresql://mail:{password}@127.0.0.1:1/mail")
    result = run("status", status=78)
    assert b"qui" not in result.stderr and b"nce@" not in result.stderr


def test_teaching_again_refreshes_features_from_an_older_recipe(store):
    with closing(sqlite3.connect(store / "ledger.sqlite")) as database:
        with database:
            database.execute("UPDATE spamfilter_lessons SET recipe = 0")
        run("train", *BOTH[:2])
        fresh = database.execute("SELECT label FROM spamfilter_lessons WHERE recipe > 0").fetchall()
    assert fresh == [("spam",)] * 32
