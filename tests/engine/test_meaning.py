"""The `meaning` setting, with the real model."""

import sys

import pytest

from spamfilter import Filter
from tests.support.mail import DOUBTFUL, SAMPLES, SPAM, header, note
from tests.support.running import SPAMFILTER, judged, run

MODEL = "Xenova/all-MiniLM-L6-v2"
BOTH = ("--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")
REWORDED = note("Fortune smiles: a jackpot awaits its lucky owner. Remit a small fee.", "Jackpot")


def meaning_in(raw):
    with Filter() as spamfilter:
        evidence = spamfilter.explain(raw)
        assert sum(x for _, x in evidence) == pytest.approx(spamfilter.classify(raw).score)
    return dict(evidence).get("meaning: what it says, in any words", 0)


def test_vectors_are_stored_with_lessons_and_mail_is_scored_without_them(store, monkeypatch):
    without = judged(DOUBTFUL)
    monkeypatch.setenv("SPAMFILTER_MEANING", MODEL)
    assert judged(DOUBTFUL) == without and not (store / "meaning").exists()
    assert b"is not here" in run("doctor", status=78).stdout

    if b"cannot fetch" in (said := run("train", *BOTH).stderr):
        pytest.skip(f"the sentence model cannot be fetched: {said}")
    assert b"works" in run("doctor").stdout
    assert meaning_in(REWORDED) > 0.5
    assert (
        meaning_in(note("Приезжай в выходные, мы сварили варенье из яблок и груш", "Варенье")) == 0
    )
    before = judged(DOUBTFUL)
    run("train", "--ham", "-", stdin=REWORDED), run("forget", "-", stdin=REWORDED)
    assert judged(DOUBTFUL) == before != without

    next((store / "meaning").glob("*.onnx")).write_bytes(b"garbage")
    assert header(run("check", stdin=SPAM).stdout, "X-Spam") == "Yes"
    assert b"fails" in run("doctor", status=78).stdout


def test_without_the_setting_nothing_of_it_is_imported(store):
    command = (sys.executable, "-X", "importtime", SPAMFILTER)
    imported = run("train", "--spam", "-", stdin=SPAM, command=command).stderr
    assert b"numpy" in imported
    assert not [x for x in (b"onnx", b"tokenizers", b"huggingface", b"sentences") if x in imported]
