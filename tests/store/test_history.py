import json
import os
import sqlite3
import time
from contextlib import closing

import pytest

from spamfilter.config.owners import EVERYONE, SITE
from spamfilter.engine import Lesson
from spamfilter.engine.wording import why
from spamfilter.engine.wording.names import name_of
from spamfilter.models.explanation import Explanation
from spamfilter.store.history import Entry, Search
from spamfilter.store.history_writing import insert
from tests.support.mail import HAM, maildir
from tests.support.mailboxes import Mailboxes
from tests.support.running import run


def test_adding_a_row_takes_no_more_steps_in_a_long_history(empty_store):
    steps = []
    with Mailboxes(empty_store).engine() as engine, engine.history(EVERYONE).open() as database:
        database.set_progress_handler(lambda: steps.append(steps.pop() + 1), 1)
        for _ in range(300):
            steps.append(0)
            mail = Entry(0, 0, SITE, os.urandom(16), "", "", "ham", 0, 0, "smtp", "delivered")
            insert(database, mail, Explanation([], []), Lesson(SITE, b"", None, 0, "told", 0))
    assert steps[-1] < 2 * steps[1]


@pytest.mark.parametrize("command", ["sort", "check"])
def test_rows_expire_with_no_daemon(store, folder, monkeypatch, command):
    monkeypatch.setenv("SPAMFILTER_HISTORY", "true")
    (maildir(folder / "mail") / "new/a").write_bytes(HAM)
    run("sort", folder / "mail")
    with closing(sqlite3.connect(store / "history.sqlite", isolation_level=None)) as history:
        assert history.execute("UPDATE mail SET time = time - 31 * 86400").rowcount == 1
        run(command, folder / "mail" if command == "sort" else "-", stdin=HAM)
        assert history.execute("SELECT * FROM mail, details").fetchall() == []


def test_an_older_releases_row_for_several_people_is_listed_and_erased_for_each(store, folder):
    (maildir(folder / "mail") / "new/a").write_bytes(HAM)
    run("sort", folder / "mail", "--trial")
    with closing(sqlite3.connect(store / "history.sqlite", isolation_level=None)) as history:
        history.execute("UPDATE mail SET sharers = 'ada' || char(10) || 'kim'")
    assert [run("log", "--user", x).stdout.count(b"\n") for x in ("kim", "sam")] == [1, 0]
    run("users", "--erase", "ada")
    assert run("log").stdout == b""


@pytest.mark.parametrize("step", [1, -1])
def test_sieves_verdict_replaces_the_milters_in_either_order(empty_store, step):
    door = Entry(0, time.time(), SITE, b"a", "", "", "ham", 0, -9, "milter", "stamped", "shared")
    own = door._replace(time=door.time + 1, verdict="spam", door="sieve", reason="blocked")
    lesson = Lesson(SITE, b"a", None, None, "told", 0)
    with Mailboxes(empty_store).engine() as engine:
        with (history := engine.history(EVERYONE)).open() as database:
            for row in [door._replace(recipient="info@"), own][::step]:
                insert(database, row, Explanation([], []), lesson)
        (found,) = history.recent(Search())
    assert found == door._replace(id=1, recipient="info@", verdict="spam", reason="blocked")


OLDER_ROW = {
    "terms": [
        ["junked: it has words of spam", 4],
        ["caution: it is unlike any mail that was taught", -1],
        ["sender: you have written to this address", -6],
    ],
    "evidence": [["conduct: it marks itself urgent", 1], ["header: from: ada", -1], ["word: a", 2]],
}


@pytest.mark.parametrize("kept", [OLDER_ROW, OLDER_ROW["evidence"]])
def test_a_row_whose_weights_are_named_in_words_is_still_explained(empty_store, kept):
    with Mailboxes(empty_store).engine() as engine:
        with (history := engine.history(EVERYONE)).open() as database:
            mail = Entry(0, time.time(), SITE, b"1", "", "", "ham", 0, 0, "smtp", "delivered")
            insert(database, mail, Explanation([], []), Lesson(SITE, b"", None, 0, "told", 0))
            database.execute("UPDATE details SET evidence = ?", [json.dumps(kept)])
        found = history.one(1).why
    assert [[name_of(x), x.amount] for x in found.evidence] == OLDER_ROW["evidence"]
    if kept is OLDER_ROW:
        assert why.sentence("ham", "model", found, "", "") == "You have written to this address."
        assert why.sentence("spam", "model", found, "", "") == "It is like spam that came before."
