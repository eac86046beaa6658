"""Rules, replies, correspondents, forgeries and exemptions."""

import json
import sqlite3
from contextlib import closing

import pytest

from spamfilter import Filter
from tests.support.mail import (
    DOUBTFUL,
    GTUBE,
    HAM,
    SPAM,
    crlf,
    header,
    letter,
    maildir,
    multipart,
    note,
    part,
    sent_by,
)
from tests.support.running import counts, eventually, judged, run


@pytest.mark.parametrize(
    ("sender", "reason"),
    [
        ("Ada <ADA+shop@Example.ORG>", "allowed"),
        ("kim@example.org", "blocked"),
        ("zoe@xn--bcher-kva.example", "allowed"),
        ('"ada@example.org" <kim@pest.example>', "model"),
        ("=?utf-8?q?=3Cada=40example.org=3E?= <kim@pest.example>", "model"),
        ("ada@example.org.pest.example", "model"),
        ("kim@notexample.org", "model"),
        ("zoe@xn--bcher-kva.example, kim@pest.example", "model"),
        ("ada@example.org, kim@pest.example", "blocked"),
        ("ada@example.org, kim@example.org", "blocked"),
    ],
)
def test_a_rule_matches_the_parsed_address_and_the_most_specific_wins(spamfilter, sender, reason):
    spamfilter.block("@example.org"), spamfilter.allow("ada@example.org")
    spamfilter.allow("@Bücher.example")
    assert spamfilter.reason(sender) == reason


def test_a_users_rule_beats_the_sites_and_goes_with_the_user(spamfilter, folder):
    run("senders", "--allow", "ada@example.org")
    run("senders", "--user", "Kim", "--block", "@example.org")
    assert [spamfilter.reason("ada@example.org", user=x) for x in ("kim", "sam")] == [
        "blocked",
        "allowed",
    ]
    run("backup", folder / "backup")
    run("users", "--erase", "kim")
    assert spamfilter.rules(user="kim") == {}
    run("restore", "--force", folder / "backup")
    assert run("senders", "--user", "kim").stdout == b"block  @example.org\n"
    assert spamfilter.remove_rule("ADA@example.org") and not spamfilter.rules()


def test_rules_reach_other_hosts(postgresql, empty_store, folder, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_LEDGER", postgresql.url)
    run("senders", "--block", "@example.org")
    assert judged(note(), "--data-dir", folder / "other")["reason"] == "blocked"


def test_rules_work_before_anything_is_learned_and_every_header_agrees(empty_store):
    run("senders", "--block", "@example.org", "--allow", "kim@example.org")
    blocked, allowed = (run("check", stdin=x).stdout for x in (note(), sent_by("kim@example.org")))
    assert [header(blocked, x) for x in ("X-Spam", "X-Spam-Reason")] == ["Yes", "blocked"]
    assert len(header(blocked, "X-Spam-Level")) >= 5 > len(header(allowed, "X-Spam-Level"))
    assert header(allowed, "X-Spam-Status").startswith("No, score=-")
    found = json.loads(run("explain", "--json", stdin=note()).stdout)
    assert found["features"][0]["feature"] == "sender: a rule blocks the sender"
    assert sum(each["weight"] for each in found["features"]) == pytest.approx(found["score"])
    found = json.loads(run("explain", "--json", "--starter", "none", stdin=note()).stdout)
    assert found["features"][0] == {
        "feature": "sender: a rule blocks the sender",
        "weight": found["score"],
    }


def test_a_rules_verdict_teaches_nothing_even_with_no_stamp(empty_store, folder):
    run("senders", "--block", "@example.org")
    (maildir(folder / "Junk") / "new/a").write_bytes(note())
    folders = ("--spam", folder / "Junk", "--inbox", maildir(folder / "inbox"))
    assert b"Learned 0" in run("watch", "--once", *folders, "--settle-days", 0).stdout


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "rules", "skipped"),
    [
        (
            "score X 1\nwhitelist_from a@x.example *@y.example # us\nblocklist_from b@x.example\n"
            "welcomelist_from *@*.z.example\nwhitelist_auth c@x.example\n",
            dict.fromkeys(["a@x.example", "@y.example", "@.z.example"], "allow")
            | {"b@x.example": "block"},
            1,
        ),
        (
            "# mine\nZoë Doe <a@x.example>, b@x.example\n\ny.example\nlist:Us <us.example>",
            dict.fromkeys(["a@x.example", "b@x.example", "@y.example", "list:us.example"], "allow"),
            0,
        ),
        (
            "BEGIN:VCARD\nVERSION:3.0\nFN:Zoë\nitem1.EMAIL;TYPE=HOME:a@x.\n example\nEND:VCARD\n"
            "BEGIN:VCARD\nVERSION:2.1\nEMAIL;INTERNET:b@x.example\nEND:VCARD\n"
            'BEGIN:VCARD\nemail;LABEL="at: work":c@x.example\nNOTE:EMAIL:no@x.example\n'
            "EMAIL;ENCODING=QUOTED-PRINTABLE:d=40x.=\nexample\nX-EMAIL:no@x.example\nEND:VCARD\n"
            "BEGIN:VCARD\nNOTE;QUOTED-PRINTABLE:her boss=0D=0A=\nEmail: no@x.example\n"
            "AGENT:\nBEGIN:VCARD\nEMAIL:no@x.example\nEND:VCARD\n"
            "KEY;ENCODING=b:YQ==\nEMAIL:e@x.example\\n\nEND:VCARD\n",
            dict.fromkeys([f"{name}@x.example" for name in "abcde"], "allow"),
            0,
        ),
    ],
    ids=["spamassassin", "plain", "vcards"],
)
def test_other_programs_lists_are_imported(empty_store, folder, text, rules, skipped, codec):
    (folder / "list").write_bytes(text.replace("\n", "\r\n").encode(codec))
    assert run("senders", "--import", folder / "list").stderr.count(b"skipped") == skipped
    with Filter() as spamfilter:
        assert spamfilter.rules() == rules


def test_vcards_that_are_cut_short_make_no_rule(empty_store, folder):
    (folder / "list").write_text(
        "BEGIN:VCARD\nEMAIL:a@x.example\nEND:VCARD\nBEGIN:VCARD\nEMAIL:b@x.co"
    )
    assert b"cut short" in run("senders", "--import", folder / "list", status=66).stderr
    with Filter() as spamfilter:
        assert spamfilter.rules() == {}


def test_an_allowed_sender_must_not_fail_and_must_pass_to_claim_the_recipients_domain(spamfilter):
    spamfilter.allow("@example.org"), spamfilter.allow("@example.net")
    for sender, how, reason in [
        ("ada@example.org", {}, "allowed"),
        ("ada@example.org", {"check": "fail"}, "model"),
        ("ada@example.org", {"check": "fail", "server": "stranger.example"}, "allowed"),
        ("kim@example.net", {}, "model"),
        ("kim@example.net", {"check": "pass", "server": "stranger.example"}, "model"),
        ("kim@example.net", {"check": "pass"}, "allowed"),
    ]:
        assert spamfilter.reason(sender, **how) == reason, (sender, how)


def test_a_sender_with_a_record_is_trusted_and_a_forgery_of_them_is_spam(spamfilter):
    for number in range(3):
        spamfilter.learn(sent_by("ada@gmail.com", note(f"note {number}"), "pass"), "ham")
    forged = spamfilter.classify(sent_by("ada@gmail.com", HAM, "fail"))
    assert (forged.verdict, forged.reason) == ("spam", "forged") and forged.points >= 5
    for relayed in ("List-Id: <a.example>\n", "Return-Path: <SRS0=a=b@forwarder.example>\n"):
        assert spamfilter.reason("ada@gmail.com", HAM, "fail", relayed) == "model"
    assert spamfilter.reason("ada@gmail.com", SPAM, "pass") == "known"
    assert spamfilter.reason("kim@gmail.com", SPAM, "pass") == "model"
    spamfilter.learn(sent_by("ada@gmail.com", DOUBTFUL, "pass"), "spam")
    assert spamfilter.reason("ada@gmail.com", SPAM, "pass") == "model"


def test_an_answer_is_never_spam_until_its_sender_is_taught_as_spam(spamfilter, store):
    stranger = spamfilter.classify(sent_by("ada@orchard.example")).score
    assert (
        b"1 noted as sent"
        in run("train", "--sent", "-", stdin=letter("ada@orchard.example")).stdout
    )
    answer = {"headers": "In-Reply-To: <1@example.net>\n"}
    assert spamfilter.classify(sent_by("ada@orchard.example", **answer)).verdict == "ham"
    assert spamfilter.reason("ada@orchard.example", **answer) == "reply"
    assert spamfilter.reason("kim@orchard.example", **answer) == "answer"
    known = spamfilter.classify(sent_by("ada@orchard.example"))
    assert known.reason == "correspondent" and known.score < stranger - 5
    spamfilter.learn(sent_by("ada@orchard.example", DOUBTFUL), "spam")
    assert spamfilter.reason("ada@orchard.example", **answer) == "model"
    assert not [x for x in store.glob("ledger*") if b"orchard" in x.read_bytes()]


@pytest.mark.parametrize(
    "raw",
    [
        letter("ada@example.org", "Auto-Submitted: auto-replied\n"),
        letter("ada@example.org", "Return-Path: <>\n"),
        b"To: ada@example.org\n" + multipart(part(b"Spam."), part(SPAM, "message/rfc822")),
    ],
)
def test_automatic_mail_and_reports_make_nobody_a_correspondent(spamfilter, raw):
    run("train", "--sent", "-", stdin=raw)
    assert spamfilter.reason("ada@example.org") == "model"


def test_the_watcher_notes_sent_mail_and_keeps_only_so_much(spamfilter, store, folder, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_MAX_LESSONS", "40")
    for number in range(100):
        raw = letter(
            f"ada{number}@orchard.example",
            f"Date: 1 Jan 2020 0{number // 50}:{number % 50:02} +0000\n",
        )
        (maildir(folder / "Sent") / f"cur/{number}").write_bytes(raw)
    run("watch", "--once", "--sent", folder / "Sent")
    assert [spamfilter.reason(f"ada{n}@orchard.example") for n in (0, 99)] == [
        "model",
        "correspondent",
    ]
    with closing(sqlite3.connect(store / "ledger.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM spamfilter_notes").fetchone()[0] <= 120
    assert counts() == {"spam": 32, "ham": 32}


@pytest.mark.parametrize(
    ("sender", "sign"),
    [
        ("Ada Lovelace <x@pest.example>", "name"),
        ("a@orchards.example", "one letter"),
        ("a@0rchard.example", "one letter"),
    ],
)
def test_an_imitation_of_a_correspondent_is_evidence(spamfilter, sender, sign):
    run("train", "--sent", "-", stdin=letter("Ada Lovelace <ada@orchard.example>"))
    for who, expected in ((sender, 1), ("Kim Doe <kim@orchard.example>", 0)):
        found = [x for x, weight in spamfilter.explain(sent_by(who)) if sign in x and weight > 0]
        assert len([x for x in found if x.startswith("sender")]) == expected


def test_a_user_has_their_own_thresholds_and_gtube_is_spam(spamfilter):
    run("users", "--user", "kim", "--spam-threshold", "0.1")
    own = spamfilter.classify(DOUBTFUL, user="kim")
    assert (own.verdict, spamfilter.classify(DOUBTFUL).verdict) == (
        "spam",
        "unsure",
    ) and own.points >= 5
    run("users", "--user", "kim", "--reset-thresholds")
    assert spamfilter.classify(DOUBTFUL, user="kim").verdict == "unsure"
    assert [judged(HAM + GTUBE.encode())[x] for x in ("verdict", "reason")] == ["spam", "gtube"]


def test_exempt_mail_is_not_spam_and_postmaster_is_never_refused(store, serve, sink):
    exempt = ("--exempt-clients", "192.0.2.0/24", "--exempt-recipients", "@support.example")
    daemon = serve(
        "--listen", "127.0.0.1:0", "--relay", sink.address, "--reject-threshold", 0.98, *exempt
    )
    for to in ("Postmaster@example.net", "abuse@example.net", "help@support.example"):
        daemon.send(crlf(SPAM), [to])
    with daemon.smtp() as client:
        client.docmd("XFORWARD ADDR=192.0.2.7 IDENT=4F2A1")
        client.sendmail("sam@example.net", ["ada@example.org"], crlf(SPAM))
    reasons = [header(raw, "X-Spam-Reason") for raw in sink.messages]
    assert reasons == ["model", "model", "exempt", "exempt"]
    line = eventually(lambda: daemon.log.splitlines()[4:])[0]
    assert "reason=exempt" in line and "queue_id=4F2A1" in line
    assert header(SPAM, "Message-ID").strip("<>") in line
