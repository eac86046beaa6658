"""Mail as people really keep it, and seeing and taking back what it taught."""

import json
import time

import pytest

from spamfilter import Filter
from tests.support.mail import (
    DOUBTFUL,
    HAM,
    SPAM,
    examined,
    maildir,
    multipart,
    note,
    part,
    report_safe,
)
from tests.support.running import counts, run


def test_a_takeout_mbox_is_taught_by_gmails_labels(empty_store, folder):
    (folder / "all.mbox").write_bytes(
        b"".join(
            b"From %d@xxx Mon Mar 02 08:00:00 +0000 2026\nX-Gmail-Labels: %s\n%s\n"
            % (n, labels, note(n))
            for n, labels in enumerate(
                [b"Inbox,Opened", b"Spam research", b"Unread,\n Spam", b"Trash"]
            )
        )
    )
    said = run("train", "--ham", folder / "all.mbox").stdout
    assert b"1 skipped, since Gmail labelled them Spam" in said and b"Trash" in said
    run("train", "--spam", folder / "all.mbox")
    assert counts() == {"spam": 1, "ham": 2}


@pytest.mark.parametrize(
    "wrapped", [report_safe(SPAM), b"%d   \n%s<?xml?>\n<plist></plist>\n" % (len(SPAM), SPAM)]
)
def test_a_wrapped_message_is_the_same_lesson(empty_store, wrapped):
    run("train", "--spam", "-", stdin=SPAM)
    assert b"1 already known" in run("train", "--spam", "-", stdin=wrapped).stdout


def test_a_sender_cannot_have_anothers_mail_learned_by_wrapping_it(empty_store):
    run("train", "--ham", "-", stdin=HAM)
    run("train", "--spam", "-", stdin=report_safe(HAM))
    assert counts() == {"spam": 1, "ham": 1}


@pytest.mark.parametrize(
    ("hop", "is_ours"),
    [
        ("from localhost by mx.example.net with SpamAssassin (version 4.0.1)", True),
        ("by mx.example.net (Postfix, from userid 1001)", True),
        ("from mx.example.net by mx.example.net with LMTP", True),
        ("from localhost (localhost [127.0.0.1]) by mx.example.net with ESMTP", True),
        ("from localhost (localhost [IPv6:::1]) by mx.example.net with ESMTP", True),
        ("from [127.0.0.1] (out.example [192.0.2.4]) by mx.example.net with ESMTP", False),
        ("from [127.0.0.1] (out.example [IPv6:2001:db8::4]) by mx.example.net with ESMTP", False),
        ("from [127.0.0.1] (out.example [IPv6:2001:db8::]) by mx.example.net with ESMTP", False),
        ("from out.example by mx.example.net with UTF8SMTPS", False),
    ],
)
def test_a_wrapper_that_came_from_outside_is_not_opened(hop, is_ours):
    forged = "Received: from localhost by mx.example.net with SpamAssassin\n"
    raw = f"Received: {hop}; 2 Mar 2026 09:00:00 +0000\n{forged}".encode() + report_safe(SPAM)
    assert (examined(raw).identities == examined(SPAM).identities) == is_ours


def test_reports_are_unwrapped_on_request_and_else_hinted_at(empty_store):
    attached = [
        part(SPAM, "message/rfc822"),
        part(DOUBTFUL, "application/octet-stream; name=a.eml"),
    ]
    report = b"From: kim@example.net\nSubject: Fwd\n" + multipart(part(b"More of it."), *attached)
    assert b"--unwrap" in run("train", "--spam", "-", stdin=report).stderr
    run("forget", "-", stdin=report)
    assert run("train", "--unwrap", "--spam", "-", stdin=report).stderr == b""
    assert counts()["spam"] == 2
    assert b"1 already known" in run("train", "--spam", "-", stdin=SPAM).stdout
    assert (
        b"no message is attached"
        in run("train", "--unwrap", "--spam", "-", stdin=HAM, status=65).stderr
    )


def test_a_label_that_looks_like_spam_is_warned_of(empty_store):
    assert b"use the label 'spam'" in run("train", "--label", "Junk", "-", stdin=SPAM).stderr
    assert run("train", "--label", "not-spam", "-", stdin=HAM).stderr == b""
    with Filter() as spamfilter, pytest.warns(UserWarning, match="category of good mail"):
        spamfilter.learn(SPAM, "phishing")


def test_what_the_watcher_taught_is_listed_and_forgotten_for_good(store, folder):
    (maildir(folder / "kim/Junk") / "cur/a").write_bytes(DOUBTFUL)
    watch = ("watch", "--once", "--spam", f"{folder}/{{user}}/Junk")
    run(*watch)
    assert b"65 lessons, 1 of them from 1 user" in run("doctor").stdout
    chosen = ("lessons", "--origin", "watcher", "--since", time.strftime("%A"))
    (found,) = map(json.loads, run(*chosen, "--json").stdout.splitlines())
    assert (found["user"], found["label"], found["origin"]) == ("kim", "spam", "sorted")
    assert found["message"] == f"{folder}/kim/Junk/a"
    assert b"Forgot 0" in run(*chosen, "--until", "1h", "--forget").stdout
    assert b"Would forget 1 lesson" in run(*chosen, "--forget", "--everyone", "--dry-run").stdout
    assert counts("--user", "kim")["spam"] == 1
    run(*chosen, "--forget", "--everyone"), run(*watch)
    assert (counts("--user", "kim")["spam"], counts()["spam"]) == (0, 32)


def test_without_a_user_only_the_sites_lessons_are_forgotten(store):
    run("train", "--user", "kim", "--spam", "-", stdin=DOUBTFUL)
    said = run("lessons", "--label", "spam", "--forget")
    assert b"Forgot 32" in said.stdout and b"--everyone" in said.stderr
    assert (counts("--user", "kim")["spam"], counts()["spam"]) == (1, 0)


def test_only_the_newest_fifty_lessons_are_listed_unless_more_are_asked_for(store):
    some, every = run("lessons"), run("lessons", "--limit", "64")
    assert (every.stdout.count(b"\n"), every.stderr) == (64, b"")
    assert some.stdout.splitlines() == every.stdout.splitlines()[-50:]
    assert b"only the newest 50 are shown; see --limit" in some.stderr
    assert run("lessons", "--label", "spam").stderr == b""
