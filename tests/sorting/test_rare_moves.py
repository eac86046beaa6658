"""What is not a move, and moves that are made while the watcher looks."""

from contextlib import closing
from functools import partial

import pytest

from spamfilter.config.owners import SITE
from spamfilter.engine.reporter import Reporter
from spamfilter.mailboxes.maildir import Maildir
from spamfilter.sorting.accounts import AccountFilter
from spamfilter.sorting.sorter import Sorter
from spamfilter.system.counters import Counters
from tests.support.mail import DOUBTFUL, SPAM, maildir

WATCHED = pytest.mark.parametrize("make_mailboxes", ["watch"], indirect=True)


def test_a_file_that_the_first_listing_misses_as_it_is_renamed_has_not_gone(folder, monkeypatch):
    path = maildir(folder / "box")
    (path / "cur/a:2,").write_bytes(SPAM)
    box, times = Maildir(str(path), "spam", SITE), iter([[1], [2]])
    listings = [box.files, dict]
    monkeypatch.setattr(box, "files", lambda: listings.pop()())
    monkeypatch.setattr(box, "change_times", lambda: next(times))
    changes = box.changes("listed", lambda: {b"a"})
    assert (changes.gone, [*changes.entries]) == (set(), [b"a"])


@WATCHED
def test_a_copy_in_a_folder_that_is_newly_watched_was_not_moved_there(
    make_mailboxes, store, folder
):
    mail, flagged = make_mailboxes(store, folder), b"X-Spam-Flag: YES\n" + SPAM
    mail.add("INBOX", flagged), mail.add("Spam", flagged)
    mail.look(spam=[folder / "sam/Junk"])
    mail.look()
    assert mail.lesson(flagged) is None


@WATCHED
def test_spam_that_is_put_back_while_it_is_sought_elsewhere_stays_spam(mail, monkeypatch):
    mail.add("INBOX", DOUBTFUL), mail.look()
    mail.move("INBOX", "Junk", DOUBTFUL), mail.look()
    mail.move("Junk", "Old", DOUBTFUL)

    def strays(*arguments, real=Maildir.strays):
        found = [*real(*arguments)]
        monkeypatch.setattr(Maildir, "strays", real)
        mail.move("Old", "Junk", DOUBTFUL), mail.look()  # another process sees that first
        return found

    monkeypatch.setattr(Maildir, "strays", strays)
    mail.look()
    assert (mail.where(DOUBTFUL), mail.lesson(DOUBTFUL)) == (["Junk"], "spam")


@pytest.mark.parametrize("make_mailboxes", ["imap"], indirect=True)
def test_an_unread_rescue_is_learned_also_by_a_pass_that_sorts_nothing(mail):
    mail.add("INBOX", SPAM), mail.look()
    mail.move("Junk", "INBOX", SPAM)
    with mail.engine() as engine:
        reporter = Reporter(engine, Counters(), None)
        with closing(AccountFilter(engine.settings.accounts[0], reporter)) as account:
            account.once(partial(Sorter.learn, seconds=60))
    assert mail.lesson(SPAM) == "ham"
