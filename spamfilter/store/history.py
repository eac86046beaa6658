"""Recent mail, for the review page and `spamfilter log`.

It holds senders, subjects and the strongest words, so it is written only for the setting
`history`, a page or a trial, and rows expire. Losing it loses no lesson. New mail
is added by history_writing.py.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from spamfilter.config.owners import Owner, Scope, only
from spamfilter.config.settings import Settings
from spamfilter.errors import InputError, TemporaryError
from spamfilter.features.groups import Group
from spamfilter.lookups import findings
from spamfilter.lookups.findings import Findings
from spamfilter.models.explanation import Cause, Explanation, Term, Weight
from spamfilter.store.lessons import Lesson
from spamfilter.store.migrations import history as formats
from spamfilter.system import side_file
from spamfilter.system.data_folder import DataFolder
from spamfilter.verdict import Reason

FILE = "history.sqlite"
SIEVE = "sieve"  # the door at which a recipient's own verdict replaces a shared one
_CAUSES: dict[object, Cause] = {x.value: x for kind in (Term, Reason, Group) for x in kind}
_MOST_ROWS = 250_000
_HIDDEN = {"owner", "identity", "model", "peer", "address", "queue_ids", "marks", "rule", "list_id"}


class Entry(NamedTuple):
    id: int
    time: float
    owner: Owner
    identity: bytes
    sender: str
    subject: str
    verdict: str
    probability: float
    score: float
    door: str
    outcome: str
    reason: str = Reason.MODEL
    place: str = ""  # the maildir or account where we filed it
    recipient: str = ""
    model: Owner | None = None  # whose model scored it; unknown in rows from format 1
    peer: str = ""  # "spam" or "ham": where a provider filed it
    address: str = ""  # of the sender, as it was parsed
    queue_ids: str = ""  # what the mail servers before and after us call it, with a space between
    marks: str = "[]"  # the `PeerMark`s of other filters in its headers, as JSON
    rule: str = ""  # the one that decided: its owner, a space, and its pattern
    list_id: str = ""

    @classmethod
    def stored(cls, row: tuple[Any, ...]) -> "Entry":
        found = cls(*row)
        model = None if found.model is None else Owner(found.model)
        return found._replace(owner=Owner(found.owner), model=model)

    @property
    def name(self) -> str:
        """A name for the message. `id` will not do: ids restart when the history is deleted."""
        return self.identity.hex()[:12]

    @property
    def path(self) -> str:
        return f"/mail/{self.id}?message={self.name}"

    def as_json(self) -> dict[str, object]:
        facts = {name: value for name, value in self._asdict().items() if name not in _HIDDEN}
        return {"user": self.owner.user, **facts, "queue_id": self.queue_ids.partition(" ")[0]}


class Details(NamedTuple):
    entry: Entry
    why: Explanation  # its terms and its strongest evidence
    lesson: Lesson  # which has no label yet
    findings: Findings


class Judged(NamedTuple):
    """As much of an `Entry` as counting needs."""

    id: int
    user: str  # its `Owner`
    identity: bytes
    verdict: str
    score: float
    reason: str


class Named(NamedTuple):
    """A message that was taught from a file, and so may have no row."""

    identity: bytes
    sender: str
    subject: str


class Search(NamedTuple):
    text: str = ""  # words, each in the sender, subject, recipient or a queue ID
    sender: str = ""
    verdict: str = ""
    before: int = 0  # an id
    limit: int = 50
    with_shared: bool = False  # such a row names its other recipients, so no page shows it
    since: float = 0


_MINE = "+owner = coalesce(?, owner)"
_RECENT = f"time >= ? AND {_MINE}"
SELECT = f"SELECT {', '.join(Entry._fields)} FROM mail"


class History:
    FILE = FILE

    def __init__(self, folder: DataFolder, settings: Settings, scope: Scope, patience: int) -> None:
        """`patience` is the seconds to wait for another program that is writing."""
        self._folder = folder
        self._settings = settings
        self._patience = patience
        self._only = only(scope)
        self._path = folder.path(FILE)

    def exists(self) -> bool:
        return os.path.exists(self._path)

    def is_kept(self) -> bool:
        settings = self._settings
        return bool(self.exists() or settings.history or settings.web or settings.trial)

    def demand(self) -> bool:
        """Whether a history exists yet. Raises if the settings keep none."""
        if not self.is_kept():
            remedy = "set history = true in the config file, or serve with --web"
            raise InputError(f"there is no history; {remedy}")
        return self.exists()

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        try:
            database = side_file.connect(self._folder, FILE, formats.STEPS, self._patience)
            with closing(database), database:
                yield database
        except (OSError, sqlite3.Error) as error:
            problem = f"cannot use the history {self._path}: {error}"
            raise TemporaryError(f"{problem}; check the disk, or delete that file") from None

    def expire(self) -> None:
        """Delete old rows. Where there are none, that takes no lock."""
        if not self.exists():
            return
        with self.open() as database:
            for table in ("mail", "names"):
                last = f"(SELECT max(rowid) FROM {table})"
                old = f"FROM {table} WHERE time < ? OR rowid <= {last} - {_MOST_ROWS}"
                if database.execute(f"SELECT 1 {old} LIMIT 1", (self._oldest(),)).fetchall():
                    database.execute(f"DELETE {old}", (self._oldest(),))

    def erase(self) -> int:
        """Delete one person's rows, shared ones included; or for everyone, the whole file."""
        if self._only is None:
            side_file.delete(self._folder, FILE)
        if not self.exists():
            return 0
        with self.open() as database:
            sql = f"DELETE FROM mail WHERE owner = ? OR {formats.IS_SHARED_WITH}"
            count = database.execute(sql, (self._only, self._only)).rowcount
            for table in ("digests", "names"):
                database.execute(f"DELETE FROM {table} WHERE owner = ?", (self._only,))
            database.commit()
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return count

    def owners(self) -> set[Owner]:
        rows = self._query("SELECT DISTINCT owner FROM mail") if self.exists() else []
        return {Owner(owner) for (owner,) in rows}

    def recent(self, search: Search) -> list[Entry]:
        where, values = self._matching(search)
        sql = f"{SELECT} WHERE {where} ORDER BY id DESC LIMIT ?"
        return self._entries(sql, *values, search.limit)

    def doubtful(self, limit: int) -> list[Entry]:
        """What was junked against our verdict, the best first; then what we are least sure of."""
        where = f"{formats.DISPUTED} AND +{_RECENT} ORDER BY score"
        disputed = self._entries(f"{SELECT} WHERE {where} LIMIT ?", *self._recent(), limit)
        where = (
            f"(verdict = 'unsure' OR abs(score) < 5) AND +{_RECENT} ORDER BY abs(score), id DESC"
        )
        unsure = self._entries(f"{SELECT} WHERE {where} LIMIT ?", *self._recent(), limit)
        return [*dict.fromkeys(disputed + unsure)]

    def one(self, number: int) -> Details | None:
        rows = self.numbered([number])
        select = "SELECT evidence, recipe, features, facts FROM details WHERE id = ?"
        if not rows or not (details := self._query(select, number)):
            return None
        mail, (evidence, recipe, features, facts) = rows[0], details[0]
        lesson = Lesson(mail.owner, mail.identity, None, mail.time, "told", 0, 0, recipe, features)
        facts = json.loads(facts)
        found = findings.parsed(facts.pop("findings", ""))
        return Details(mail, _explanation(json.loads(evidence)), lesson._replace(**facts), found)

    def with_features(self, numbers: Iterable[int]) -> list[tuple[Entry, bytes]]:
        """The features are as a lesson would have them."""
        select = f"SELECT features, {', '.join(Entry._fields)} FROM mail JOIN details USING (id)"
        rows = self._for_each(f"{select} WHERE id = ? AND {_RECENT}", numbers)
        return [(Entry.stored(row[1:]), row[0]) for row in rows]

    def about(self, identities: Iterable[bytes]) -> dict[bytes, Entry]:
        """A row for each of these messages that has one."""
        sql = f"{SELECT} INDEXED BY by_identity WHERE identity = ? AND {_RECENT}"
        return {x.identity: x for x in map(Entry.stored, self._for_each(sql, identities))}

    def name(self, some: Sequence[Named]) -> None:
        """Remember the owner's messages, so that their lessons can be told apart."""
        now = time.time()
        rows = [(x, self._only, now, *text, "\n".join(text).casefold()) for x, *text in some]
        with self.open() as database:
            database.executemany("REPLACE INTO names VALUES (?, ?, ?, ?, ?, ?)", rows)

    def described(self, identities: Sequence[bytes]) -> dict[bytes, Entry | Named]:
        """For each of these messages, its row, or else what `name` was told of it."""
        sql = f"SELECT identity, sender, subject FROM names WHERE identity = ? AND {_RECENT}"
        named = {row[0]: Named(*row) for row in self._for_each(sql, identities)}
        return named | self.about(identities)

    def identities(self, text: str) -> set[bytes]:
        """The identities of the messages that a search for these words finds."""
        where, values = self._matching(Search(text))
        sql = " UNION ".join(f"SELECT identity FROM {x} WHERE {where}" for x in ("mail", "names"))
        return {identity for (identity,) in self._query(sql, *values, *values)}

    def judged(self, since: float) -> list[Judged]:
        """All that was not deferred, the newest first."""
        select = "SELECT id, owner, identity, verdict, score, reason FROM mail"
        sql = f"{select} WHERE +{_RECENT} AND outcome != 'deferred' ORDER BY id DESC"
        rows = self._query(sql, max(since, self._oldest()), self._only) if self.exists() else []
        return [*map(Judged._make, rows)]

    def numbered(self, numbers: Sequence[int]) -> list[Entry]:
        where = f"id IN ({', '.join('?' * len(numbers))}) AND {_RECENT} ORDER BY id DESC"
        return self._entries(f"{SELECT} WHERE {where}", *numbers, *self._recent())

    def since_digest(self, is_all: bool) -> tuple[list[Entry], int]:
        """What was called spam or junked since `note_digest`, and the id to give that next."""
        marks = self._query("SELECT last FROM digests WHERE owner = ?", self._only or "")
        ((last,),) = self._query("SELECT coalesce(max(id), 0) FROM mail")
        where, values = self._matching(Search(before=last + 1, with_shared=True))
        sql = f"{SELECT} WHERE {where} AND id > ? AND (verdict = 'spam' OR outcome = 'junked')"
        return self._entries(sql, *values, marks[0][0] if marks and not is_all else 0), last

    def note_digest(self, last: int) -> None:
        self._query("REPLACE INTO digests VALUES (?, ?)", self._only or "", last)

    def verdicts_by_day(self) -> list[tuple[str, str, int]]:
        day = "date(time + ?, 'unixepoch')"
        sql = f"SELECT {day}, verdict, count(*) FROM mail WHERE {_RECENT} GROUP BY 1, 2"
        return self._query(sql, time.localtime().tm_gmtoff, *self._recent())

    def scores(self, widest: int) -> list[tuple[int, str, int]]:
        """How many of each verdict fall on each whole log odds."""
        step = f"CAST(max(min(score, {widest - 1}), -{widest}) + {widest} AS INTEGER) - {widest}"
        sql = f"SELECT {step}, verdict, count(*) FROM mail WHERE {_RECENT} GROUP BY 1, 2"
        return self._query(sql, *self._recent())

    def _matching(self, search: Search) -> tuple[str, list[object]]:
        tests = {
            "instr(substr(words, 1, instr(words, char(10))), ?)": search.sender.casefold(),
            "verdict = ?": search.verdict,
            "id < ?": search.before,
            "+time >= ?": max(search.since, self._oldest()),
        }
        used = [(test, value) for test, value in tests.items() if value]
        used += [("instr(words, ?)", word) for word in search.text.casefold().split()[:20]]
        where, values = [test for test, _ in used], [value for _, value in used]
        if self._only is not None:
            where.append(
                f"(owner = ? OR {formats.IS_SHARED_WITH})" if search.with_shared else "owner = ?"
            )
            values += [self._only] * where[-1].count("?")
        return " AND ".join(where), values

    def _recent(self) -> tuple[float, Owner | None]:
        """The values that `_RECENT` takes."""
        return self._oldest(), self._only

    def _oldest(self) -> float:
        return time.time() - self._settings.history_days * 86_400

    def _entries(self, sql: str, *values: object) -> list[Entry]:
        return [*map(Entry.stored, self._query(sql, *values))]

    def _for_each(self, sql: str, keys: Iterable[object]) -> list[Any]:
        """`sql` takes a key, and then the values of `_RECENT`."""
        if not self.exists():
            return []
        with self.open() as database:
            return [row for x in keys for row in database.execute(sql, (x, *self._recent()))]

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self.open() as database:
            return database.execute(sql, values).fetchall()


def _explanation(kept: Any) -> Explanation:
    if not (isinstance(kept, dict) and "weights" in kept):
        return formats.explanation(kept)
    terms, evidence = (
        [Weight(_CAUSES[cause], amount, token) for cause, amount, token in some]
        for some in kept["weights"]
    )
    return Explanation(terms, evidence)
