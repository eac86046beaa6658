"""Bounces, receipts and answers from other addresses, known by the Message-ID that they name."""

from email.utils import formatdate

import pytest

from tests.support.mail import DOUBTFUL, HAM, SPAM, letter, multipart, page, part, sent_by
from tests.support.running import run

LEE, DAEMON = "lee@orchard.example", "From: MAILER-DAEMON@mx.orchard.example\n"
ANSWER = "In-Reply-To: <1@example.net>\n"
SORRY = part(b"Your message could not be delivered.")
RETURNED = b"From: sam@example.net\nMessage-Id:\n <1@example.net>\nSubject: Hi\n"
MDN = b"Final-Recipient: rfc822;lee@orchard.example\nOriginal-Message-ID: <1@example.net>\n"


def report(*parts):
    return multipart(SORRY, *parts, kind=b"report")


BOUNCES = {
    "headers returned": b"From: a@b.example\n" + report(part(RETURNED, "text/rfc822-headers")),
    "message returned": DAEMON.encode() + multipart(SORRY, part(RETURNED, "message/rfc822")),
    "international": report(part(RETURNED, "message/global-headers", "quoted-printable")),
    "qmail": DAEMON.encode() + b"\n--- Below this line is a copy of the message.\n\n" + RETURNED,
    "Exim": b"To: sam@example.net\nX-Failed-Recipients: lee@orchard.example\n\n" + RETURNED,
    "Exchange": b"From: <postmaster@b.example>\n" + page("Message-ID: &lt;1@example.net&gt;"),
    "no sender": b"Return-Path: <>\nFrom: noreply@b.example\n\n> " + RETURNED.replace(b"\n ", b" "),
    "receipt": f"From: {LEE}\n".encode() + report(part(MDN, "message/disposition-notification")),
    "auto-reply": sent_by("desk@b.example", headers=f"{ANSWER}Auto-Submitted: auto-replied\n"),
}


def send(raw):
    run("train", "--sent", "-", stdin=raw)


def test_the_bounce_of_ones_own_message_is_good_however_much_backscatter_was_junked(spamfilter):
    send(letter(LEE))
    failed = b"Authentication-Results: mx.example.net; dmarc=fail\n"
    for name, raw in BOUNCES.items():
        for number in range(3):
            spamfilter.learn(raw.replace(b"1@example", b"x%d@example" % number) + b"\n", "spam")
        verdict = spamfilter.classify(failed + raw)
        assert (verdict.verdict, verdict.reason) == ("ham", "bounce"), name
        assert spamfilter.classify(raw, user="kim").reason == "bounce"  # the site's note serves all
        others = raw.replace(b"1@example", b"2@example")
        assert spamfilter.classify(others).reason != "bounce", name


def test_a_bounce_is_known_only_to_the_user_who_sent_the_message(spamfilter):
    forward = letter(LEE).partition(b"\n\n")[0] + b"\n" + multipart(part(HAM, "message/rfc822"))
    run("train", "--user", "sam", "--sent", "-", stdin=forward)
    reasons = [spamfilter.classify(BOUNCES["qmail"], user=x).reason for x in ("sam", "kim", None)]
    assert reasons == ["bounce", "model", "model"]


@pytest.mark.parametrize("field", ["Auto-Submitted: auto-replied", "Resent-From: sam@example.net"])
def test_what_the_user_did_not_write_earns_no_bounce_any_credit(spamfilter, field):
    send(letter(LEE, f"{field}\n"))
    assert spamfilter.classify(BOUNCES["qmail"]).reason == "model"


def test_a_recipient_who_was_junked_cannot_pose_as_an_auto_reply(spamfilter):
    send(letter(LEE, f"Date: {formatdate(1e9)}\n"))
    headers = f"{ANSWER}Auto-Submitted: auto-replied\n"
    assert spamfilter.reason(LEE, headers=headers) == "bounce"
    spamfilter.learn(sent_by(LEE, DOUBTFUL), "spam")
    assert spamfilter.reason(LEE, headers=headers) == "model"


def test_junking_mail_that_names_a_message_id_ends_its_credit_for_everyone(spamfilter):
    send(letter(LEE))
    headers = f"{ANSWER}Auto-Submitted: auto-replied\n"
    assert spamfilter.reason("a@pest.example", headers=f"{headers}List-Id: <a.b>\n") == "model"
    spamfilter.learn(sent_by("a@pest.example", DOUBTFUL, headers=headers), "spam")
    send(letter(LEE, f"Date: {formatdate(1e9)}\n"))
    for fields in (headers, ANSWER):
        assert spamfilter.reason("b@pests.example", headers=fields) == "model"


def test_an_answer_from_another_address_gets_an_allowance(spamfilter):
    agent = sent_by("agent@desk.example", headers=ANSWER)
    before = spamfilter.classify(agent).score
    send(letter(LEE))
    verdict = spamfilter.classify(agent)
    assert verdict.reason == "answer" and verdict.score == pytest.approx(before - 6)
    assert spamfilter.reason("agent@desk.example", headers=ANSWER, check="fail") == "model"
    assert spamfilter.reason("lee@0rchard.example", headers=ANSWER) == "model"
    assert spamfilter.reason("a@b.example", headers=f"{ANSWER}Precedence: bulk\n") == "answer"
    spamfilter.learn(sent_by("agent@desk.example", DOUBTFUL), "spam")
    assert spamfilter.classify(agent).reason == "model"


def test_an_old_message_id_earns_no_allowance_though_the_sender_backdates_the_answer(spamfilter):
    send(letter(LEE, f"Date: {formatdate(1e9)}\n"))

    def reason(days, **envelope):
        hop = f"Received: by mx.example.net; {formatdate(1e9 + days * 86_400)}\n"
        raw = sent_by("agent@desk.example", headers=hop + ANSWER)
        return spamfilter.classify(raw, **envelope).reason

    assert [reason(29), reason(31)] == ["answer", "model"]
    assert reason(29, recipient="sam@example.net") == "model"


@pytest.mark.parametrize(
    ("to", "own_fields", "learned"),
    [
        ("dev@orchard.example", "", "List-Post: <mailto:Dev@orchard.example>\n"),
        ("dev@orchard.example", "", "List-Id: <dev.orchard.example>\n"),
        ("dev@orchard.example", "Mail-Followup-To: dev@orchard.example\n", ""),
        ("dev@lists.orchard.example", "", ""),
    ],
)
def test_the_message_id_of_a_post_to_a_list_earns_nothing(spamfilter, to, own_fields, learned):
    send(letter(f"{LEE}, {to}", own_fields))
    if learned:
        spamfilter.learn(sent_by("a@b.example", SPAM, headers=learned, to=to), "spam")
        assert spamfilter.reason("agent@desk.example", DOUBTFUL, headers=ANSWER) == "answer"
        spamfilter.learn(sent_by("a@b.example", HAM, headers=learned, to=to), "ham")
    assert spamfilter.reason("agent@desk.example", DOUBTFUL, headers=ANSWER) == "model"
    assert spamfilter.classify(BOUNCES["qmail"]).reason == "model"
    assert spamfilter.reason(LEE, headers=ANSWER) == "reply"
