"""The ledger's tables and every query on them, for SQLite and PostgreSQL alike.

Each writer first locks the one row of `spamfilter_ledger` and takes its positions from there. So
positions become visible in order, which a sequence would not promise, and a follower skips none.
Deleting rows raises `epoch`, which tells followers and snapshots to look again.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from spamfilter.store.lessons import Known, Lesson, Outcome, in_order_of_arrival, weigh
from spamfilter.store.migrations import Query

_NAMES = ("position", "revises", *Lesson._fields[:-1])
_COLUMNS = ", ".join(_NAMES)
_PUT = (
    f"INSERT INTO spamfilter_lessons ({_COLUMNS}) VALUES ({', '.join('?' * len(_NAMES))}) "
    "ON CONFLICT (owner, identity) DO UPDATE SET "
) + ", ".join(f"{name} = excluded.{name}" for name in _NAMES)
_BATCH = 200


class Database(Protocol):
    """Raises only SpamfilterError. A database that is not there yet reads as empty."""

    name: str  # for people, so without a password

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


class Row(NamedTuple):
    position: int
    revises: int  # 1 if it replaces a lesson that a model may have learned
    lesson: Lesson


def head_of(query: Query) -> Head:
    select = "SELECT id, position, epoch, coalesce(began, 1), coalesce(secret, '')"
    found = query(f"{select} FROM spamfilter_ledger")
    return Head(Mark(*found[0][:3]), *found[0][3:]) if found else Head()


def set_head(query: Query, head: Head) -> None:
    columns = "id = ?, position = ?, epoch = ?, began = ?, secret = ?"
    query(f"UPDATE spamfilter_ledger SET {columns}", *head.mark, *head[1:])


def rows_after(query: Query, position: int) -> Iterator[Row]:
    select = f"SELECT {_COLUMNS} FROM spamfilter_lessons WHERE position > ? ORDER BY position"
    while batch := query(f"{select} LIMIT {_BATCH}", position):
        yield from (Row(row[0], row[1], Lesson(*row[2:])) for row in batch)
        position = batch[-1][0]


def put(query: Query, row: Row) -> None:
    lesson = row.lesson  # format 1 did not keep `taught`
    query(_PUT, row.position, row.revises, *lesson[:-2], lesson.taught or lesson.decided)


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
                lesson = lesson._replace(identity=(known or lesson).identity, taught=time.time())
                outcome = weigh(lesson, known)
                outcomes.append(outcome)
                if outcome == "overruled":
                    continue
                if known and lesson.label == known.label and lesson.recipe <= known.recipe:
                    if lesson.origin != "left" and lesson.decided > known.decided:
                        # No model changes, but an older move must not win against this act.
                        update = "UPDATE spamfilter_lessons SET origin = ?, decided = ?"
                        values = (lesson.origin, lesson.decided, lesson.owner, lesson.identity)
                        query(f"{update} WHERE owner = ? AND identity = ?", *values)
                    continue
                if outcome == "relabelled":
                    lesson = lesson._replace(corrects=1)
                position += 1
                put(query, Row(position, int(known is not None), lesson))
            if position > start:
                query("UPDATE spamfilter_ledger SET position = ?", position)
        return outcomes

    def has_rows(self, owner: str) -> bool:
        """Whether the owner has a model of their own."""
        return bool(self.tail(owner, 0, 1))

    def tail(self, owner: str, after: int, most: int) -> list[tuple[int, int, str | None]]:
        """The position, `revises` and label of the owner's next rows."""
        select = "SELECT position, revises, label FROM spamfilter_lessons"
        where = "WHERE owner = ? AND position > ? ORDER BY position LIMIT ?"
        return self.database.read(f"{select} {where}", owner, after, most)

    def replay_order(self, owner: str) -> tuple[Mark, list[int]]:
        select = "SELECT position, identity, label, arrival FROM spamfilter_lessons"
        with self.database.reading() as query:
            mark = head_of(query).mark
            rows = query(f"{select} WHERE owner = ? AND label IS NOT NULL", owner)
        return mark, in_order_of_arrival(rows)

    def features(self, positions: Sequence[int]) -> Iterator[tuple[str, bytes]]:
        """The label and features at each position that is still live."""
        select = "SELECT position, label, features FROM spamfilter_lessons WHERE label IS NOT NULL"
        for start in range(0, len(positions), _BATCH):
            batch = positions[start : start + _BATCH]
            marks = ", ".join("?" * len(batch))
            rows = self.database.read(f"{select} AND position IN ({marks})", *batch)
            found = {position: (label, data) for position, label, data in rows}
            yield from (found[position] for position in batch if position in found)

    def counts(self, owner: str | None = None) -> dict[str, dict[str, int]]:
        """Live lessons by owner and label."""
        select = "SELECT owner, label, count(*) FROM spamfilter_lessons WHERE label IS NOT NULL"
        only, values = ("", ()) if owner is None else ("AND owner = ?", (owner,))
        counts: dict[str, dict[str, int]] = {}
        for name, label, count in self.database.read(f"{select} {only} GROUP BY 1, 2", *values):
            counts.setdefault(name, {})[label] = count
        return counts

    def corrections(self, since: float) -> list[float]:
        """When each lesson was taught that put the filter right."""
        select = "SELECT decided FROM spamfilter_lessons WHERE corrects = 1 AND decided >= ?"
        return [decided for (decided,) in self.database.read(select, since)]

    def drop_oldest(self, owner: str, label: str | None, keep: int) -> None:
        """With no label, this drops the oldest marks that `forget` left."""
        mine = "FROM spamfilter_lessons WHERE owner = ? AND coalesce(label, '') = ?"
        newest = f"SELECT position {mine} ORDER BY coalesce(arrival, decided) DESC, position DESC"
        values = (owner, label or "")
        self._delete(f"{mine} AND position NOT IN ({newest} LIMIT ?)", *values, *values, keep)

    def erase(self, owner: str) -> int:
        return self._delete("FROM spamfilter_lessons WHERE owner = ?", owner)

    def _delete(self, rows: str, *values: object) -> int:
        with self.database.writing() as query:
            count: int = query(f"SELECT count(*) {rows}", *values)[0][0]
            if count:
                query(f"DELETE {rows}", *values)
                query("UPDATE spamfilter_ledger SET epoch = epoch + 1")
        return count
