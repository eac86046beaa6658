"""Which lessons the paths given to `train` come to, and what it says of the rest."""

import pytest

from tests.support.mail import DOUBTFUL, HAM, SPAM, maildir, note
from tests.support.running import counts, run

ENVELOPE = b"From ada@example.org Mon Mar  2 08:00:00 2026\n"
PATCH = b"From %s Mon Sep 17 00:00:00 2001\n" % (b"4f" * 20) + note("+ a line", "[PATCH] Mend it")


@pytest.fixture
def mail(empty_store, folder):
    for name, raw in {"INBOX": HAM, "Junk": SPAM, "Offers": DOUBTFUL}.items():
        (maildir(folder / "Mail" / name) / "cur/a").write_bytes(raw)
    (folder / "link").symlink_to("Mail")
    return {"cwd": folder}


@pytest.mark.parametrize(
    "flags",
    [
        "--ham Mail --spam Mail/Junk Mail/Offers",
        "--spam Mail/Junk/ ./Mail/Offers/cur/a --ham Mail/",
        "--spam link/Junk link/Offers --ham Mail",
        "--spam Mail --ham Mail/INBOX",
    ],
)
def test_the_most_specific_path_wins(mail, flags):
    assert run("train", *flags.split(), **mail).stdout == b"Learned 3 messages.\n"
    assert counts() == {"spam": 2, "ham": 1}


def test_a_path_with_two_labels_teaches_nothing(mail):
    said = run("train", "--ham", "Mail", "--spam", "link", status=64, **mail)
    assert b"two labels" in said.stderr and counts() == {"spam": 0, "ham": 0}


def test_junk_is_good_mail_only_where_it_is_named(mail):
    (mail["cwd"] / "Mail/spam").write_bytes(note())
    (mail["cwd"] / "Mail/Trash").write_bytes(ENVELOPE + note("In an mbox."))
    said = run("train", "--ham", "Mail", **mail).stdout
    assert b"Learned 3 messages; 2 skipped, since they lie in a spam or trash folder" in said
    assert run("train", "--ham", "Mail/Junk", **mail).stdout == b"Learned 1 message.\n"


def test_deleted_mail_is_counted_and_can_be_forgotten(empty_store, folder):
    (folder / "mbox").write_bytes(ENVELOPE + b"X-Mozilla-Status: 0008\n" + HAM)
    (maildir(folder / "box") / "cur/a:2,ST").write_bytes(SPAM)
    said = run("train", "--ham", folder / "mbox", folder / "box").stdout
    assert b"Learned 0 messages; 2 skipped, since a mail reader has marked them as deleted" in said
    assert b"marked it as deleted" in run("check", "--json", folder / "box").stderr
    run("train", "--ham", "-", stdin=HAM)
    assert b"Forgot 1" in run("forget", folder / "mbox").stdout


@pytest.mark.parametrize(
    ("raw", "lessons"),
    [
        (ENVELOPE + HAM + b"\n" + PATCH, 1),
        (ENVELOPE + HAM + b"\n" + PATCH + b"\n" + ENVELOPE + DOUBTFUL, 2),
        (PATCH + b"\n" + PATCH.replace(b"a line", b"another"), 2),
    ],
    ids=["inline", "inline in an mbox", "a series"],
)
def test_a_patch_in_a_message_is_no_message_of_its_own(empty_store, raw, lessons):
    run("train", "--ham", "-", stdin=raw)
    assert counts()["ham"] == lessons
