"""Recent mail, for the review page and `spamfilter log`.

It holds senders, subjects and the strongest words, so it is written only while the page is on, and
rows expire. It is no part of the store: losing it loses no lesson. recorder.py writes the rows.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from spamfilter import side_file
from spamfilter.engine import Engine, Lesson
from spamfilter.errors import TemporaryError

_FILE = "history.sqlite"
_FORMAT_1 = """
CREATE TABLE IF NOT EXISTS mail (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, owner TEXT, identity BLOB, sender TEXT,
    subject TEXT, verdict TEXT, probability REAL, score REAL, door TEXT, outcome TEXT, words TEXT);
CREATE TABLE IF NOT EXISTS details (
    id INTEGER PRIMARY KEY, evidence TEXT, recipe INTEGER, features BLOB);
CREATE INDEX IF NOT EXISTS by_time ON mail (time, verdict, score);
CREATE INDEX IF NOT EXISTS by_doubt ON mail (abs(score)) WHERE verdict = 'unsure' OR abs(score) < 5;
CREATE TRIGGER IF NOT EXISTS with_details AFTER DELETE ON mail
    BEGIN DELETE FROM details WHERE id = old.id; END
"""
_STEPS = [_FORMAT_1]
_MOST_ROWS = 250_000


class Entry(NamedTuple):
    id: int
    time: float
    owner: str
    identity: bytes
    sender: str
    subject: str
    verdict: str
    probability: float
    score: float
    door: str
    outcome: str

    def as_json(self) -> dict[str, object]:
        facts = self._asdict()
        del facts["identity"]
        return {"user": facts.pop("owner") or None, **facts}


class Search(NamedTuple):
    text: str = ""  # in the sender or the subject
    sender: str = ""
    verdict: str = ""
    owner: str = ""
    before: int = 0  # an id
    limit: int = 50


_SELECT = f"SELECT {', '.join(Entry._fields)} FROM mail"


class History:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._path = engine.folder.path(_FILE)

    def exists(self) -> bool:
        return os.path.exists(self._path)

    def delete(self) -> None:
        side_file.delete(self._engine.folder, _FILE)

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        try:
            database = side_file.connect(self._engine.folder, _FILE, _STEPS)
            with closing(database), database:
                yield database
        except (OSError, sqlite3.Error) as error:
            problem = f"cannot use the history {self._path}: {error}"
            raise TemporaryError(f"{problem}; check the disk, or delete that file") from None

    def expire(self) -> None:
        with self.open() as database:
            database.execute("DELETE FROM mail WHERE time < ?", (self._oldest(),))
            database.execute(
                "DELETE FROM mail WHERE id <= (SELECT max(id) FROM mail) - ?", (_MOST_ROWS,)
            )

    def erase(self, owner: str) -> int:
        if not self.exists():
            return 0
        with self.open() as database:
            count = database.execute("DELETE FROM mail WHERE owner = ?", (owner,)).rowcount
            database.commit()
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return count

    def recent(self, search: Search) -> list[Entry]:
        tests = {
            "instr(words, ?)": search.text.casefold(),
            "instr(substr(words, 1, instr(words, char(10))), ?)": search.sender.casefold(),
            "verdict = ?": search.verdict,
            "owner = ?": search.owner,
            "id < ?": search.before,
            "+time >= ?": self._oldest(),
        }
        used = {test: value for test, value in tests.items() if value}
        sql = f"{_SELECT} WHERE {' AND '.join(used)} ORDER BY id DESC LIMIT ?"
        return [Entry(*row) for row in self._query(sql, *used.values(), search.limit)]

    def doubtful(self, limit: int) -> list[Entry]:
        """The least sure first."""
        where = "(verdict = 'unsure' OR abs(score) < 5) AND +time >= ?"
        sql = f"{_SELECT} WHERE {where} ORDER BY abs(score), id DESC LIMIT ?"
        return [Entry(*row) for row in self._query(sql, self._oldest(), limit)]

    def one(self, number: int) -> tuple[Entry, list[tuple[str, float]], Lesson] | None:
        """The row, its strongest evidence, and its lesson, which has no label yet."""
        rows = self._query(f"{_SELECT} WHERE id = ? AND time >= ?", number, self._oldest())
        details = self._query("SELECT evidence, recipe, features FROM details WHERE id = ?", number)
        if not rows or not details:
            return None
        mail, (evidence, recipe, features) = Entry(*rows[0]), details[0]
        lesson = Lesson(mail.owner, mail.identity, None, mail.time, "told", 0, 0, recipe, features)
        return mail, json.loads(evidence), lesson

    def verdicts_by_day(self) -> list[tuple[str, str, int]]:
        day = "date(time + ?, 'unixepoch')"
        sql = f"SELECT {day}, verdict, count(*) FROM mail WHERE time >= ? GROUP BY 1, 2"
        return self._query(sql, time.localtime().tm_gmtoff, self._oldest())

    def scores(self, widest: int) -> list[tuple[int, str, int]]:
        """How many of each verdict fall on each whole log odds."""
        step = f"CAST(max(min(score, {widest - 1}), -{widest}) + {widest} AS INTEGER) - {widest}"
        sql = f"SELECT {step}, verdict, count(*) FROM mail WHERE time >= ? GROUP BY 1, 2"
        return self._query(sql, self._oldest())

    def _oldest(self) -> float:
        return time.time() - self._engine.settings.history_days * 86_400

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self.open() as database:
            return database.execute(sql, values).fetchall()


def insert(database: sqlite3.Connection, mail: Entry, evidence: object, lesson: Lesson) -> None:
    words = f"{mail.sender}\n{mail.subject}".casefold()
    row = database.execute(f"INSERT INTO mail VALUES (NULL{', ?' * 11})", (*mail[1:], words))
    details = (row.lastrowid, json.dumps(evidence), lesson.recipe, lesson.features)
    database.execute("INSERT INTO details VALUES (?, ?, ?, ?)", details)
