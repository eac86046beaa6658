"""A correction holds, and trust that anyone can borrow buys little."""

import pytest

from spamfilter import Filter
from tests.support.mail import HAM, SPAM, shop
from tests.support.running import run

PITCH = SPAM.partition(b"\n\n")[2].decode()


@pytest.fixture(params=["empty_store", "store"])
def spamfilter(request, monkeypatch):
    request.getfixturevalue(request.param)
    monkeypatch.setenv("SPAMFILTER_TRUSTED_AUTHSERV", "mx.example.net")
    with Filter() as opened:
        yield opened


@pytest.mark.parametrize(("raw", "label", "wrong"), [(SPAM, "ham", "spam"), (HAM, "spam", "ham")])
def test_one_correction_holds_for_a_near_copy_until_it_is_overruled(spamfilter, raw, label, wrong):
    copy = raw.replace(b"Subject: ", b"Subject: Fwd: ") + b"Ref 5512\n"
    spamfilter.learn(raw, label)
    assert {spamfilter.classify(each).verdict for each in (raw, copy)} == {label}
    spamfilter.learn(raw, wrong)
    assert spamfilter.classify(copy).verdict == wrong


def test_a_rescue_does_not_vouch_for_another_senders_copy(spamfilter):
    spamfilter.learn(shop(PITCH), "ham")
    assert spamfilter.classify(shop(PITCH + " Ref 5512")).verdict == "ham"
    assert spamfilter.classify(shop(PITCH, "PayPal <service@paypa1-help.icu>")).verdict != "ham"


def test_a_rescue_does_not_vouch_for_a_forgery_unless_the_sender_fails_too(spamfilter):
    failing = shop(PITCH, headers="Authentication-Results: mx.example.net; dmarc=fail\n")
    spamfilter.learn(shop(PITCH), "ham")
    assert spamfilter.classify(failing).verdict != "ham"
    spamfilter.learn(failing.replace(b"News", b"More news"), "ham")
    assert spamfilter.classify(failing).verdict == "ham"


def test_a_lesson_that_is_only_repeated_does_not_overrule_a_later_one(spamfilter):
    """As when a whole archive is trained every night."""
    copy = HAM + b"Ref 5512\n"
    for raw, label in (HAM, "ham"), (copy, "spam"), (HAM, "ham"):
        spamfilter.learn(raw, label)
    run("rebuild")
    assert spamfilter.classify(copy).verdict == "spam"


def test_junking_a_phish_does_not_condemn_the_mail_that_it_copied(spamfilter):
    notice = (
        "Hello Sam, your statement for March is ready. You can read it in your account, along with "
        "the payments that we have received since the last one. There is nothing that you need do."
    )
    spamfilter.learn(shop(notice, "PayPal <service@paypa1-help.icu>"), "spam")
    assert spamfilter.classify(shop(notice, "PayPal <a@paypal-safe.top>")).verdict == "spam"
    assert spamfilter.classify(shop(notice)).verdict != "spam"


def test_credit_is_small_until_checked_and_a_debit_once_denied(spamfilter):
    def score(result, headers=""):
        headers += f"Authentication-Results: {result}\n"
        found = dict(spamfilter.explain(shop(PITCH, headers=headers)))
        credit = sum(x for name, x in found.items() if name.startswith(("claim", "sender")))
        return credit

    credit = score("mx.other.example; dmarc=pass")
    assert -5 < credit < -0.5
    assert score("mx.example.net; dmarc=pass") == pytest.approx(2 * credit)
    assert score("mx.example.net; dmarc=fail") == pytest.approx(-credit)
    assert score("mx.example.net; dmarc=fail", "List-Id: <a.example.org>\n") == pytest.approx(0)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"From: ", b"From: PayPal <service@paypal.com>\nX-Was: "),
        (b"From: ", b"DKIM-Signature: v=1; d=paypal.com\nFrom: "),
        (b"\n\n", b"\n\nhttps://www.paypal.com/help https://www.amazon.com/help\n"),
    ],
)
def test_spam_that_borrows_trust_is_still_spam(spamfilter, old, new):
    assert spamfilter.classify(SPAM.replace(old, new, 1)).verdict == "spam"
