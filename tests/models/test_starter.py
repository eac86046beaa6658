"""The first day: the shipped starter, none, and one that a site builds."""

import os
import shutil

import numpy as np
import pytest

from spamfilter import Filter
from spamfilter.engine import domain_lists
from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS
from spamfilter.models import starter
from spamfilter.models.starter import files, fitting
from spamfilter.system import mapped
from tests.support.mail import HAM, SAMPLES, SPAM, evidence, examined, note, shop
from tests.support.running import judged, run
from training import written

LANGUAGES = written.messages(written.FILES["languages"], ())


def test_it_is_small_mapped_and_credited_and_holds_no_text():
    assert os.path.getsize(files.SHIPPED) + os.path.getsize(domain_lists.SHIPPED) < 3_000_000
    starter = files.read("")
    arrays = [*starter.table.arrays().values(), *starter.panel, domain_lists.shipped().entries]
    assert all(x.dtype.kind in "uf" and not (x.flags.owndata or x.flags.writeable) for x in arrays)
    with open(files.SHIPPED.replace("shipped.bin", "NOTICE"), encoding="utf-8") as notice:
        assert starter.notice == notice.read()


def test_the_reason_is_starter_until_lessons_of_both_kinds_decide(empty_store):
    with Filter() as spamfilter:
        for name in ("Spam", "Ham"):
            found = [spamfilter.classify(raw) for raw in (SPAM, HAM)]
            assert [(x.verdict, x.reason) for x in found] == [
                ("spam", "starter"),
                ("ham", "starter"),
            ]
            for path in sorted(SAMPLES.glob(f"{name}/cur/*"))[:10]:
                spamfilter.learn(path.read_bytes(), name.lower())
        assert spamfilter.classify(SPAM).reason == "model"


@pytest.mark.parametrize("flags", [("--starter", "none"), ("--model", "nb-set")])
def test_with_no_starter_it_waits_for_lessons(empty_store, flags):
    found = judged(SPAM, *flags)
    assert (found["verdict"], found["reason"], found["score"]) == ("unsure", "learning", 0)
    assert b"every verdict is Unsure until" in run("status", *flags).stdout
    run("train", "--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")
    assert [judged(raw, *flags)["verdict"] for raw in (SPAM, HAM)] == ["spam", "ham"]
    assert b"wording:" not in run("explain", *flags, stdin=SPAM).stdout


def test_a_language_is_not_spam(empty_store):
    with Filter() as spamfilter:
        assert len(LANGUAGES) == 32
        assert "spam" not in {spamfilter.classify(raw).verdict for raw in LANGUAGES}
    table = files.in_use("").table
    says = [starter.opinion(table, examined(raw).features.keys).say for raw in (*LANGUAGES, HAM)]
    assert np.mean(says[:-1]) < 0.1 and says[-1] == 1


@pytest.mark.parametrize(
    ("spam", "ham"), [(32, 0), (0, 32), (32, 1), (1, 32), (32, 5), (5, 32)], ids=str
)
def test_lopsided_lessons_do_no_harm(empty_store, spam, ham):
    unseen = [path.read_bytes() for path in sorted(SAMPLES.glob("untaught/ham*"))] + LANGUAGES
    with Filter() as spamfilter:
        for name, count in (("Spam", spam), ("Ham", ham)):
            for path in sorted(SAMPLES.glob(f"{name}/cur/*"))[:count]:
                spamfilter.learn(path.read_bytes(), name.lower())
        assert spamfilter.classify(SPAM).verdict == "spam"
        assert "spam" not in {spamfilter.classify(raw).verdict for raw in unseen}


def test_a_site_builds_a_starter_and_another_uses_it(store, folder):
    pitch = "Our new garden hose and lawn sprinkler will water the whole yard {}."
    with Filter() as spamfilter:
        for number in range(8):
            spamfilter.learn(shop(pitch.format(number), f"Hose <a@hose{number}.com>"), "spam")
    run("starter", folder / "ours")
    assert b"name a new file" in run("starter", folder / "ours", status=64).stderr
    later, elsewhere = shop(pitch.format(""), "Hose <a@hose.com>"), ("--data-dir", folder / "new")
    found = judged(later, *elsewhere, "--starter", folder / "ours")
    assert found["reason"] == "starter" and found["score"] > judged(later, *elsewhere)["score"] + 1
    assert files.read(str(folder / "ours")).notice == files.read("").notice


def test_a_starter_that_is_in_use_can_be_overwritten(empty_store, folder, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_STARTER", str(shutil.copy(files.SHIPPED, folder / "ours")))
    with Filter() as spamfilter:
        (folder / "ours").write_bytes(bytes(os.path.getsize(files.SHIPPED)))
        assert spamfilter.classify(SPAM).score == judged(SPAM, "--starter", files.SHIPPED)["score"]


def test_a_sites_starter_of_format_1_keeps_its_table(empty_store, folder):
    """Its panel and weights were of another kind, so the shipped panel stands in."""
    table = files.in_use("").table.arrays()
    for name, factor in ("same", 1), ("milder", np.array([0.5, 1], np.float32)):
        arrays = {**table, "cells": table["cells"] * factor, "weights": np.zeros((3, 10))}
        mapped.write(str(folder / name), b"spamfilter start", {"format": 1, "notice": ""}, arrays)
    same, milder = (judged(SPAM, "--starter", folder / x)["score"] for x in ("same", "milder"))
    assert same == pytest.approx(judged(SPAM)["score"], rel=0.1) and milder < same


def test_a_starter_needs_several_senders(empty_store, folder):
    assert b"at least 3 senders" in run("starter", folder / "ours", status=64).stderr
    assert b"there is no folder" in run("starter", folder / "no/ours", status=64).stderr


@pytest.mark.parametrize(("senders", "is_kept"), [(2, False), (3, True)])
def test_a_word_is_kept_only_if_three_senders_used_it(senders, is_kept):
    def example(text, is_spam, sender):
        return fitting.Example(examined(note(text)).features.keys, is_spam, f"{sender}@example.org")

    examples = [example("The pears are ripe, Quillfeather", False, n % senders) for n in range(9)]
    examples += [example("The pears are cheap", True, n) for n in range(9)]
    (key,) = [
        key
        for key, name in evidence(note("Quillfeather")).items()
        if name == (Group.OPENING, b"quillfeather")
    ]
    assert (key >> GROUP_BITS in fitting.fit(examples).arrays()["keys"]) == is_kept


def test_a_change_of_starter_rebuilds_the_model(store, folder):
    starter, before = files.read(""), judged(SPAM)["score"]
    table = starter.table.arrays()
    blank = type(starter.table)(table["keys"], np.zeros_like(table["cells"]))
    files.write(str(folder / "blank"), starter._replace(table=blank))
    assert judged(SPAM, "--starter", folder / "blank")["score"] != pytest.approx(before)
    assert judged(SPAM)["score"] == pytest.approx(before)


@pytest.mark.parametrize("fault", ["missing", "empty", "cut short", "a bit flipped", "a folder"])
def test_a_starter_that_cannot_be_read_is_named_with_the_remedy(empty_store, folder, fault):
    path = shutil.copy(files.SHIPPED, folder / "ours")
    whole = path.read_bytes()
    path.unlink()
    flipped = whole[:-999] + bytes([whole[-999] ^ 1]) + whole[-998:]
    contents = {"empty": b"", "cut short": whole[:-99], "a bit flipped": flipped}
    if fault in contents:
        path.write_bytes(contents[fault])
    elif fault == "a folder":
        path.mkdir()
    said = run("status", "--starter", path, status=78).stderr.decode()
    assert str(path) in said and "check the `starter` setting" in said
