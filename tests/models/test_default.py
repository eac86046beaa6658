import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter import Filter
from spamfilter.config.settings import MODELS, Settings
from spamfilter.engine.policy import SenderFacts, decide
from spamfilter.models import NearCopy, Score, Taught
from spamfilter.models.default.model import DefaultModel
from spamfilter.models.knowledge import Knowledge, Shape
from spamfilter.models.starter import files
from spamfilter.verdict import Thresholds
from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, examined, header, note


@pytest.fixture
def spamfilter(store):
    with Filter() as opened:
        yield opened


@pytest.mark.parametrize("model", MODELS)
def test_every_model_works_from_one_ledger_and_its_weights_add_up(store, model):
    with Filter(model=model) as spamfilter:
        assert [spamfilter.classify(raw).verdict for raw in (SPAM, HAM)] == ["spam", "ham"]
        spamfilter.learn(HAM, "spam")
        for raw in (SPAM, HAM, DOUBTFUL, b""):
            total = sum(weight for _, weight in spamfilter.explain(raw))
            assert total == pytest.approx(spamfilter.classify(raw).score)
        assert dict(spamfilter.explain(SPAM))["word: bank"] > 0


def test_good_words_at_the_end_do_not_save_spam(spamfilter):
    good = [
        path.read_bytes().partition(b"\n\n")[2] for path in sorted(SAMPLES.glob("Ham/cur/[a-c]*"))
    ]
    assert spamfilter.classify(SPAM + b"".join(good)).verdict == "spam"


def test_categories_are_told_apart_and_move_no_spam_score(spamfilter):
    receipts = [note(f"Total paid: {n}.50, with tax. Keep this.", f"Receipt {n}") for n in range(4)]
    for raw in receipts[:3]:
        spamfilter.learn(raw, "ham")
    assert header(spamfilter.stamp(receipts[3]), "X-Spam-Category") is None
    spamfilter.learn(SPAM, "spam"), spamfilter.forget(SPAM)  # which replays
    before = spamfilter.classify(DOUBTFUL).score
    for raw in receipts[:3]:
        spamfilter.learn(raw, "receipts")
    stamps = [header(spamfilter.stamp(raw), "X-Spam-Category") for raw in (receipts[3], HAM, SPAM)]
    assert stamps == ["receipts", "ham", "spam"]
    assert spamfilter.classify(DOUBTFUL).score == pytest.approx(before, abs=0.2)


@given(
    st.floats(-1e6, 1e6) | st.floats(3.4, 3.6),
    st.fixed_dictionaries({"spam": st.integers(0, 300), "ham": st.integers(0, 300)}),
    st.booleans(),
    st.sampled_from(NearCopy),
)
def test_headers_say_spam_exactly_for_spam(score, lessons, has_starter, copy):
    found = Score(score, "ham", None, near_copy=copy)
    verdict, _ = decide(
        found, lessons, Settings(), Thresholds(0.97, 0.2), SenderFacts(), has_starter
    )
    fields = dict(verdict.headers)
    printed = float(fields["X-Spam-Status"].split("score=")[1].split()[0])
    is_spam = verdict.verdict == "spam"
    assert (printed >= 5) == (len(fields["X-Spam-Level"]) >= 5) == is_spam
    assert ("yes" in str(fields).lower()) == is_spam
    assert has_starter or min(lessons.values()) >= 10 or verdict.verdict == "unsure"


@given(st.lists(st.sets(st.integers(0, 5_000), max_size=40), max_size=12))
def test_a_sparse_table_adds_like_an_array(batches):
    knowledge, shape, expected = Knowledge(), Shape("table", 2), np.zeros((5_001, 2))
    for batch in [set(range(0, 5_000, 3)), *batches]:
        keys = np.array(list(batch), np.uint64)
        amounts = np.stack([keys, keys % 7], axis=1).astype(np.float32)
        knowledge.add(shape, keys, amounts)
        expected[keys] += amounts
    assert (knowledge.read(shape, np.arange(5_001, dtype=np.uint64)) == expected).all()


def test_a_long_run_of_spam_lessons_does_not_drag_good_mail_along(spamfilter):
    """As when only a user's Junk folder is watched, and its spam is worded like their own mail."""
    words = b" ".join(map(Path.read_bytes, sorted(SAMPLES.glob("Ham/cur/*")))).split()
    vocabulary, draw = [word.decode() for word in words if word.isalpha()], random.Random(0)
    for _ in range(100):
        sender, subject, *text = draw.sample(vocabulary, 30)
        raw = f"From: {sender}\nSubject: {subject}\n\n{' '.join(text)}\n".encode()
        spamfilter.learn(raw, "spam", user="kim")
    assert spamfilter.classify(HAM, user="kim").verdict == "ham"


def test_a_rescue_with_no_sender_speaks_for_anyones_copy_and_other_good_mail_does_not():
    model = DefaultModel(files.in_use(""))
    for label in ("spam", "ham"):
        for path in sorted(SAMPLES.glob(f"{label.title()}/cur/*")):
            model.learn(Taught(examined(path.read_bytes()).features, label))
    for raw, expected in (SPAM, NearCopy.OF_ANOTHERS_HAM), (HAM, NearCopy.OF_NOTHING):
        mail = examined(raw)
        keys = mail.features.keys[mail.features.keys % 32 < 11]  # as an older release had them
        model.learn(Taught(mail.features._replace(keys=keys), "ham", acted=1))
        assert model.score(mail.tokens).near_copy is expected
