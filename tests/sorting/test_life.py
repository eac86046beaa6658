"""What each move teaches, by `sort`, on Dovecot and for the watcher alike."""

import os
import sqlite3
import time
from contextlib import closing
from email.utils import formatdate, parsedate_to_datetime

import pytest

from spamfilter import Filter, config
from spamfilter.config.owners import SITE
from spamfilter.engine import Engine
from spamfilter.mail.stamp import stamp
from spamfilter.sorting import life
from spamfilter.store.migrations.watcher import STEPS
from spamfilter.system import side_file
from spamfilter.system.data_folder import DataFolder
from tests.support.mail import (
    DOUBTFUL,
    GTUBE,
    HAM,
    SAMPLES,
    SPAM,
    examined,
    header,
    note,
    report_safe,
    verdict_of,
)
from tests.support.mailboxes import READ, USERS
from tests.support.running import run

FILING = pytest.mark.parametrize("make_mailboxes", ["sort", "imap"], indirect=True)
EVERY_WAY = pytest.mark.parametrize("make_mailboxes", ["watch", "sort", "imap"], indirect=True)
IN_MAILDIRS = pytest.mark.parametrize("make_mailboxes", ["sort"], indirect=True)
PITCH = SPAM.partition(b"\n\n")[2]


def stamped(raw, **flags):
    with Engine(config.load(flags)) as engine:
        return stamp(raw, verdict_of(engine, raw).headers)


def fresh(raw):
    return f"Received: by mx.example.net; {formatdate()}\n".encode() + raw


def command(raw, label):
    with Filter() as spamfilter:
        spamfilter.learn(raw, label)


def test_every_state_event_and_action_is_in_the_table():
    states, events = zip(*life._RULES, strict=True)
    reached, actions = zip(*life._RULES.values(), strict=True)
    assert {*states} == {*reached} == {*life.State}
    assert ({*events}, {*actions}) == ({*life.Event}, {*life.Action})


@FILING
@pytest.mark.parametrize("flags", [[], [READ]])
@pytest.mark.parametrize("is_new", [False, True])
def test_our_own_spam_stamp_in_a_sorted_inbox_is_filed(
    make_mailboxes, store, folder, flags, is_new
):
    mail, raws = (
        make_mailboxes(store, folder),
        [stamped(SPAM), stamped(DOUBTFUL, spam_threshold=0.3)],
    )
    assert [header(raw, "X-Spam") for raw in raws] == ["Yes", "Yes"]
    if is_new:
        mail.look()
    for raw in raws:
        mail.add("INBOX", raw, *flags)
    mail.look(settle_days=0)
    assert [(mail.where(raw), mail.lesson(raw)) for raw in raws] == [(["Junk"], None)] * 2


@FILING
@pytest.mark.parametrize("is_at_once", [False, True])
def test_the_same_spam_in_two_accounts_is_filed_in_both(mail, is_at_once):
    for user in USERS:
        mail.add("INBOX", SPAM, READ, user=user)
        is_at_once or mail.look()
    mail.look(settle_days=0)
    assert [mail.where(SPAM, user) for user in USERS] == [["Junk"]] * 2
    mail.delete("Junk", SPAM), mail.look(settle_days=0)
    assert mail.lesson(SPAM) is None


@FILING
def test_the_same_spam_twice_in_one_account_is_filed_twice_and_is_no_rescue(mail):
    mail.add("INBOX", SPAM), mail.add("INBOX", SPAM), mail.look()
    others = SPAM.replace(b"ESMTP;", b"ESMTP id 2;"), b"Delivered-To: sales@example.net\n" + SPAM
    for again in others:
        mail.add("INBOX", again, READ), mail.look()
    for raw in (SPAM, SPAM, *others):
        mail.delete("Junk", raw), mail.look(settle_days=0)
    assert not mail.holds("INBOX") and mail.lesson(SPAM) is None


@FILING
def test_a_strangers_wrapper_is_judged_and_learned_as_it_arrived(mail):
    harmless = SPAM.partition(b"\n\n")[0] + b"\n\n" + HAM.partition(b"\n\n")[2]
    wrapper = SPAM.partition(b"From:")[0] + report_safe(harmless, report=PITCH * 3)
    command(harmless, "ham")
    mail.add("INBOX", wrapper), mail.look()
    mail.where(wrapper) == ["Junk"] and mail.move("Junk", "INBOX", wrapper), mail.look()
    mail.move("INBOX", "Junk", wrapper), mail.look()
    assert (mail.lesson(wrapper), mail.lesson(harmless)) == ("spam", "ham")


@FILING
def test_a_real_wrapper_is_judged_as_it_arrived_and_teaches_what_is_inside(mail):
    wrapper = report_safe(
        HAM,
        HAM,
        report=PITCH + GTUBE.encode(),
    )
    mail.add("INBOX", wrapper), mail.look()
    assert mail.where(wrapper) == ["Junk"]
    mail.move("Junk", "INBOX", wrapper), mail.look()
    assert mail.lesson(HAM) == "ham"


@FILING
@pytest.mark.parametrize("words", [b"[placeholder]", b"FOLDER INTERNAL DATA"])
def test_no_subject_keeps_mail_from_being_filed_or_taught(mail, words):
    raw = SPAM.replace(b"Subject:", b"Subject: " + words)
    mail.add("INBOX", raw), mail.look()
    mail.move("Junk", "Archive", raw), mail.look()
    assert mail.lesson(raw) == "ham"


@EVERY_WAY
@pytest.mark.parametrize("place", ["Junk.Archive", "Spam", "Trash"])
def test_spam_that_moves_on_stays_spam_until_it_is_rescued(mail, place):
    mail.add("INBOX", DOUBTFUL), mail.look()
    for source, target, label in [
        ("INBOX", "Junk", "spam"),
        ("Junk", place, "spam"),
        (place, "INBOX", "ham"),
    ]:
        mail.move(source, target, DOUBTFUL), mail.look(settle_days=0)
        assert (mail.where(DOUBTFUL), mail.lesson(DOUBTFUL)) == ([target], label)


@EVERY_WAY
@pytest.mark.parametrize("is_told_first", [False, True])
def test_only_a_move_to_good_mail_overrules_train(mail, is_told_first):
    mail.add("INBOX", DOUBTFUL), mail.look()
    mail.move("INBOX", "Junk", DOUBTFUL)
    is_told_first or mail.look()
    command(DOUBTFUL, "spam"), mail.look()
    mail.move("Junk", "Old", DOUBTFUL), mail.look()
    assert mail.lesson(DOUBTFUL) == "spam"
    mail.move("Old", "Archive", DOUBTFUL), mail.look()
    assert mail.lesson(DOUBTFUL) == "ham"


@EVERY_WAY
@pytest.mark.parametrize(
    ("before", "keyword", "label"),
    [([], "$Junk", "spam"), ([READ], "Junk", "spam"), ([], "Junk", None)],
)
def test_a_keyword_and_a_move_teach_at_once_unless_thunderbird_may_have_done_both(
    mail, before, keyword, label
):
    mail.add("INBOX", DOUBTFUL, *before), mail.look()
    mail.mark("INBOX", DOUBTFUL, keyword), mail.move("INBOX", "Junk", DOUBTFUL), mail.look()
    assert mail.lesson(DOUBTFUL) == label


@EVERY_WAY
@pytest.mark.parametrize("days", [100, 1_000])
@pytest.mark.parametrize("place", ["INBOX", "Junk"])
def test_a_rescue_teaches_however_long_it_was_in_junk(mail, monkeypatch, place, days):
    mail.add(place if mail.files else "Junk", SPAM), mail.look(), mail.look()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + days * 86_400)
    mail.look(learn_guesses=False)
    mail.move("Junk", "Trash", SPAM), mail.look()
    mail.move("Trash", "INBOX", SPAM), mail.look()
    assert (mail.where(SPAM), mail.lesson(SPAM)) == (["INBOX"], "ham")


@IN_MAILDIRS
@pytest.mark.parametrize("name", ["9,U=9,FMD5=0:2,S", "9:2,S"])
def test_a_senders_date_decides_nothing(mail, name):
    mail.add("INBOX", note()), mail.look()
    for place, raw in [("INBOX", SPAM), ("INBOX", HAM), ("Spam", b"X-Spam: Yes\n" + DOUBTFUL)]:
        path = mail.root / f"sam/{place}/cur/{len(raw)}{name}"
        path.write_bytes(f"Received: by mx; {formatdate()}\n".encode() + raw)
        os.utime(path, (parsedate_to_datetime(header(raw, "Date")).timestamp(),) * 2)
    mail.look()
    assert len(mail.holds("INBOX")) == 2 and not any(map(mail.lesson, (SPAM, HAM, DOUBTFUL)))


@IN_MAILDIRS
@pytest.mark.parametrize("name", ["9:2,S", "9,U=9:2,S"])
def test_old_mail_that_a_person_brings_to_the_inbox_is_not_filed(mail, name):
    mail.add("INBOX", HAM), mail.look()
    (path := mail.root / f"sam/INBOX/cur/{name}").write_bytes(SPAM)
    os.utime(path, (time.time() - 90 * 86_400,) * 2)
    mail.look()
    assert mail.where(SPAM) == ["INBOX"]


@IN_MAILDIRS
def test_a_folder_that_no_sync_has_filled_is_not_filed_in(mail):
    (mail.root / "sam/Junk/new/left-by-an-older-release").write_bytes(note())
    (mail.root / "sam/INBOX/new/1,U=1,FMD5=0:2,").write_bytes(SPAM)
    mail.look()
    assert mail.where(SPAM) == ["Spam"]


@IN_MAILDIRS
def test_a_watcher_with_another_owner_does_not_make_sort_forget(mail):
    mail.add("INBOX", SPAM), mail.look()
    run(
        "watch",
        "--once",
        "--user",
        "kim",
        "--inbox",
        mail.root / "sam/INBOX",
        "--spam",
        mail.root / "sam/Junk",
    )
    mail.move("Junk", "INBOX", SPAM), mail.look()
    assert (mail.where(SPAM), mail.lesson(SPAM)) == (["INBOX"], "ham")


@IN_MAILDIRS
def test_the_page_knows_a_spam_folder_that_only_sort_was_told_of(mail):
    (mail.root / "sam/Spam").rename(mail.root / "sam/Rubbish")
    mail.add("INBOX", SPAM), mail.look(spam=[mail.root / "sam/Rubbish"])
    assert mail.holds("Rubbish") == [SPAM]
    mail.refile(SPAM, "ham")
    assert mail.where(SPAM) == ["INBOX"]


@IN_MAILDIRS
def test_a_dry_run_gets_past_a_damaged_memory(mail, store):
    path = store / "watcher.sqlite"
    path.write_bytes(path.read_bytes()[: 5 * 4_096].ljust(path.stat().st_size, b"\xff"))
    mail.add("INBOX", SPAM)
    assert b"would move 1" in run("sort", "--dry-run", mail.root / "sam").stdout


@EVERY_WAY
def test_mail_that_is_read_and_left_is_learned_later_if_it_was_doubted(mail, monkeypatch):
    was_unsure = stamped(fresh(HAM) + b"More.\n", ham_threshold=1e-30)
    assert header(was_unsure, "X-Spam") == "Unsure"
    raws = fresh(HAM), fresh(DOUBTFUL), was_unsure
    for raw in raws:
        mail.add("INBOX", raw, READ)
    mail.add("INBOX", note())
    for days, labels in (0, [None] * 2), (life.DAYS_OF_DOUBT - 1, [None] * 2), (2, ["ham"] * 2):
        monkeypatch.setattr(time, "time", lambda now=time.time, days=days: now() + days * 86_400)
        mail.look(settle_days=0)
        assert [*map(mail.lesson, (*raws, note()))] == ["ham", *labels, None]


@EVERY_WAY
def test_old_read_mail_is_learned_whatever_the_filter_thinks_of_it(
    make_mailboxes, store, folder, monkeypatch
):
    mail, marked = make_mailboxes(store, folder), SPAM + b"More.\n"
    mail.add("INBOX", SPAM, READ), mail.add("INBOX", DOUBTFUL, READ)
    mail.add("INBOX", marked, READ, "$Junk")
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 90 * 86_400)
    mail.look()
    assert [(mail.where(x), mail.lesson(x)) for x in (SPAM, DOUBTFUL)] == [(["INBOX"], "ham")] * 2
    assert mail.lesson(marked) != "ham"


@IN_MAILDIRS
def test_mail_that_an_older_release_left_out_for_good_is_learned_in_time(mail, store, monkeypatch):
    mail.add("INBOX", doubted := fresh(DOUBTFUL), READ), mail.look(settle_days=0)
    with closing(sqlite3.connect(store / "watcher.sqlite")) as database, database:
        assert database.execute("SELECT state FROM deliveries").fetchall() == [("left",)]
        copies, deliveries = (
            [row[:width] for row in database.execute(f"SELECT * FROM {table}")]
            for table, width in (("copies", 9), ("deliveries", 16))
        )
        listings = database.execute("SELECT * FROM folders").fetchall()
    side_file.delete(files := DataFolder(str(store)), "watcher.sqlite")
    with closing(side_file.connect(files, "watcher.sqlite", STEPS[:3])) as old, old:
        old.executemany(f"INSERT INTO copies VALUES ({'?, ' * 9}0, 1, 0, 0, 0)", copies)
        old.executemany(f"INSERT INTO deliveries VALUES ({'?, ' * 16}0, 0)", deliveries)
        old.executemany("INSERT INTO folders VALUES (?, ?, ?, ?)", listings)
    mail.look(settle_days=0)
    assert mail.lesson(doubted) is None
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 22 * 86_400)
    mail.look(settle_days=0)
    assert mail.lesson(doubted) == "ham"


@pytest.mark.parametrize("make_mailboxes", ["watch"], indirect=True)
@pytest.mark.parametrize("command", ["status", "doctor"])
def test_what_is_not_learned_is_counted_with_its_reason(mail, command):
    mail.add("INBOX", fresh(DOUBTFUL), READ), mail.look(settle_days=0)
    mail.add("INBOX", fresh(HAM), READ), mail.add("INBOX", note()), mail.add("INBOX", note("More"))
    mail.look()
    said = run(command, status=None).stdout.decode()
    assert "4 inbox messages not learned: 2 unread; 1 not yet 7 days old; 1 doubted, and" in said


@EVERY_WAY
@pytest.mark.parametrize("starter", ["", "none"])
def test_a_new_store_still_learns_from_an_inbox(make_mailboxes, empty_store, folder, starter):
    mail = make_mailboxes(empty_store, folder)
    for raw in (note(), spam := fresh(SPAM)):
        mail.add("INBOX", raw, READ)
    mail.look(settle_days=0, starter=starter)
    assert mail.lesson(note()) == "ham" and (starter or mail.lesson(spam) is None)


@IN_MAILDIRS
def test_a_file_that_cannot_be_moved_is_moved_the_next_time(mail):
    (blocked := mail.root / "sam/Junk/new").rmdir(), blocked.touch()
    mail.add("INBOX", SPAM), mail.look()
    assert mail.where(SPAM) == ["INBOX"]
    blocked.unlink(), mail.look(), mail.look(settle_days=0)
    assert (mail.where(SPAM), mail.lesson(SPAM)) == (["Junk"], None)


@FILING
def test_a_crash_after_a_move_does_not_make_it_a_persons(mail, monkeypatch):
    def after(delivery, event, real=life.after):
        return 1 / 0 if event == life.Event.MOVED else real(delivery, event)

    mail.add("INBOX", SPAM)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(life, "after", after)
        mail.look()
    mail.look(settle_days=0)
    assert (mail.where(SPAM), mail.lesson(SPAM)) == (["Junk"], None)
    mail.move("Junk", "INBOX", SPAM), mail.look()
    assert mail.lesson(SPAM) == "ham"


@FILING
@pytest.mark.parametrize("start", [0, 4_096, 5 * 4_096])
def test_a_damaged_memory_is_rebuilt_and_changes_no_lesson(mail, store, start):
    rescued, filed, new, doubted = (
        SPAM,
        *(x.read_bytes() for x in sorted(SAMPLES.glob("untaught/spam-ph*"))),
        SPAM.replace(b"Subject:", b"Subject: 2"),
        DOUBTFUL,
    )
    with Filter() as spamfilter:
        spamfilter.learn(SPAM + b"Like it.\n", "spam")
    (
        mail.add("INBOX", rescued),
        mail.add("INBOX", filed),
        mail.add("INBOX", doubted, READ),
        mail.look(),
    )
    mail.mark("Junk", filed, READ), mail.move("Junk", "INBOX", rescued), mail.look()
    command(SPAM + b"Like it, and later.\n", "spam")
    with mail.engine() as engine:
        before = engine.overview(SITE).by_label()
    path = store / "watcher.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    path.write_bytes(path.read_bytes()[:start].ljust(path.stat().st_size, b"\xff"))
    mail.add("INBOX", new), mail.look(settle_days=0), mail.look(settle_days=0)
    places = [mail.where(raw) for raw in (rescued, filed, new, doubted)]
    assert places == [["INBOX"], ["Junk"], ["Junk"], ["INBOX"]]
    with mail.engine() as engine:
        assert (
            engine.overview(SITE).by_label() == before
            and (store / "watcher.sqlite.damaged").exists()
        )


@FILING
def test_the_engine_says_where_a_message_is_and_the_page_moves_it_from_there(mail):
    def places():
        with mail.engine() as engine:
            (found,) = engine.overview(SITE).whereabouts([(SITE, examined(SPAM).identities[0])])
        return [each.folder.rpartition(b"/")[2] for each in found if each.is_there]

    mail.add("INBOX", SPAM), mail.look()
    assert places() == [b"Junk"]
    mail.move("Junk", "Archive", SPAM)
    assert mail.refile(SPAM, "ham") == ("", "Archive", ()) and places() == [b"Archive"]
    move = mail.refile(SPAM, "spam")
    assert mail.where(SPAM) == ["Junk"]
    mail.refile(SPAM, move)
    assert mail.where(SPAM) == ["Archive"]
    assert mail.refile(SPAM, move).problem  # a second undo
    mail.delete("Archive", SPAM), mail.look()
    assert places() == []


@FILING
def test_undo_leaves_mail_that_a_person_has_moved_since_though_it_is_back_in_place(mail):
    mail.add("INBOX", SPAM), mail.look()
    rescue = mail.refile(SPAM, "ham")
    mail.move("INBOX", "Junk", SPAM), mail.look(), mail.move("Junk", "INBOX", SPAM)
    assert mail.refile(SPAM, rescue).problem == "it has been moved to the inbox in a mail program"
    mail.refile(SPAM, mail.refile(SPAM, "spam"))  # nor does a later move of ours hide theirs
    assert mail.refile(SPAM, rescue).problem
    mail.look()
    assert (mail.where(SPAM), mail.lesson(SPAM)) == (["INBOX"], "ham")


@IN_MAILDIRS
@pytest.mark.parametrize("was_sorted", [False, True])
def test_the_page_finds_a_message_under_any_number_of_newer_ones(mail, was_sorted):
    mail.add("INBOX" if was_sorted else "Junk", SPAM)
    was_sorted and mail.look()
    for number in range(600):
        (mail.root / f"sam/Junk/new/{2_000_000_000 + number}").write_bytes(note(number))
    mail.refile(SPAM, "ham")
    assert mail.where(SPAM) == ["INBOX"]


@FILING
def test_filing_logs_no_subject_and_no_name(mail, caplog):
    caplog.set_level("INFO", "spamfilter")
    mail.add("INBOX", SPAM), mail.look()
    (facts,) = (record.facts for record in caplog.records if record.msg == "moved")
    assert facts.keys() == {"door", "verdict", "score", "reason", "message_id"}
