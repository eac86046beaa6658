import sqlite3
from contextlib import closing

import pytest

from spamfilter import Filter
from spamfilter.features.groups import Group
from spamfilter.features.record import unpack
from tests.support.mail import HAM, SPAM, note, page
from tests.support.running import judged, run


def as_stored_before(group, store, *labels):
    with closing(sqlite3.connect(store / "ledger.sqlite")) as database, database:
        select = "SELECT position, label, features FROM spamfilter_lessons"
        for position, label, data in database.execute(select).fetchall():
            features = unpack(data)
            older = features._replace(keys=features.keys[features.keys % 32 < group])
            update = "UPDATE spamfilter_lessons SET recipe = 1, features = ? WHERE position = ?"
            if label in labels:
                database.execute(update, (older.pack(), position))


def test_form_alone_makes_no_spam(empty_store):
    def shaped(text, sender=b"x@y.example"):
        return b"From: %s\nSubject: \n" % sender + page(f"<table><td><img src=a>{text}</table>")

    with Filter() as spamfilter:
        for number in range(40):
            spamfilter.learn(note(f"the patch {number} mends the driver"), "ham")
            spamfilter.learn(shaped(f"cheap pills {number} for you"), "spam")
        assert spamfilter.classify(shaped("cheap pills for you")).verdict == "spam"
        assert (
            spamfilter.classify(shaped("Quittung über zwölf Euro", b"kasse@laden.de")).verdict
            != "spam"
        )


def test_a_group_that_only_the_spam_has_is_no_sign_of_spam(store):
    """As when old ham stays as it was stored, and new spam is taught after an upgrade."""
    before = judged(HAM)["score"]
    as_stored_before(Group.LINKS, store, "ham")
    run("rebuild")
    with Filter() as spamfilter:
        assert not [name for name, _ in spamfilter.explain(HAM) if name.startswith("links")]
        assert spamfilter.classify(HAM).score == pytest.approx(before, rel=0.1)
        assert spamfilter.classify(SPAM).verdict == "spam"


def test_lessons_that_noted_no_conduct_do_not_raise_the_baseline(empty_store):
    """Conduct is what tells this spam from the ham, and an older release did not store it."""

    def baseline():
        run("rebuild")
        with Filter() as spamfilter:
            return next(x for name, x in spamfilter.explain(HAM) if name.startswith("baseline"))

    head = b"Received: from a.example (a.example [192.0.2.7]) by mx.example.net; today\n"
    with Filter() as spamfilter:
        for number in range(60):
            to = "To: sam@example.net\n" if number % 2 else "To: all:;\nX-Priority: 1\n"
            raw = head + note(f"Zurvo {number} klemti", headers=to)
            spamfilter.learn(raw, "ham" if number % 2 else "spam")
    before = baseline()
    as_stored_before(Group.CONDUCT, empty_store, "spam", "ham")
    assert baseline() == pytest.approx(before, abs=0.3)


def test_good_mail_that_an_older_release_stored_vouches_for_no_phish(store):
    phish = HAM.replace(b"From: ", b"X-Priority: 1\nFrom: PayPal <x7k2q@qwrtzkp.icu>\nX-Was: ")
    for raw in HAM, SPAM:
        run("train", "--ham", "-", stdin=raw)
    as_stored_before(Group.CONDUCT, store, "spam", "ham")
    run("rebuild")
    assert judged(phish)["reason"] == "model"
    assert judged(SPAM)["verdict"] == "unsure"
