"""Trust goes to whoever wrote, and only what people did gives it or takes it."""

import pytest

from tests.support.mail import DOUBTFUL, HAM, SPAM, letter, maildir, note, sent_by
from tests.support.running import counts, run

ANSWER = "In-Reply-To: <1@example.net>\n"


@pytest.mark.parametrize(
    ("written_to", "sender", "reason"),
    [
        ("relay+kim@alias.example", "relay+kim@alias.example", "correspondent"),
        ("relay+kim@alias.example", "relay+pest@alias.example", "model"),
        ("kim+shop@example.org", "kim@example.org", "correspondent"),
        ("kim@example.org", "kim+lists@example.org", "correspondent"),
    ],
)
def test_one_detail_of_an_address_vouches_for_no_other(spamfilter, written_to, sender, reason):
    run("train", "--sent", "-", stdin=letter(written_to))
    assert spamfilter.reason(sender) == reason
    assert (spamfilter.reason(sender, headers=ANSWER) == "reply") == (reason != "model")


def test_junking_a_stranger_at_an_alias_service_costs_a_friend_there_nothing(spamfilter):
    run("train", "--sent", "-", stdin=letter("relay+kim@alias.example"))
    spamfilter.learn(sent_by("relay+pest@alias.example"), "spam")
    assert spamfilter.reason("relay+kim@alias.example", HAM) == "correspondent"


def through_a_service(name, text):
    raw = note(f"{text}\n\nOpen the document at the link, and keep this message to yourself.")
    headers = f"Reply-To: {name.lower()}@{name.lower()}.example\n"
    return sent_by(f"{name} via Signing <notify@sign.example>", raw, "pass", headers)


def test_a_service_is_trusted_only_for_the_writers_who_are_known(spamfilter):
    for name, text in (("Kim", "The lease."), ("Lee", "The trip."), ("Kim", "The inventory.")):
        spamfilter.learn(through_a_service(name, text), "ham")
    scam, friend = through_a_service("Desk", "Call us."), through_a_service("Kim", "The deposit.")
    assert [spamfilter.classify(x).reason for x in (scam, friend)] == ["model", "known"]
    assert not [name for name, _ in spamfilter.explain(scam) if "confirms" in name]
    spamfilter.learn(scam, "spam")
    assert spamfilter.classify(through_a_service("Team", "The invoice.")).verdict == "unsure"
    found = spamfilter.classify(friend)
    assert (found.verdict, found.reason) == ("ham", "known")


def test_another_filters_mistake_costs_a_friend_nothing(spamfilter, folder):
    run("train", "--sent", "-", stdin=letter("ada@orchard.example"))
    mistake = b"X-Spam-Flag: YES\n" + sent_by("ada@orchard.example", DOUBTFUL)
    (maildir(folder / "Junk") / "new/a").write_bytes(mistake)
    run("watch", "--once", "--spam", folder / "Junk", "--settle-days", 0)
    assert counts()["spam"] == 33
    assert spamfilter.reason("ada@orchard.example", headers=ANSWER) == "reply"
    assert spamfilter.reason("ada@orchard.example") == "correspondent"


def test_mail_that_was_only_left_in_the_inbox_makes_no_record(spamfilter, folder):
    for number in range(3):
        raw = sent_by("ada@orchard.example", HAM + b"%d\n" % number, "pass")
        (maildir(folder / "inbox") / f"cur/{number}:2,S").write_bytes(raw)
    run("watch", "--once", "--inbox", folder / "inbox", "--settle-days", 0)
    assert counts()["ham"] == 35
    reasons = [spamfilter.reason("ada@orchard.example", SPAM, x) for x in ("pass", "fail")]
    assert reasons == ["model", "model"]
