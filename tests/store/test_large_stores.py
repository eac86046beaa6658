"""The branches that only thousands of lessons reach."""

import random
import shutil

import pytest

from spamfilter import config
from spamfilter.engine import Engine
from spamfilter.models import knowledge, margins
from spamfilter.store import snapshot
from spamfilter.users.owners import SITE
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
    return snapshot.read(engine.folder.path("snapshots/site.default"))


def scores(engine):
    return [verdict_of(engine, message(-n)).score for n in range(1, 21)]


def test_the_table_is_dense_and_mapped_and_scores_as_a_sparse_one_does(engine, monkeypatch):
    def learned():
        known, mails = on_disk(engine).knowledge, (examined(message(-n)) for n in range(1, 21))
        return [margins.read(known, mail.features.keys).margin() for mail in mails]

    table = on_disk(engine).knowledge.tables["features"]
    assert isinstance(table, knowledge.DenseTable)
    assert type(table.arrays()["cells"].base).__name__ == "mmap"
    dense = learned()
    assert [score > 0 for score in scores(engine)] == [True, False] * 10
    monkeypatch.setattr(knowledge, "_DENSE_FROM", 2 * LESSONS)
    engine.teaching(SITE).rebuild()
    assert isinstance(on_disk(engine).knowledge.tables["features"], knowledge.SparseTable)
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
    assert sum(on_disk(engine).knowledge.lessons.values()) == LESSONS + 300
    engine.teaching(SITE).rebuild()
    assert scores(engine) == found
