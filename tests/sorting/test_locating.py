import time

from spamfilter.config.owners import SITE
from spamfilter.sorting.locating import Locator, Sought
from spamfilter.sorting.tracking import Tracker
from tests.support.mail import HAM, examined, maildir, note
from tests.support.mailboxes import Mailboxes, Sorted


def test_mail_is_found_however_long_the_first_look_takes(store, folder, monkeypatch):
    inbox, real = maildir(folder / "mail"), time.monotonic
    for number in range(50):
        (inbox / f"cur/{1_500_000_000 + number}:2,S").write_bytes(note(number))
    (inbox / f"new/{int(time.time())}").write_bytes(HAM)
    looks, notice = [], Tracker.notice
    monkeypatch.setattr(Tracker, "notice", lambda *x: looks.append(notice(*x)))
    monkeypatch.setattr(time, "monotonic", lambda: real() + 5 * len(looks))
    with Mailboxes(store).engine() as engine:
        sought = Sought((SITE,), examined(HAM).identities[0], str(inbox), time.time())
        assert [x.is_there for x in Locator(engine).locate([sought])[0]] == [True]


def test_mail_that_came_and_moved_on_between_two_looks_is_where_it_is_now(store, folder):
    mail = Sorted(store, folder)
    sought = Sought((SITE,), examined(HAM).identities[0], mail.place("sam"), time.time())
    with mail.engine() as engine:
        locator = Locator(engine)
        mail.look(), locator.locate([sought])
        mail.add("INBOX", HAM), mail.look(), mail.move("INBOX", "Trash", HAM)
        assert [x.is_there for x in locator.locate([sought])[0]] == [False]
