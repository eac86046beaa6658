"""Our own verdict never teaches, whether or not a mail rule acts on it."""

import json
import time
from email.utils import formatdate

import pytest

from spamfilter import Filter
from tests.support.mail import DOUBTFUL, GTUBE, HAM, SPAM, maildir, note
from tests.support.running import counts, run

UNTAUGHT, RESCUED = {"spam": 32, "ham": 32}, {"spam": 32, "ham": 33}


class Box:
    def __init__(self, root):
        self.inbox, self.junk = maildir(root / "mail"), maildir(root / "mail/.Junk")
        self.flags = ("--inbox", self.inbox, "--spam", self.junk)

    def deliver(self, path, raw=SPAM):
        with Filter() as spamfilter:
            stamped = spamfilter.stamp(raw)
        time.sleep(0.02)  # a file's ctime moves in steps
        path.write_bytes(stamped)
        time.sleep(0.02)
        return path

    def learned(self):
        run("watch", "--once", "--settle-days", 0, *self.flags)
        return counts()

    def warnings(self):
        return json.loads(run("status", "--json").stdout)["warnings"]


@pytest.fixture
def box(store, folder):
    return Box(folder)


def test_mail_that_a_rule_files_by_our_stamp_teaches_only_when_it_is_moved(box):
    path = box.deliver(box.junk / "new/a")
    assert box.learned() == UNTAUGHT
    path = path.rename(box.junk / "cur/a:2,S")
    assert box.learned() == UNTAUGHT
    path.rename(box.inbox / "cur/a:2,S")
    assert box.learned() == RESCUED


@pytest.mark.parametrize("name", ["new/a", "cur/a:2,", "cur/a:2,S"])
def test_stamped_spam_that_nothing_files_teaches_nothing_and_is_reported(box, name):
    path = box.deliver(box.inbox / name)
    assert box.learned() == UNTAUGHT
    path = path.rename(box.inbox / "cur/a:2,RS")
    assert box.learned() == UNTAUGHT
    for command in ("status", "doctor"):
        assert b"nothing files spam" in run(command).stdout
    path.rename(box.junk / "cur/a:2,RS")
    assert box.learned() == {"spam": 33, "ham": 32} and box.warnings()


def test_junking_other_mail_makes_no_rescue_and_a_rule_that_works_ends_the_warning(box):
    box.deliver(box.inbox / "new/a"), box.learned()
    box.deliver(box.inbox / "cur/b:2,S", note(GTUBE))
    (box.junk / "cur/c:2,S").write_bytes(DOUBTFUL)
    assert box.learned() == {"spam": 33, "ham": 32}
    box.deliver(box.junk / "new/d", note(f"Again, {GTUBE}")), box.learned()
    assert not box.warnings()


@pytest.mark.parametrize("name", ["cur/a:2,", "cur/a:2,S"])
@pytest.mark.parametrize("watches_junk", [True, False])
def test_a_rescue_while_no_watcher_ran_is_learned(box, name, watches_junk):
    box.flags = box.flags[: None if watches_junk else 2]
    box.deliver(box.junk / "new/a").rename(box.inbox / name)
    assert box.learned() == RESCUED and not box.warnings()


def test_only_our_own_stamp_on_this_message_makes_a_rescue(box):
    stamp = box.deliver(box.junk / "tmp/a").read_bytes().removesuffix(SPAM)
    for number, raw in enumerate([stamp + HAM, b"X-Spam: Yes\nX-Spam-Probability: 1\n" + DOUBTFUL]):
        (box.junk / "new/a").write_bytes(raw), time.sleep(0.02)
        (box.junk / "new/a").rename(box.inbox / f"cur/{number}:2,")
    assert box.learned() == UNTAUGHT and not box.warnings()


def test_a_senders_old_date_below_our_stamp_does_not_make_read_mail_old(box):
    old = b"Received: by sender.example; 2 Mar 2020 09:00 +0000\n"
    path = box.deliver(box.inbox / "cur/a:2,S", old + DOUBTFUL)
    path.write_bytes(f"Received: by mx.example.net; {formatdate()}\n".encode() + path.read_bytes())
    assert box.learned() == UNTAUGHT
