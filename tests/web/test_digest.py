"""`spamfilter digest`, and what becomes of its mail."""

import email
import email.policy
import json
import quopri
import re

import pytest

from spamfilter import Filter, SpamfilterError
from tests.support.mail import (
    HAM,
    SAMPLES,
    SPAM,
    crlf,
    examined,
    maildir,
    recipe,
    sent_by,
    stored_in,
)
from tests.support.programs import Postfix
from tests.support.running import counts, eventually, judged, run
from tests.support.web import administrator, wait_for_rows

SAM, KIM = "sam@example.net", "kim@example.net"
NASTY = "=?utf-8?q?Caf=C3=A9=0ABcc:_x@evil.example=0A.=0A=E2=80=AE_http://evil.example/a?="


def spam(name):
    """Like one that was learned, but no lesson itself."""
    return (SAMPLES / f"Spam/cur/{name}.eml").read_bytes() + b"Today.\n"


def subjects(digest):
    return re.findall(r"^\* (.*)", digest.decode(), re.M)


@pytest.fixture
def site(store, folder, serve):
    flags = "--deliver", folder / "{user}@{domain}", "--web", "127.0.0.1:0"
    return serve("--listen", "127.0.0.1:0", *flags)


def test_it_lists_once_what_was_junked_and_not_dealt_with_the_least_sure_first(site, folder):
    junked = [SPAM, *map(spam, ("casino", "dating", "watches"))]
    for raw in (*junked, HAM, spam("lottery-win")):
        site.send(crlf(raw), [SAM])
    site.send(crlf(spam("seo-offer")), [KIM]), wait_for_rows(7)
    administrator(site).post("/mail/6", label="ham")
    rows = [*map(json.loads, run("log", "--json").stdout.splitlines())][:4]
    rows.sort(key=lambda row: row["score"])

    short = run("digest", "--user", SAM, "--dry-run", "--limit", 3).stdout
    assert len(subjects(short)) == 3 and b"surer to be spam: 1 message." in short
    digest = run("digest", "--user", SAM).stdout
    assert subjects(digest) == [row["subject"] for row in rows]
    links = re.findall(rf"http://127.0.0.1:{site.port('web')}/mail/(\d+)", digest.decode())
    assert links == [str(row["id"]) for row in rows] and b"token" not in digest
    assert email.message_from_bytes(digest)["To"] == SAM
    assert run("digest", "--user", SAM).stdout == b""
    site.send(crlf(sent_by("new@prize.example")), [SAM]), wait_for_rows(8)
    assert len(subjects(run("digest", "--user", SAM).stdout)) == 1
    assert len(subjects(run("digest", "--user", SAM, "--all").stdout)) == 5
    assert len(subjects(run("digest").stdout)) == 6  # the site's are counted apart


def test_it_looks_in_the_mailbox_and_goes_to_the_address_that_was_typed(store, folder, serve):
    (folder / "c").write_text(f'deliver = "{folder}/{{user}}"\nhistory = true\n')
    own = "--config", folder / "c", "--user", SAM
    daemon = serve("--listen", "127.0.0.1:0", *own[:2])
    daemon.send(crlf(spam("casino")), [SAM]), wait_for_rows(1)
    (file,) = (folder / "sam/.Junk/new").iterdir()
    daemon.send(crlf(SPAM), [SAM]), wait_for_rows(2)
    file.rename(maildir(folder / "sam") / f"cur/{file.name}:2,S")
    digest = run("digest", *own, "--all").stdout
    assert subjects(digest) == [examined(SPAM).subject]
    assert email.message_from_bytes(digest)["To"] == SAM
    run("train", *own, "--ham", "-", stdin=SPAM)  # but it is still in Junk
    assert subjects(run("digest", *own, "--all").stdout) == subjects(digest)


@pytest.mark.parametrize("flag", ["--to", "--from"])
@pytest.mark.parametrize("text", ["a@b.org\nBcc: c@d.org", "a b <", "a@", "<>", ","])
def test_what_is_no_address_is_refused(store, flag, text):
    assert f"give {flag} one".encode() in run("digest", flag, text, status=64).stderr


def test_with_no_history_it_says_what_to_set(store):
    assert b"history = true" in run("digest", status=66).stderr


def test_a_senders_text_stays_text_and_the_digest_is_neither_filed_nor_learned(site, folder):
    for subject in (NASTY, "spamfilter-seal: 1 2", "x" * 2_000):
        site.send(crlf(re.sub(b"Subject: .*", f"Subject: {subject}".encode(), SPAM)), [SAM])
    wait_for_rows(3)
    onward = f"virtual_transport = smtp:[127.0.0.1]:{site.port()}\n"
    with Postfix(onward, "pickup unix n - n 60 1 pickup\n") as postfix:
        changes = {"ada@example.org": SAM, "sendmail": f"/usr/sbin/sendmail -C {postfix.root}/etc"}
        script = recipe("docs/web.md", "The digest", "sendmail", changes)
        digest = run("digest", "--user", SAM, "--dry-run").stdout
        for _ in range(2):  # the second time there is nothing to send
            run("-c", script, command=["sh"])
        (delivered,) = eventually(lambda: stored_in(folder / SAM))
    message = email.message_from_bytes(delivered, policy=email.policy.default)
    text = message.get_content()
    assert re.match(rb"From: spamfilter <\w+@[\w.-]+>\n", digest)
    assert (message["X-Spam-Reason"], message["X-Spam"], message["Bcc"]) == ("digest", "No", None)
    assert "* Café Bcc: x@evil[.]example . \ufffd http[:]//evil[.]example/a\n" in text
    assert max(map(len, text.splitlines())) < 100

    head, _, body = digest.partition(b"\n\n")
    by_cron = b"From: root (Cron Daemon)\nSubject: Cron <ada@host> spamfilter digest\n\n" + digest
    recoded = head.replace(b"8bit", b"quoted-printable") + b"\n\n" + quopri.encodestring(body)
    inbox, junk = maildir(folder / "other"), maildir(folder / "other/.Junk")
    with Filter() as spamfilter:
        for number, raw in enumerate([delivered, by_cron, crlf(recoded)]):
            assert spamfilter.classify(raw).reason == "digest"
            with pytest.raises(SpamfilterError, match="never learned"):
                spamfilter.learn(raw, "ham")
            (
                (inbox / f"new/{number}").write_bytes(raw),
                (junk / f"cur/{number}:2,S").write_bytes(raw),
            )
        pitch = "买".encode()
        for forged in (digest + pitch, head + b"\n\n" + pitch + body, digest[:-9] + pitch * 3):
            assert spamfilter.classify(forged).reason != "digest"
    assert judged(digest, "--data-dir", folder / "another")["reason"] != "digest"
    run("sort", inbox, "--settle-days", 0), run("train", "--spam", junk, status=None)
    assert (len(stored_in(inbox)), counts()) == (3, {"spam": 32, "ham": 32})
    wait_for_rows(3)
