"""The branches that only thousands of lessons reach."""

import random
import shutil
from functools import partial
from pathlib import Path

import pytest

from spamfilter import config
from spamfilter.config.owners import SITE, Owner
from spamfilter.engine import Engine
from spamfilter.models import knowledge
from spamfilter.models.default import margins
from spamfilter.store import schedule
from spamfilter.verdict import Envelope
from tests.support.mail import examined, note, verdict_of

LESSONS = 4_200


def message(number):
    draw, kind = random.Random(number), ("plum", "pill")[number % 2]
    return note(" ".join(f"{draw.choice([kind, 'the'])}{draw.randrange(400)}" for _ in range(12)))


def lessons(engine, numbers, flip=0):
    labels = ("ham", "spam")
    return [
        engine.teaching(SITE).lesson(examined(message(n)), labels[(n + flip) % 2], arrival=n + 1)
        for n in numbers
    ]


@pytest.fixture(scope="module")
def _large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "store"
    with Engine(config.load({"data_dir": path})) as engine:
        engine.teaching(SITE).record(lessons(engine, range(LESSONS)))
    return path


@pytest.fixture
def engine(_large, empty_store):
    shutil.copytree(_large, empty_store)
    with Engine(config.load({})) as opened:
        yield opened


def on_disk(engine):
    return engine._store._loader.saved(SITE)


def scores(engine):
    return [verdict_of(engine, message(-n)).score for n in range(1, 21)]


def test_the_table_is_dense_and_mapped_and_scores_as_a_sparse_one_does(engine, monkeypatch):
    def learned():
        known, mails = (
            on_disk(engine).model.knowledge,
            (examined(message(-n)) for n in range(1, 21)),
        )
        return [margins.read(known, mail.features.keys).margin() for mail in mails]

    table = on_disk(engine).model.knowledge.tables["features"]
    assert isinstance(table, knowledge.DenseTable)
    assert type(table.arrays()["cells"].base).__name__ == "mmap"
    dense = learned()
    assert [score > 0 for score in scores(engine)] == [True, False] * 10
    monkeypatch.setattr(knowledge, "_DENSE_FROM", 2 * LESSONS)
    engine.teaching(SITE).rebuild()
    assert isinstance(on_disk(engine).model.knowledge.tables["features"], knowledge.SparseTable)
    assert learned() == pytest.approx(dense, rel=0.1)
    assert [score > 0 for score in scores(engine)] == [True, False] * 10


def test_a_tail_counts_at_once_and_the_mapped_file_is_replaced_never_changed(engine):
    with open(engine.folder.path("snapshots/site.default"), "rb") as mapped:
        before, untaught = mapped.read(), verdict_of(engine, message(9_000)).score
        for lesson in lessons(engine, range(9_000, 9_020), flip=1):
            engine.teaching(SITE).record([lesson])
        assert verdict_of(engine, message(9_000)).score > untaught + 1
        assert mapped.seek(0) == 0 and mapped.read() == before
    assert on_disk(engine).provisional == 16
    with Engine(config.load({})) as other:
        assert scores(other) == pytest.approx(scores(engine), abs=1e-3)


def test_a_few_new_labels_wait_for_a_replay_and_many_cause_one(engine):
    replayed_at = on_disk(engine).base
    for count, lesson in enumerate(lessons(engine, range(22), flip=1), 1):
        engine.teaching(SITE).record([lesson])
        assert (on_disk(engine).base == replayed_at) == (count <= LESSONS // 200)
    assert (on_disk(engine).revised, on_disk(engine).provisional) == (0, 0)


def test_a_reader_replays_what_a_killed_bulk_training_left(engine):
    engine._store.record(lessons(engine, range(9_000, 9_300)))
    found = scores(engine)
    assert sum(on_disk(engine).model.knowledge.lessons.values()) == LESSONS + 300
    engine.teaching(SITE).rebuild()
    assert scores(engine) == found


def rewritten(engine, users, act):
    """The models that are written from the act until each user has had mail."""

    def files():
        for user in users:
            engine.scanner.scan(message(0), Envelope(owner=user))
        return {
            (x.name, x.stat().st_mtime_ns) for x in Path(engine.folder.root).glob("*/*.default")
        }

    before = files()
    act()
    return sorted(name.split("-")[0].split(".")[0] for name, _ in files() - before)


def test_one_users_act_in_a_large_pool_rewrites_no_other_model(empty_store, monkeypatch):
    users = [Owner(f"user{number}") for number in range(12)]
    with Engine(config.load({"pool": True})) as engine:
        some, teaching = lessons(engine, range(2_400)), engine.teaching(users[0])
        with engine.admin.batch() as batch:
            batch.record([x._replace(owner=users[n // 200]) for n, x in enumerate(some)])
        forget = partial(teaching.teach, examined(message(0)), None)
        assert rewritten(engine, users, forget) == ["user"]
        assert engine.progress(SITE).lessons()["ham"] == 1_200
        later = partial(monkeypatch.setattr, schedule, "_LINGERING", 0)
        assert rewritten(engine, users, later) == ["site"]
        assert engine.progress(SITE).lessons()["ham"] == 1_199


def test_in_a_small_pool_only_users_whose_mail_a_lesson_bears_on_are_replayed(empty_store):
    ada, bob, *_ = users = [Owner(f"user{number}") for number in range(10)]
    with Engine(config.load({"pool": True})) as engine:

        def teach(owner, label, *numbers):
            mails = (examined(note(f"The garden club's letter {n}", "Bulbs")) for n in numbers)
            teaching = engine.teaching(owner)
            teaching.record([teaching.lesson(mail, label) for mail in mails])

        for number, user in enumerate(users):
            engine.teaching(user).record(lessons(engine, range(50 * number, 50 * number + 50)))
        teach(ada, "ham", 1, 2, 3)
        engine.teaching(SITE).rebuild()
        usual = partial(engine.teaching(bob).record, lessons(engine, [500]))
        assert rewritten(engine, users, usual) == ["site", "user"]
        contrary = partial(teach, bob, "spam", 4, 5, 6)
        assert rewritten(engine, users, contrary) == ["site", "user", "user"]
        assert rewritten(engine, users, engine.teaching(SITE).rebuild) == ["site", *["user"] * 8]
