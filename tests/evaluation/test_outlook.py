"""`status` says what did happen, or a range, or that it cannot know."""

import json

import pytest

from spamfilter import Filter
from spamfilter.evaluation import choices, outlook
from spamfilter.evaluation.choices import Effect
from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, crlf, note
from tests.support.running import eventually, run

PHISH = (SAMPLES / "untaught/spam-phish.eml").read_bytes()


def status(*flags):
    return json.loads(run("status", "--json", *flags).stdout)


def test_with_few_lessons_it_says_that_it_cannot_know(empty_store):
    run("train", "--spam", "-", stdin=SPAM)
    said = run("status").stdout.decode()
    assert "cannot know yet" in said and "teach more good mail" in said
    assert (status()["forecast"], status()["thresholds"]) == (None, [])


def test_nothing_is_forecast_while_every_verdict_is_unsure(store, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_MIN_LESSONS", "100")
    assert status("--starter", "none")["forecast"] is None


def test_a_user_who_has_only_junked_is_told_to_teach_good_mail(store):
    with Filter() as spamfilter:
        for number in range(60):
            spamfilter.learn(note(f"Row {number} is picked."), "ham")
        spamfilter.learn(SPAM, "spam", user="kim")
    assert "more spam" in status()["advice"] and "more good" in status("--user", "kim")["advice"]


def test_without_a_history_it_gives_a_range_and_the_effect_of_other_thresholds(store):
    found = status()
    lower, now, higher = found["thresholds"]
    assert [x["spam_threshold"] for x in (lower, now, higher)] == [0.8, 0.97, 0.999]
    assert lower["caught"] >= now["caught"] > higher["caught"] and now["is_in_force"]
    assert found["forecast"][0] < now["caught"] / now["spam"] < found["forecast"][1]
    assert "in 10 spam caught, going by the newest lessons" in run("status").stdout.decode()


def test_with_a_history_it_reports_what_happened(store, serve, sink, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_HISTORY", "true")
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address)
    rescued, missed = SPAM.replace(b"Subject:", b"Subject: 2"), note()
    for raw in (SPAM, rescued, missed, HAM, DOUBTFUL):
        daemon.send(crlf(raw))
    eventually(lambda: (status()["lately"] or {}).get("messages") == 5)
    with Filter() as spamfilter:
        spamfilter.learn(rescued, "ham"), spamfilter.learn(missed, "spam")
    assert "1 spam caught, 1 missed, 1 good rescued, 1 Unsure" in run("status").stdout.decode()
    assert status()["forecast"], "so little history shows less than the lessons do"
    for number in range(10):
        daemon.send(crlf(PHISH + b"%d\n" % number)), daemon.send(crlf(HAM + b"%d\n" % number))
    eventually(lambda: status()["lately"]["messages"] == 25)
    assert status()["forecast"] is None and status()["thresholds"][1]["spam"] == 12
    assert status("--user", "kim@example.net")["lately"] is None


@pytest.mark.parametrize(
    ("now", "caught", "lost", "better"),
    [
        (0.97, (60, 50, 40), (30, 20, 5), 0.999),
        (0.97, (60, 50, 40), (30, 20, 19), None),
        (0.97, (60, 50, 20), (30, 20, 5), None),
        (0.97, (80, 50, 40), (0, 0, 0), None),
        (0.999, (80, 50, 40), (0, 0, 0), 0.97),
        (0.999, (80, 50, 40), (1, 0, 0), None),
        (0.999, (52, 50, 40), (0, 0, 0), None),
    ],
)
def test_lost_mail_comes_first_in_the_advice(now, caught, lost, better):
    rows = zip(choices.around(now, 0.2), caught, lost, strict=True)
    found = choices.better([Effect(x, x == now, got, 100, gone, 500) for x, got, gone in rows])
    assert (found and found.spam_threshold) == better


def test_where_no_threshold_helps_the_advice_is_about_lessons():
    here = Effect(0.97, True, 50, 100, 20, 500)
    assert "kinds that you rescue" in outlook._about_mistakes(here, is_history=True)
    assert "look for spam among" in outlook._about_mistakes(here, is_history=False)
    assert not outlook._about_mistakes(here._replace(lost=1), is_history=True)


@pytest.mark.parametrize(
    ("spam", "ham", "advice"),
    [(400, 100, "more good"), (3, 20, "more good"), (30, 900, "more spam"), (400, 900, "go on")],
)
def test_otherwise_the_advice_names_what_is_scarcest(spam, ham, advice):
    assert advice in outlook._about_lessons({"spam": spam, "ham": ham})
