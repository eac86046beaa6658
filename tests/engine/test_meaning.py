"""The `meaning` setting, with the real model. No other test downloads one."""

import sqlite3
import sys
from contextlib import closing

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from spamfilter import Filter
from spamfilter.engine import sentences
from tests.support.mail import DOUBTFUL, SAMPLES, SPAM, header, note
from tests.support.running import SPAMFILTER, judged, run

MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BOTH = ("--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")
REWORDED = note("Fortune smiles: a jackpot awaits its lucky owner. Remit a small fee.", "Jackpot")


def meaning_in(raw):
    with Filter() as spamfilter:
        evidence = spamfilter.explain(raw)
        assert sum(x for _, x in evidence) == pytest.approx(spamfilter.classify(raw).score)
    return dict(evidence).get("meaning: what it says, in any words", 0)


def test_vectors_are_stored_with_lessons_and_mail_is_scored_without_them(
    store, folder, monkeypatch
):
    without = judged(DOUBTFUL)
    monkeypatch.setenv("SPAMFILTER_MEANING", MODEL)
    assert judged(DOUBTFUL) == without and not (store / "meaning").exists()
    assert b"is not here" in run("doctor", status=78).stdout

    if b"cannot fetch" in (said := run("train", *BOTH).stderr):
        pytest.skip(f"the sentence model cannot be fetched: {said}")
    assert b"works" in run("doctor").stdout
    (own,) = (store / "meaning").glob("*-tokenizer.json")
    check_languages(own, is_multilingual=False)
    other = hf_hub_download(MULTILINGUAL, "tokenizer.json", cache_dir=folder)
    check_languages(other, is_multilingual=True)
    assert meaning_in(REWORDED) > 0.5
    assert (
        meaning_in(note("Приезжай в выходные, мы сварили варенье из яблок и груш", "Варенье")) == 0
    )
    before = judged(DOUBTFUL)
    run("train", "--ham", "-", stdin=REWORDED), run("forget", "-", stdin=REWORDED)
    assert judged(DOUBTFUL) == before != without

    (kept,) = (store / "meaning").glob("*-commit")
    with closing(sqlite3.connect(store / "ledger.sqlite")) as database, database:
        pin = "UPDATE spamfilter_notes SET value = ? WHERE value = ?"
        assert database.execute(pin, ("0" * 40, kept.read_text())).rowcount == 1
    assert f"{MODEL} at {'0' * 40}" in run("train", "--spam", "-", stdin=SPAM).stderr.decode()

    next((store / "meaning").glob("*.onnx")).write_bytes(b"garbage")
    assert header(run("check", stdin=SPAM).stdout, "X-Spam") == "Yes"
    assert b"fails" in run("doctor", status=78).stdout


def check_languages(path, *, is_multilingual):
    """A language is skipped only by a model that lacks it."""
    tokenizer = Tokenizer.from_file(str(path)).compile()
    for text in (
        "您好，我们公司可以代开各类发票，价格优惠，欢迎来电咨询。",
        "おめでとうございます。あなたは一億円に当選しました。今すぐ Web で手続きをしてください。",
        "สวัสดีครับ พรุ่งนี้เราจะไปตลาดกันตอนเช้า",
        "Herzlichen Glückwunsch, Sie haben gewonnen. Bitte überweisen Sie die Bearbeitungsgebühr.",
        "Συγχαρητήρια, κερδίσατε το μεγάλο βραβείο της κλήρωσης",
    ):
        assert sentences.knows_language(tokenizer, text) == is_multilingual, text
    assert sentences.knows_language(tokenizer, "Thanks, I will merge it today. Regards, 王小明")
    assert not sentences.knows_language(tokenizer, "12 34")


def test_without_the_setting_nothing_of_it_is_imported(store):
    command = (sys.executable, "-X", "importtime", SPAMFILTER)
    imported = run("train", "--spam", "-", stdin=SPAM, command=command).stderr
    assert b"numpy" in imported
    assert not [x for x in (b"onnx", b"tokenizers", b"huggingface", b"sentences") if x in imported]
