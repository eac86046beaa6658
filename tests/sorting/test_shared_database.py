"""The daemon, the page and `sort` share a database, so each hears of files that it never listed."""

import os
from contextlib import closing

from spamfilter.config.owners import SITE
from spamfilter.engine.reporter import Reporter
from spamfilter.mailboxes import maildir
from spamfilter.sorting import patterns
from spamfilter.sorting.sorter import Sorter
from spamfilter.sorting.watcher import Watcher
from spamfilter.system.counters import Counters
from tests.support.mail import HAM, SPAM
from tests.support.mailboxes import Sorted


def after_its_look(watcher, box, change):
    """Just after the watcher's next look, the mailbox changes and another process notes it."""
    notice = watcher.notice

    def interrupted(folders):
        watcher.notice = notice
        notice(folders)
        change()
        with closing(Watcher(watcher.engine)) as other:
            theirs = patterns.layout_of(watcher.engine, box.place("sam"), SITE).folders
            other.database.run(lambda: other.notice(theirs))

    watcher.notice = interrupted


def test_sort_files_what_another_process_noted_first(store, folder):
    (box := Sorted(store, folder)).look()
    with box.engine() as engine, closing(Watcher(engine)) as watcher:
        layout = patterns.layout_of(engine, box.place("sam"), SITE)
        after_its_look(watcher, box, lambda: box.add("INBOX", SPAM))
        sorter = Sorter("sort", layout, watcher, Reporter(engine, Counters(), None), dry_run=False)
        sorter.catch_up()
    assert (box.where(SPAM), sorter.failures) == (["Junk"], 0)


def test_the_watcher_learns_what_another_process_noted_first(store, folder):
    (box := Sorted(store, folder)).add("INBOX", HAM), box.look()
    with box.engine() as engine, closing(Watcher(engine)) as watcher:
        after_its_look(watcher, box, lambda: box.move("INBOX", "Junk", HAM))
        watcher.catch_up(patterns.layout_of(engine, box.place("sam"), SITE).folders)
    assert (box.lesson(HAM), watcher.unreadable) == ("spam", 0)


def test_a_file_that_another_process_notes_during_a_look_has_not_gone(store, folder):
    box = Sorted(store, folder)

    def known():
        return {os.fsencode(box.add("Junk", SPAM).name.partition(":")[0])}

    assert not maildir.Maildir(f"{folder}/sam/Junk", "spam", SITE).changes("listed", known).gone


def test_files_that_have_gone_cost_one_listing_and_a_new_one_is_still_found(
    store, folder, monkeypatch
):
    box, junk = Sorted(store, folder), maildir.Maildir(f"{folder}/sam/Junk", "spam", SITE)
    listings, files = [], junk.files
    monkeypatch.setattr(junk, "files", lambda: listings.append(1) or files())
    monkeypatch.setattr(maildir, "_CLOCK_STEP", 0)
    assert not any(junk.fetch(b"gone%d" % number) for number in range(50))
    assert len(listings) == 1
    assert junk.fetch(os.fsencode(box.add("Junk", SPAM).name.partition(":")[0])).raw == SPAM
