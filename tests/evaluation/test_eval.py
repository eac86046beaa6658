import random
import re
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from spamfilter import Filter, config
from spamfilter.config.owners import SITE
from spamfilter.config.settings import Settings
from spamfilter.engine import Engine
from spamfilter.evaluation.measures import Result, effects, summarise
from spamfilter.sorting.patterns import Maildirs
from spamfilter.sorting.watcher import Watcher
from spamfilter.web import report
from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, header, maildir
from tests.support.running import run


def test_measures_agree_with_scikit_learn_and_with_counting():
    draw = random.Random(0)
    results = [
        Result("", n % 3 == 0, "unsure", round(draw.gauss(2 * (n % 3 == 0)))) for n in range(3000)
    ]
    summary = summarise(results)
    area = roc_auc_score([r.is_spam for r in results], [r.score for r in results])
    assert summary.roca == pytest.approx(100 * (1 - area))
    third_highest = sorted(r.score for r in results if not r.is_spam)[-3]
    missed = sum(r.is_spam and r.score <= third_highest for r in results)
    assert summary.missed_at_01 == pytest.approx(missed / 10)


@pytest.fixture
def scores(empty_store, folder):
    pairs = zip(*(sorted(SAMPLES.glob(f"{name}/cur/*")) for name in ("Spam", "Ham")), strict=True)
    (folder / "index").write_text("".join(f"spam {spam}\nham {ham}\n" for spam, ham in pairs))

    def evaluate(*flags):
        run("eval", folder / "index", "--results", folder / "results", *flags)
        assert not empty_store.exists()
        return [line.split()[1:] for line in (folder / "results").read_text().splitlines()]

    return evaluate


def test_each_message_is_scored_before_it_is_learned(scores):
    assert scores()[0][:2] == ["judge=spam", "class=spam"]
    lines = scores("--starter", "none")
    assert (len(lines), lines[0]) == (64, ["judge=spam", "class=ham", "score=0.0"])
    assert lines.count(lines[0]) == 1
    assert ["judge=ham", "class=spam"] not in [line[:2] for line in lines]
    assert [line[1] for line in lines].count("class=spam") > 10


def test_the_simulated_users_differ_as_they_should(scores):
    full, stopped = scores(), scores("--learn-first", 30)
    assert stopped[:31] == full[:31] and stopped[31] != full[31]
    lazy, full = (scores("--starter", "none", *flags) for flags in (["--mistakes-only"], []))
    assert lazy[:20] == full[:20] and lazy != full
    contrary = [line[:2] for line in scores("--starter", "none", "--mislabel", 1)]
    assert ["judge=ham", "class=spam"] in contrary and ["judge=spam", "class=spam"] not in contrary


def test_eval_takes_folders_and_what_a_person_said_beats_them(store, folder):
    flags = ("--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")
    output = run("eval", *flags).stdout.decode()
    assert "32 ham and 32 spam" in output and "Advice: keep the present thresholds" in output
    inbox = maildir(folder / "inbox")
    for name, raw in {"cur/read:2,S": HAM, "new/marked": SPAM, "new/unread": DOUBTFUL}.items():
        (inbox / name).write_bytes(raw)
    run("train", "--spam", "-", stdin=SPAM)
    said = run("eval", *flags, "--inbox", inbox)
    assert b"33 ham and 33 spam" in said.stdout and b"for 1 message, a person's" in said.stderr


def test_following_the_advice_gives_the_counts_that_it_promised(store):
    run("users", "--add", "ada"), run("thresholds", "--user", "ada", "--spam", 0.99999)
    flags = ("--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham", "--user", "ada")
    said = run("eval", *flags).stdout.decode()
    value, promised = re.search(r"--spam (\S+) .*--user=ada.* on that mail (.*)\.", said).groups()
    said = run("eval", *flags, "--spam-threshold", value).stdout.decode()
    assert re.search(rf"= {value} \(now\) +{promised}", said)


@pytest.mark.parametrize("settle_days", [0, 999])
def test_eval_learns_what_the_daemon_does(empty_store, folder, monkeypatch, settle_days):
    """Beside real deliveries, a person who moves what is misfiled, and the real watcher."""
    monkeypatch.setenv("SPAMFILTER_SETTLE_DAYS", str(settle_days))
    flags = ("--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham", "--results", folder / "results")
    run("eval", *flags)
    places = {"ham": maildir(folder / "Maildir"), "spam": maildir(folder / "Maildir/.Junk")}
    settings = config.load({"inbox": [str(places["ham"])], "spam": [str(places["spam"])]})
    with Filter() as spamfilter, Engine(settings) as engine, closing(Watcher(engine)) as watcher:
        engine.admin.create()
        for number, line in enumerate((folder / "results").read_text().splitlines()[:40]):
            path, label, called, _ = (word.rpartition("=")[2] for word in line.split())
            stamped = spamfilter.stamp(Path(path).read_bytes())
            assert (header(stamped, "X-Spam") == "Yes") == (called == "spam"), number
            (file := places[called] / f"new/{number}").write_bytes(stamped)
            watcher.catch_up(Maildirs(engine).current())
            file.rename(places[label] / f"cur/{number}:2,S")
            watcher.catch_up(Maildirs(engine).current())
        assert 0 < spamfilter.counts()["spam"] < 15
        assert (spamfilter.counts()["ham"] > 0) == (settle_days == 0)


def page(results, **settings):
    settings = Settings(config="own.toml", **settings)
    return report.render({"default": results}, effects(results, settings), settings, SITE, [])


def test_the_report_leaves_out_the_warm_up():
    draw = random.Random(0)
    results = [Result("", n % 5 == 0, "ham", draw.gauss(9 * (n % 5 == 0) - 4)) for n in range(1500)]
    warm_up = [Result("", n % 2 == 0, "unsure", 9 * (n % 2), is_warm_up=True) for n in range(20)]
    alone, warmed = page(results), page(warm_up + results)
    parts = (
        r"ROC curve.*?</svg>",
        r"<table>.*?Calibration",
        r"Scores from.*?</svg>",
        "1,200 ham and",
    )
    for part in parts:
        assert re.search(part, alone, re.S)[0] == re.search(part, warmed, re.S)[0]
    assert "Too few messages came after the warm-up" in page(warm_up)


@settings(max_examples=30)
@given(st.integers(), st.floats(-9, 6), st.sampled_from([0.8, 0.97, 0.999, 0.99999]))
def test_the_advice_repeats_a_row_of_the_table_and_never_loses_more(seed, usual, now):
    draw = random.Random(seed)
    scores = [draw.gauss(usual + 9 * (n % 5 == 0), 3) + 6 * (n < 9) for n in range(200)]
    text = page(
        [Result("", n % 5 == 0, "ham", x) for n, x in enumerate(scores)], spam_threshold=now
    )
    rows = re.findall(r"<td>([\d.]+) <small>(\w+)</small></td>\D+(\d+)\D+(\d+)", text)
    rows = {note: (value, int(lost), int(caught)) for value, note, lost, caught in rows}
    value, lost, caught = rows.get("suggested", rows["current"])
    assert lost <= rows["current"][1] and float(value) >= min(now, 0.97)
    said = f"--spam {value} .* catches {caught} of 40 spam, and loses {lost} of 160 good"
    assert re.search(said if "suggested" in rows else "keep the present", text)


def test_no_threshold_is_said_to_change_what_a_correction_decided():
    results = [Result("", True, "spam", 4, is_weighed=False), Result("", True, "spam", 4)]
    assert [x.caught for x in effects(results, Settings())] == [2, 2, 2, 1, 1, 1]
