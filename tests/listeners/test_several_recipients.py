"""One stamp for several people, as SMTP and the milter give it."""

import json
import smtplib

import pytest

from tests.support.mail import GTUBE, HAM, SPAM, crlf, header, note, sent_by
from tests.support.running import run
from tests.support.web import wait_for_rows

ADA, BOB, SENDER = "ada@example.org", "bob@example.org", "friend@example.com"


@pytest.fixture
def send(store, serve, sink):
    def start(*flags):
        daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--history", *flags)

        def send(raw, to=(ADA, BOB)):
            daemon.send(crlf(sent_by(SENDER, raw, to=ADA)), to)
            return [header(sink.messages[-1], name) for name in ("X-Spam", "X-Spam-Reason")]

        return send

    return start


def rule(user, action):
    run("senders", "--user", user, f"--{action}", SENDER)


def test_a_rule_that_all_share_applies_and_anyones_allow_keeps_mail_out_of_junk(send, sink):
    send = send()
    rule(ADA, "block")
    assert [send(HAM), send(SPAM)[:1]] == [["No", "model"], ["Yes"]]
    rule(BOB, "block")
    assert send(HAM) == ["Yes", "blocked"]
    rule(BOB, "allow")
    assert send(SPAM) == ["No", "allowed"] and b"bob" not in sink.messages[-1].lower()
    wait_for_rows(8)
    for user, reason in ((ADA, "shared"), (BOB, "allowed")):
        row = json.loads(run("log", "--json", "--why", "--limit", 1, "--user", user).stdout)
        assert (row["verdict"], row["reason"], row["recipient"]) == ("ham", reason, user)


def test_an_exempt_recipient_exempts_no_other(send):
    send = send("--exempt-recipients", BOB)
    assert [send(SPAM), send(SPAM, [BOB])] == [["Yes", "model"], ["No", "exempt"]]


@pytest.mark.parametrize("threshold", [0.9999, 0.999999999])
def test_gtube_and_blocked_senders_are_refused_at_any_threshold(send, threshold):
    send = send("--reject-threshold", threshold)
    rule(ADA, "block")
    for raw, to in ((note(GTUBE), [ADA, BOB]), (HAM, [ADA])):
        with pytest.raises(smtplib.SMTPDataError, match="550"):
            send(raw, to)
    assert send(HAM) == ["No", "model"]
