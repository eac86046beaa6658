import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from itertools import count

import pytest

from spamfilter import config
from spamfilter.config.owners import SITE
from spamfilter.engine import Engine
from spamfilter.mailboxes import keywords
from spamfilter.mailboxes.maildir import Maildir
from spamfilter.sorting.patterns import Maildirs
from spamfilter.sorting.watcher import Watcher
from tests.support.mail import DOUBTFUL, SAMPLES, SPAM, crlf, header, maildir, note
from tests.support.running import SPAMFILTER, as_user, counts, eventually, run

MAIL = note()
GUESS = b"X-Spam: Yes\n" + MAIL


class Mailbox:
    def __init__(self, root):
        self.root = root
        folders = {
            name: maildir(root / name) for name in ("spam", "ham", "inbox", "lists", "trash")
        }
        self.flags = {**folders, "labels": {"lists": folders["lists"]}}

    def put(self, name, raw=MAIL, days=0):
        time.sleep(0.02)  # a file's ctime moves in steps
        folder, _, file = name.partition("/")
        path = self.root / folder / "cur" / (file or "a:2,")
        path.write_bytes(raw)
        os.utime(path, (time.time() - days * 86_400,) * 2)
        return path

    def move(self, path, folder):
        time.sleep(0.02)
        return path.rename(self.root / folder / "cur" / path.name)

    def label(self):
        """After a watcher has started, caught up and stopped."""
        with Engine(config.load(self.flags)) as engine, closing(Watcher(engine)) as watcher:
            watcher.catch_up(Maildirs(engine).current())
            return next(
                (label for label, count in engine.overview(SITE).by_label().items() if count), None
            )


@pytest.fixture
def box(empty_store, folder):
    return Mailbox(folder)


@pytest.mark.parametrize(
    ("name", "raw", "days", "label"),
    [
        ("ham", GUESS, 0, "ham"),
        ("lists", MAIL, 0, "lists"),
        ("spam", MAIL, 0, "spam"),
        ("spam", GUESS, 1, None),
        ("spam", GUESS, 8, "spam"),
        ("spam/a:2,T", MAIL, 0, None),
        ("inbox", GUESS, 0, None),
        ("inbox", b"X-Spam-Flag: YES\n" + MAIL, 8, None),
        ("spam", b"X-Bogosity: Spam\n" + MAIL, 1, None),
        ("inbox/a:2,S", MAIL, 1, None),
        ("inbox/a:2,", MAIL, 8, None),
        ("inbox/a:2,S", MAIL, 8, "ham"),
        ("spam", b"CRYPTED", 0, None),
    ],
)
def test_what_each_folder_teaches(box, name, raw, days, label):
    box.put(name, raw, days)
    assert box.label() == label


def test_old_mail_is_learned_once_it_is_read_or_has_stayed(box):
    path = box.put("inbox", days=8)
    assert box.label() is None
    path.rename(f"{path}S")
    assert box.label() == "ham"


def test_a_guess_is_learned_when_its_days_are_up(box):
    box.put("spam", GUESS, days=3)
    assert box.label() is None
    box.flags["settle_days"] = 2
    assert box.label() == "spam"


@pytest.mark.parametrize("raw", [MAIL, GUESS])
def test_the_latest_move_wins_and_trash_changes_nothing(box, raw):
    path = box.put("ham", raw)
    assert box.label() == "ham"
    for folder, label in [("spam", "spam"), ("inbox", "ham"), ("spam", "spam"), ("trash", "spam")]:
        path = box.move(path, folder)
        assert box.label() == label


def test_where_copies_disagree_the_latest_stays(box):
    box.put("ham"), box.put("spam")
    assert [box.label(), box.label()] == ["spam", "spam"]
    box.put("ham/b")
    assert [box.label(), box.label()] == ["ham", "ham"]


def test_a_move_by_copy_is_a_rescue_once_the_original_goes(box):
    original = box.put("spam")
    box.label()
    box.put("inbox")
    assert box.label() == "spam"
    original.unlink()
    assert box.label() == "ham"


def test_emptying_junk_does_not_rescue_a_copy_left_in_the_inbox(box):
    box.put("inbox/a:2,S", days=8)
    copy = box.put("spam")
    assert box.label() == "spam"
    copy.unlink()
    assert box.label() == "spam"


@pytest.mark.parametrize(("command", "label"), [(["train", "--ham"], "ham"), (["forget"], None)])
def test_a_rescan_never_undoes_a_command(box, empty_store, command, label):
    path = box.put("spam")
    box.label()
    run(*command, path)
    (empty_store / "watcher.sqlite").unlink()
    assert box.label() == label
    path.rename(f"{path}S")
    assert box.label() == label


def test_an_old_keyword_does_not_outweigh_a_move(box):
    for name in ("inbox", "spam"):
        (box.root / name / "dovecot-keywords").write_text("0 Junk\n1 NonJunk\n")
    path = box.put("inbox/a:2,b")
    assert box.label() is None
    box.move(path, "spam")
    assert [box.label(), box.label()] == ["spam", "spam"]


def test_a_restart_reads_nothing_again_and_no_mailbox_changes(box, monkeypatch):
    paths = [box.put(name, note(name)) for name in ("spam", "ham", "inbox")]
    before = [path.stat().st_ctime_ns for path in paths]
    box.label()
    monkeypatch.setattr(Maildir, "fetch", lambda *_: pytest.fail("read again"))
    box.label()
    assert [path.stat().st_ctime_ns for path in paths] == before


def test_a_move_changes_verdicts_with_no_restart(store, folder, serve):
    mail = folder / "mail"
    daemon = serve("--listen", "127.0.0.1:0", "--deliver", mail, "--spam", mail / ".Junk")
    daemon.send(crlf(DOUBTFUL))
    shutil.move(*mail.glob("new/*"), mail / ".Junk/cur")
    eventually(lambda: "learned label=spam" in daemon.log)
    daemon.send(crlf(DOUBTFUL))
    (filed,) = mail.glob(".Junk/new/*")
    assert header(filed.read_bytes(), "X-Spam") == "Yes"


def test_a_pattern_notices_new_users(empty_store, folder, serve):
    serve("--spam", f"{folder}/{{domain}}/{{user}}/.Junk", command=(SPAMFILTER, "watch"))
    (maildir(folder / "example.org/Kim/.Junk") / "new/a").write_bytes(MAIL)
    eventually(lambda: counts("--user", "kim@example.org")["spam"] == 1)
    assert counts()["spam"] == 0


@pytest.mark.parametrize(
    ("flags", "label"),
    [
        (["a"], None),
        (["", "a"], None),
        (["", "Sb"], None),
        (["S", "Sa"], "spam"),
        (["a", "b"], "ham"),
    ],
)
def test_a_keyword_is_a_persons_only_if_it_changes_or_comes_after_reading(box, flags, label):
    (box.root / "inbox/dovecot-keywords").write_text("0 Junk\n1 NonJunk\n")
    path = box.put(f"inbox/a:2,{flags[0]}")
    for later in flags[1:]:
        assert box.label() is None
        path = path.rename(path.with_name(f"a:2,{later}"))
    assert box.label() == label


@pytest.mark.parametrize("delay", [1, 3])
@pytest.mark.parametrize(
    ("before", "after", "label"),
    [("inbox/a:2,S", "inbox/cur/a:2,Sa", "spam"), ("inbox/a:2,", "spam/cur/a:2,a", None)],
    ids=["a person's mark", "a mail reader's guess"],
)
def test_a_keyword_that_dovecot_is_still_adding_is_not_missed(
    box, monkeypatch, before, after, label, delay
):
    """Dovecot finishes just after the keywords have been read `delay` times."""
    path, place, read = box.put(before), (box.root / after).parents[1], keywords.read
    reads = count(1)

    def read_late(folder):
        found = read(folder)
        if folder == bytes(place) and next(reads) == delay:
            (place / "dovecot-keywords").write_text("0 Junk\n")
            (place / "dovecot-uidlist.lock").unlink()
        return found

    box.label()
    (place / "dovecot-uidlist.lock").touch()
    path.rename(box.root / after)
    monkeypatch.setattr(keywords, "read", read_late)
    assert box.label() == label


def test_a_lock_that_dovecot_left_behind_does_not_hide_a_folder(box):
    (box.root / "ham/dovecot-uidlist.lock").touch()
    box.put("ham/a:2,Sa")
    assert box.label() == "ham"


@pytest.mark.parametrize(("learns", "label"), [(True, "spam"), (False, None)])
def test_what_a_provider_filed_in_junk_is_a_guess(box, learns, label):
    box.label()
    (box.root / "spam/new/a").write_bytes(MAIL)
    assert box.label() is None
    box.flags |= {"settle_days": 0, "learn_guesses": learns}
    assert box.label() == label


@pytest.mark.parametrize(("place", "label"), [("Projects", None), ("Deleted Items", "spam")])
def test_spam_that_leaves_for_a_folder_that_is_not_watched_is_forgotten(box, place, label):
    path = box.put("spam")
    assert box.label() == "spam"
    maildir(box.root / place)
    box.move(path, place)
    assert [box.label(), box.label()] == [label, label]


def test_a_file_that_was_still_being_written_is_read_again(box):
    path = box.put("spam", SPAM[:-200])
    box.label()
    path.write_bytes(SPAM)
    box.label()
    assert counts()["spam"] == 1
    assert b"1 already known" in run("train", "--spam", path).stdout


def test_a_synced_copy_is_as_old_as_its_arrival(box):
    box.put("inbox/a,U=1:2,S", b"Received: by mx; 2 Mar 2020 09:00 +0000\n" + MAIL)
    assert box.label() == "ham"


@pytest.mark.parametrize("event", ["restore", "new ledger", "damage"])
def test_it_learns_again_what_the_ledger_or_its_own_file_lost(box, empty_store, event):
    run("senders", "--allow", "kim@example.org")
    run("backup", box.root / "backup")
    box.put("spam")
    assert box.label() == "spam"
    if event == "new ledger":
        (empty_store / "ledger.sqlite").unlink()
        run("senders", "--allow", "kim@example.org")
    else:
        run("restore", "--force", box.root / "backup")
    if event == "damage":
        (empty_store / "watcher.sqlite").write_bytes(b"garbage" * 999)
        assert b"watcher.sqlite is damaged" in run("doctor", status=78).stdout
    assert box.label() == "spam"


@pytest.mark.parametrize(("command", "label"), [(["train", "--ham"], "ham"), (["forget"], None)])
@pytest.mark.parametrize("leaves_it_empty", [False, True])
def test_a_folder_that_vanishes_and_returns_undoes_nothing(box, command, label, leaves_it_empty):
    path = box.put("spam")
    box.label()
    run(*command, path)
    (box.root / "spam").rename(box.root / "trash/cur/away")
    if leaves_it_empty:
        maildir(box.root / "spam")
    box.label()
    shutil.copytree(box.root / "trash/cur/away", box.root / "spam", dirs_exist_ok=True)
    assert box.label() == label


def test_a_lesson_from_a_fast_clock_holds_back_no_move(box, empty_store):
    path = box.put("spam")
    box.label()
    with closing(sqlite3.connect(empty_store / "ledger.sqlite")) as database, database:
        database.execute("UPDATE spamfilter_lessons SET decided = decided + 365 * 86400")
    box.move(path, "ham")
    assert box.label() == "ham"


def test_a_folder_that_is_missing_at_the_start_is_watched_for(empty_store, folder, serve):
    daemon = serve("--spam", folder / "late/.Junk", command=(SPAMFILTER, "watch"))
    assert "no folder" in daemon.log
    (maildir(folder / "late/.Junk") / "cur/a").write_bytes(MAIL)
    eventually(lambda: counts()["spam"] == 1)


def test_folders_that_cannot_be_read_are_an_error(empty_store, folder, public_config):
    empty_store.mkdir()
    os.chown(empty_store, 61_001, 61_001) if os.geteuid() == 0 else None
    maildir(folder / "kim/.Junk").parent.chmod(0o700)
    flags = {"command": as_user(61_001)}
    pattern = ("--spam", f"{folder}/{{user}}/.Junk")
    assert b"cannot read" in run("watch", "--once", *pattern, status=66, **flags).stderr
    assert b"cannot read" in run("doctor", *pattern, status=78, **flags).stdout


def test_dbox_is_refused_with_the_command_that_works(empty_store, folder):
    (folder / "mailboxes/INBOX/dbox-Mails").mkdir(parents=True)
    assert b"doveadm backup" in run("watch", "--once", "--inbox", folder, status=78).stderr


def test_lessons_of_an_older_recipe_are_read_again_in_the_background(empty_store):
    watch = ("watch", "--once", "--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")
    run(*watch), run("rebuild")
    before = json.loads(run("check", "--json", stdin=DOUBTFUL).stdout)
    for name, change in {
        "ledger": "spamfilter_lessons SET recipe = 1, features = zeroblob(8)",
        "watcher": "deliveries SET recipe = ''",
    }.items():
        with closing(sqlite3.connect(empty_store / f"{name}.sqlite")) as database, database:
            database.execute(f"UPDATE {change}")
    run("rebuild")
    assert json.loads(run("check", "--json", stdin=DOUBTFUL).stdout) != before
    run(*watch)
    assert json.loads(run("check", "--json", stdin=DOUBTFUL).stdout) == before
