"""The ledger's tables and every query on them, for SQLite and PostgreSQL alike.

Each writer first locks the one row of `spamfilter_ledger` and takes its positions from there. So
positions become visible in order, which a sequence would not promise, and a follower skips none.
Deleting rows raises `epoch`, which tells followers and snapshots to look again.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from spamfilter.config.owners import Owner
from spamfilter.store.lessons import (
    Choice,
    Held,
    Known,
    Lesson,
    Listed,
    Live,
    OfSender,
    Outcome,
    is_later,
    weigh,
)
from spamfilter.store.migrations import Query

_STORED = [name for name in Lesson._fields if name not in ("former", "is_undoing", "keys")]
_stored = attrgetter(*_STORED)
_NAMES = ("position", "revises", *_STORED)
_COLUMNS = ", ".join(_NAMES)
_PUT = (
    f"INSERT INTO spamfilter_lessons ({_COLUMNS}) VALUES ({', '.join('?' * len(_NAMES))}) "
    "ON CONFLICT (owner, identity) DO UPDATE SET "
) + ", ".join(f"{name} = excluded.{name}" for name in _NAMES)
_BATCH = 200
_RECORD = 200  # how many of a sender's latest lessons are consulted
_NEW, _REVISED, _REFRESHED = range(3)  # the values of `revises`


class Database(Protocol):
    """Raises only SpamfilterError. A database that is not there yet reads as empty."""

    name: str  # for messages to people, so it has no password

    def read(self, sql: str, *values: object) -> list[Any]: ...

    def reading(self) -> AbstractContextManager[Query]:
        """A transaction that sees one moment, and holds up no writer."""

    def writing(self) -> AbstractContextManager[Query]:
        """A transaction that holds the writers' lock, and is on disk when it ends."""

    def close(self) -> None: ...


class Mark(NamedTuple):
    """A moment in a ledger's life."""

    id: str = ""
    position: int = 0
    epoch: int = 0

    def leads_to(self, later: "Mark") -> bool:
        return self.id == later.id and self.position <= later.position


class Head(NamedTuple):
    mark: Mark = Mark()
    began: int = 0  # the format in which its oldest lessons may have been stored
    secret: str = ""


class Unpooled(NamedTuple):
    """What users have taught since some position."""

    lessons: int = 0
    withdrawn: int = 0  # those among them that revise or forget another
    since: float = 0  # the time of the first of those


class LedgerRow(NamedTuple):
    position: int
    revises: int  # whether it replaces a lesson that a model may have learned, or only its features
    lesson: Lesson


def head_of(query: Query) -> Head:
    select = "SELECT id, position, epoch, coalesce(began, 1), coalesce(secret, '')"
    found = query(f"{select} FROM spamfilter_ledger")
    if not found:
        return Head()
    ((*mark, began, secret),) = found
    return Head(Mark(*mark), began, secret)


def set_head(query: Query, head: Head) -> None:
    columns = "id = ?, position = ?, epoch = ?, began = ?, secret = ?"
    query(f"UPDATE spamfilter_ledger SET {columns}", *head.mark, head.began, head.secret)


def rows_after(query: Query, position: int, last: int) -> Iterator[LedgerRow]:
    select = f"SELECT {_COLUMNS} FROM spamfilter_lessons WHERE position > ? AND position <= ?"
    while batch := query(f"{select} ORDER BY position LIMIT {_BATCH}", position, last):
        yield from (LedgerRow(at, revises, Lesson(*rest)) for at, revises, *rest in batch)
        position = batch[-1][0]


def put(query: Query, row: LedgerRow) -> None:
    lesson = row.lesson
    if not lesson.taught:  # format 1 did not keep it
        lesson = lesson._replace(taught=lesson.decided)
    query(_PUT, row.position, row.revises, *_stored(lesson))


def _known(query: Query, owner: str, identities: Sequence[bytes]) -> Known | None:
    select = f"SELECT {', '.join(Known._fields)} FROM spamfilter_lessons"
    for identity in identities:
        if found := query(f"{select} WHERE owner = ? AND identity = ?", owner, identity):
            return Known(*found[0])
    return None


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database

    def head(self) -> Head:
        return head_of(self.database.read)

    def known(self, owner: str, *identities: bytes) -> Known | None:
        return _known(self.database.read, owner, identities)

    def record(self, lessons: Iterable[Lesson]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        with self.database.writing() as query:
            start = position = head_of(query).mark.position
            for lesson in lessons:
                known = _known(query, lesson.owner, (lesson.identity, *lesson.former))
                if lesson.is_undoing:
                    outcomes.append("relabelled" if lesson.label else "forgotten")
                    put(query, LedgerRow(position := position + 1, _REVISED, lesson))
                    continue
                lesson = lesson._replace(identity=(known or lesson).identity, taught=time.time())
                outcome = weigh(lesson, known)
                outcomes.append(outcome)
                if outcome == "overruled":
                    continue
                if known and lesson.label == known.label:
                    # The label is unchanged, but record the time, so that an older move cannot win.
                    is_act = lesson.origin != "left" and is_later(lesson, known)
                    kept = lesson if is_act else known
                    origin = "told" if known.origin == "told" else kept.origin
                    lesson = lesson._replace(origin=origin, decided=kept.decided)
                    lesson = lesson._replace(corrects=known.corrects, taught=known.taught or 0)
                    if is_act and known.origin == "left":  # now it decides its near copies
                        lesson = lesson._replace(taught=time.time())
                        put(query, LedgerRow(position := position + 1, _REVISED, lesson))
                        continue
                    if outcome != "refreshed":
                        update = "UPDATE spamfilter_lessons SET origin = ?, decided = ?"
                        values = (lesson.origin, lesson.decided, lesson.owner, lesson.identity)
                        if is_act:
                            query(f"{update} WHERE owner = ? AND identity = ?", *values)
                        continue
                if outcome == "relabelled":
                    lesson = lesson._replace(corrects=1)
                position += 1
                revises = _REFRESHED if outcome == "refreshed" else _REVISED if known else _NEW
                put(query, LedgerRow(position, revises, lesson))
            if position > start:
                query("UPDATE spamfilter_ledger SET position = ?", position)
        return outcomes

    def undoing(self, owner: Owner, identity: bytes) -> Lesson:
        """The lesson that would restore this message's row to its present state."""
        select = f"SELECT {', '.join(_STORED)} FROM spamfilter_lessons"
        found = self.database.read(f"{select} WHERE owner = ? AND identity = ?", owner, identity)
        # If there was no row, the placeholder that undo leaves must not block any later lesson.
        lesson = Lesson(*found[0]) if found else Lesson(owner, identity, None, None, "left", 0)
        return lesson._replace(owner=owner, is_undoing=True)

    def has_rows(self, owner: str) -> bool:
        """Whether the owner has a model of their own."""
        select = "SELECT 1 FROM spamfilter_lessons WHERE owner = ? AND label IS NOT NULL LIMIT 1"
        return bool(self.database.read(select, owner))

    def tail(self, owner: str, after: int, most: int) -> list[tuple[int, int, str | None]]:
        """The position, `revises` and label of the owner's next rows."""
        select = "SELECT position, revises, label FROM spamfilter_lessons"
        where = f"WHERE owner = ? AND position > ? AND revises < {_REFRESHED} ORDER BY 1 LIMIT ?"
        return self.database.read(f"{select} {where}", owner, after, most)

    def users_changes(self, after: int) -> Unpooled:
        revised = f"FILTER (WHERE revises = {_REVISED})"
        select = f"SELECT count(*), count(*) {revised}, coalesce(min(taught) {revised}, 0)"
        where = "WHERE +owner > '' AND position > ?"
        return Unpooled(*self.database.read(f"{select} FROM spamfilter_lessons {where}", after)[0])

    def users_since(self, after: int) -> list[str]:
        """The users who have rows after this position, the latest teacher first."""
        test = "+owner > '' AND position > ?" if after else "owner > '' AND +position > ?"
        select = f"SELECT owner FROM spamfilter_lessons WHERE {test} GROUP BY 1"
        return [x for (x,) in self.database.read(f"{select} ORDER BY max(position) DESC", after)]

    def live(self, owner: str | None) -> tuple[Mark, list[Live]]:
        """The owner's lessons, or everyone's."""
        select = f"SELECT {', '.join(Live._fields)} FROM spamfilter_lessons WHERE label IS NOT NULL"
        only, values = ("", ()) if owner is None else (" AND owner = ?", (owner,))
        with self.database.reading() as query:
            return head_of(query).mark, [Live(*row) for row in query(select + only, *values)]

    def listing(self, owner: str | None, choice: Choice) -> list[Listed]:
        """The owner's lessons, or everyone's, the newest first."""
        taught = "coalesce(taught, decided)"
        tests = {"owner = ?": owner, "label = ?": choice.label}
        used = {test: value for test, value in tests.items() if value is not None}
        where = ["label IS NOT NULL", *used, f"{taught} >= ?", f"{taught} < ?"]
        where.append(f"origin IN ({', '.join('?' * len(choice.origins))})")
        select = f"SELECT {taught}, {', '.join(Listed._fields[1:])} FROM spamfilter_lessons"
        values = *used.values(), choice.since, choice.until, *choice.origins, choice.limit
        sql = f"{select} WHERE {' AND '.join(where)} ORDER BY 1 DESC, position DESC LIMIT ?"
        return [Listed(at, Owner(x), *rest) for at, x, *rest in self.database.read(sql, *values)]

    def from_sender(self, owners: Sequence[str], sender: str) -> list[OfSender]:
        """Each owner's latest lessons about this sender's mail."""
        select = f"SELECT {', '.join(OfSender._fields)} FROM spamfilter_lessons WHERE sender > ''"
        sql = f"{select} AND sender = ? AND owner = ? ORDER BY decided DESC LIMIT {_RECORD}"
        return [OfSender(*x) for owner in owners for x in self.database.read(sql, sender, owner)]

    def with_checks(self, texts: tuple[str, str], most: int) -> list[tuple[str, str]]:
        """The label and checks of everyone's latest lessons whose checks hold either text.

        Weak spam lessons are left out. This is for a local ledger.
        """
        select = "SELECT label, checks FROM spamfilter_lessons INDEXED BY spamfilter_senders"
        where = "sender > '' AND (instr(checks, ?) OR instr(checks, ?))"
        where += " AND (label != 'spam' OR (label = 'spam' AND origin != 'left'))"
        return self.database.read(
            f"{select} WHERE {where} ORDER BY decided DESC LIMIT ?", *texts, most
        )

    def senders_named(self, owners: Sequence[str], name: str) -> list[str]:
        """The senders whose good mail had this display name."""
        select = "SELECT sender FROM spamfilter_lessons WHERE name > '' AND name = ?"
        sql = f"{select} AND owner IN (?, ?) AND label != 'spam' LIMIT 5"
        return [sender for (sender,) in self.database.read(sql, name, owners[0], owners[-1])]

    def held(self, positions: Sequence[int]) -> Iterator[Held]:
        """Yield the lessons at these positions, skipping any that were forgotten or replaced."""
        select = f"SELECT {', '.join(Held._fields)} FROM spamfilter_lessons WHERE label IS NOT NULL"
        for start in range(0, len(positions), _BATCH):
            batch = positions[start : start + _BATCH]
            marks = ", ".join("?" * len(batch))
            rows = self.database.read(f"{select} AND position IN ({marks})", *batch)
            found = {row[0]: Held(*row) for row in rows}
            yield from (found[position] for position in batch if position in found)

    def counts(self, owner: str | None = None) -> dict[Owner, dict[str, int]]:
        """Live lessons by owner and label."""
        return self._counts("") if owner is None else self._counts("AND owner = ?", owner)

    def users_counts(self) -> dict[Owner, dict[str, int]]:
        """The same for every owner but the site."""
        return self._counts("AND owner > ''")

    def _counts(self, only: str, *values: str) -> dict[Owner, dict[str, int]]:
        select = "SELECT owner, label, count(*) FROM spamfilter_lessons WHERE label IS NOT NULL"
        counts: dict[Owner, dict[str, int]] = {}
        for name, label, count in self.database.read(f"{select} {only} GROUP BY 1, 2", *values):
            counts.setdefault(Owner(name), {})[label] = count
        return counts

    def corrections(self, since: float, owner: str | None) -> list[float]:
        """The time of each lesson that corrected a verdict: the owner's, or everyone's."""
        select = "SELECT decided FROM spamfilter_lessons WHERE corrects = 1 AND decided >= ?"
        rows = self.database.read(f"{select} AND +owner = coalesce(?, owner)", since, owner)
        return [decided for (decided,) in rows]

    def drop_oldest(self, owner: str, label: str | None, keep: int) -> None:
        """Keep only the newest `keep` lessons of a label. None means the marks of `forget`."""
        mine = "FROM spamfilter_lessons WHERE owner = ? AND coalesce(label, '') = ?"
        newest = f"SELECT position {mine} ORDER BY coalesce(arrival, decided) DESC, position DESC"
        values = (owner, label or "")
        self.delete(f"{mine} AND position NOT IN ({newest} LIMIT ?)", *values, *values, keep)

    def erase(self, owner: str) -> tuple[int, int]:
        notes = self.delete("FROM spamfilter_notes WHERE owner = ?", owner)
        return self.delete("FROM spamfilter_lessons WHERE owner = ?", owner), notes

    def delete(self, rows: str, *values: object) -> int:
        with self.database.writing() as query:
            count: int = query(f"SELECT count(*) {rows}", *values)[0][0]
            if count:
                query(f"DELETE {rows}", *values)
                query("UPDATE spamfilter_ledger SET epoch = epoch + 1")
        return count
