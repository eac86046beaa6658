import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter import Filter
from spamfilter.features.groups import Group
from spamfilter.features.record import unpack
from spamfilter.models import calibration
from tests.support.mail import HAM, SPAM, note, page
from tests.support.running import judged, run


@given(st.floats(-0.3, 2), st.floats(-3, 3), st.floats(0.001, 1))
def test_the_scale_rises_and_passes_through_the_threshold(threshold, margin, step):
    assert calibration.log_odds(threshold, threshold) == pytest.approx(calibration.SURE)
    assert calibration.log_odds(margin, threshold) < calibration.log_odds(margin + step, threshold)


def test_the_threshold_clears_the_ham_and_rises_where_spam_is_plentiful_and_plain():
    draw = np.random.default_rng(0).normal
    ham = draw(-1.5, 0.4, 2_000)
    scarce, ample = (calibration.fit(ham, x) for x in (draw(0, 0.5, 30), draw(1.8, 0.2, 500)))
    assert (draw(-1.5, 0.4, 100_000) >= scarce).mean() < 0.001
    assert scarce < 0.2 < 1 < ample
    assert calibration.fit(ham[:10], draw(0, 0.5, 500)) > scarce + 0.5


def test_form_alone_makes_no_spam(empty_store):
    def shaped(text):
        return b"From: x@y.example\nSubject: \n" + page(f"<table><td><img src=a>{text}</table>")

    with Filter() as spamfilter:
        for number in range(40):
            spamfilter.learn(note(f"the patch {number} mends the driver"), "ham")
            spamfilter.learn(shaped(f"cheap pills {number} for you"), "spam")
        assert spamfilter.classify(shaped("cheap pills for you")).verdict == "spam"
        assert spamfilter.classify(shaped("Quittung über zwölf Euro")).verdict != "spam"


def test_a_group_that_only_the_spam_has_is_no_sign_of_spam(store):
    """As when old ham stays as it was stored, and new spam is taught after an upgrade."""
    before = judged(HAM)["score"]
    with closing(sqlite3.connect(store / "ledger.sqlite")) as database, database:
        select = "SELECT position, features FROM spamfilter_lessons WHERE label = 'ham'"
        for position, data in database.execute(select).fetchall():
            features = unpack(data)
            older = features._replace(keys=features.keys[features.keys % 32 < Group.LINKS])
            update = "UPDATE spamfilter_lessons SET recipe = 1, features = ? WHERE position = ?"
            database.execute(update, (older.pack(), position))
    run("rebuild")
    with Filter() as spamfilter:
        assert not [name for name, _ in spamfilter.explain(HAM) if name.startswith("links")]
        assert spamfilter.classify(HAM).score == pytest.approx(before, abs=0.5)
        assert spamfilter.classify(SPAM).verdict == "spam"


def test_status_says_what_to_expect_and_what_would_help(store):
    said = run("status").stdout.decode()
    assert "in 10 spam caught" in said and "teach more good mail" in said
