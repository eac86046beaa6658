import os
import shutil
import time
from contextlib import closing

import pytest

from spamfilter import config
from spamfilter.engine import Engine
from spamfilter.mailboxes.maildir import Maildir, Maildirs
from spamfilter.mailboxes.watcher import Watcher
from tests.support.mail import DOUBTFUL, crlf, header, maildir, note
from tests.support.running import SPAMFILTER, counts, eventually, run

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
            watcher.look(Maildirs(engine).current())
            return next((label for label, count in engine.counts().items() if count), None)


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
        ("inbox", GUESS, 0, "ham"),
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
    assert box.label() == "ham"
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
