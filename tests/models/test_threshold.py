"""The mailbox's good mail says where spam begins."""

import math
import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter import Filter
from spamfilter.config.settings import Settings
from spamfilter.models.default import threshold
from spamfilter.verdict import log_odds
from tests.support.mail import SAMPLES
from tests.support.running import run
from training import written

WEIGHT = threshold.starter_weight(30, 2_000)


def scores(start, spread, count=600):
    """An exponential sample with no noise."""
    return [start - spread * math.log((number + 0.5) / count) for number in range(count)]


def fitted(strangers, *samples):
    return threshold.fit(strangers, samples, WEIGHT, 30)


def test_the_tail_is_measured_and_a_few_spam_among_the_good_mail_hardly_move_it():
    good = scores(-2, 0.25)
    assert threshold.tail(good) == pytest.approx((-2 + 0.25 * math.log(10), 0.25), abs=0.01)
    assert threshold.tail(good + [5.0] * 6)[1] < 0.33


def test_few_good_messages_reach_the_threshold_and_few_are_unsure():
    scale = fitted(scores(-3, 0.25), scores(-2, 0.25))
    later = np.array(scores(-2, 0.25, 100_000))
    assert 1 / 5_000 < (later >= scale.spam).mean() < 1 / 1_000
    assert (later > scale.unsure).mean() < 0.06


def test_the_threshold_follows_the_good_mail_but_not_below_the_strangers_or_out_of_reach():
    strangers = scores(-1.5, 0.25)
    low, lower, high, untidy = (fitted(strangers, scores(x, 0.25)).spam for x in (-4, -5, -1.5, 3))
    assert lower == low == fitted(strangers).spam < high < untidy == threshold.plain_spam(WEIGHT)
    assert (np.array(strangers) >= low).mean() <= 0.01


def test_a_sites_good_mail_protects_a_user_too():
    strangers, own, sites = scores(-3, 0.25), scores(-3, 0.25), scores(-1.5, 0.25)
    assert fitted(strangers, own, sites).spam == fitted(strangers, sites).spam


SAMPLE = st.lists(st.integers(-5_000, 5_000).map(lambda x: x / 100), max_size=40)


@given(SAMPLE.filter(len), SAMPLE, st.integers(0, 10**6), st.integers(0, 10**6))
def test_the_default_thresholds_mark_the_scale_whatever_the_scores(strangers, own, spam, ham):
    scale = threshold.fit(strangers, [own], threshold.starter_weight(spam, ham), spam)
    assert 0 < scale.slope < math.inf
    assert scale.log_odds(scale.spam) == pytest.approx(log_odds(Settings().spam_threshold))
    assert scale.log_odds(scale.unsure) == pytest.approx(log_odds(Settings().ham_threshold))


@pytest.mark.parametrize("user", [None, "kim"])
def test_the_threshold_is_right_after_each_of_the_first_spam(empty_store, user):
    """Each moves every score, and no replay is asked for."""
    household = written.messages(written.FILES["household"])
    random.Random(0).shuffle(household)
    with Filter() as spamfilter:
        for raw in household[:80]:
            spamfilter.learn(raw, "ham", user=user)
        for path in sorted(SAMPLES.glob("Spam/cur/*"))[:5]:
            spamfilter.learn(path.read_bytes(), "spam", user=user)
            verdicts = [spamfilter.classify(raw, user=user).verdict for raw in household[80:]]
            assert verdicts.count("spam") == 0 and verdicts.count("unsure") <= 8


def test_explain_says_how_a_score_stands_to_the_good_mail(store):
    spam, ham = (next(SAMPLES.glob(f"untaught/{x}.eml")) for x in ("spam-prize", "ham-colleague"))
    assert b"newest 16 good lessons behind this verdict, none" in run("explain", spam).stdout
    assert re.search(rb"verdict, \d+ scored as high", run("explain", ham).stdout)


def test_explain_speaks_of_no_good_mail_if_none_was_taught(empty_store):
    run("train", "--spam", SAMPLES / "Spam")
    said = run("explain", SAMPLES / "untaught/ham-colleague.eml").stdout
    assert b"likeness: " in said and b"like good mail that came before" not in said
