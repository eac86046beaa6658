import random
import re

import pytest
from sklearn.metrics import roc_auc_score

from spamfilter.config.settings import Settings
from spamfilter.evaluation.measures import Result, suggest, summarise
from spamfilter.web import report
from tests.support.mail import SAMPLES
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


def test_eval_takes_folders(empty_store):
    output = run("eval", "--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham").stdout.decode()
    assert "32 ham and 32 spam" in output and "too few messages to say" in output
    assert "spam_threshold" not in output


def test_the_report_leaves_out_the_warm_up_and_suggests_only_from_enough_mail():
    def page(results):
        return report.render({"default": results}, Settings(config="/etc/own.toml"), [])

    draw = random.Random(0)
    results = [Result("", n % 5 == 0, "ham", draw.gauss(9 * (n % 5 == 0) - 4)) for n in range(1500)]
    warm_up = [Result("", n % 2 == 0, "unsure", 9 * (n % 2), is_warm_up=True) for n in range(20)]
    alone, warmed = page(results), page(warm_up + results)
    for part in (r"ROC curve.*?</svg>", r"<table>.*?</table>", r"Scores from.*?</svg>"):
        assert re.search(part, alone, re.S)[0] == re.search(part, warmed, re.S)[0]
    assert re.search(r"/etc/own.toml</code>:</p>\s*<pre>spam_threshold = 0\.", alone)
    assert "there are 936 and 234" in page(results[:1300]) and not suggest(results[:1300])
    assert "Too few messages came after the warm-up" in page(warm_up)
