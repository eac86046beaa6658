"""The watcher's database: what is in which folder, and the state of each delivery.

A delivery is kept for a year after its last copy goes, since it may be in an unwatched folder.
Events are ordered by a count of folder checks ("looks"), not by the clock. The states are in
sorting/life.py.
"""

import time
from collections.abc import Collection, Iterable, Sized
from hashlib import sha256

from spamfilter.config.owners import Owner
from spamfilter.store.watcher_file import WatcherFile
from spamfilter.store.watcher_rows import NO_LIFE, UNREAD, Copy, Delivery, Tally, Whereabouts

# The keys of facts about a folder start so, and end with its name.
_SORTS = b"sorts:"  # we sort this inbox
_STAMPED = b"stamped:"  # when mail with our spam stamp was last delivered straight here
_ERASED = b"erased:"  # before a hash: this folder or copy was there when its owner was erased
_KEPT = 366 * 86_400  # seconds
_QUEUED, _IDLE = "reading = 'queued'", "reading = 'idle'"
_SOUGHT = "presence IN ('half_moved', 'missing', 'awaited')"
_FIRST = "ORDER BY rank LIMIT ?2"


class WatcherDatabase(WatcherFile):
    def fact(self, name: bytes) -> str:
        found = self._run("SELECT value FROM facts WHERE name = ?", name).fetchone()
        return str(found[0]) if found else ""

    def set_fact(self, name: bytes, value: object) -> None:
        self._run("REPLACE INTO facts VALUES (?, ?)", name, value)

    def is_sorted(self, inbox: bytes) -> bool:
        return bool(self.fact(_SORTS + inbox))

    def note_sorted(self, inbox: bytes) -> None:
        if not self.is_sorted(inbox):  # a write would need the lock
            self.set_fact(_SORTS + inbox, 1)

    def note_stamped(self, folder: bytes, when: float) -> None:
        self.set_fact(_STAMPED + folder, max(when, float(self.fact(_STAMPED + folder) or 0)))

    def unfiling(self, owner: str | None) -> dict[bytes, float]:
        """The inboxes that got stamped spam later than their owner's spam folders did, and when."""
        joined = "folders JOIN facts ON facts.name = CAST(? || folders.name AS BLOB)"
        select = f"SELECT value, folders.name, owner, role FROM {joined}"
        rows = self._run(f"{select} WHERE owner = coalesce(?, owner)", _STAMPED, owner).fetchall()
        filed = {whose: when for when, _, whose, role in sorted(rows) if role == "spam"}
        late = (row for row in rows if row[3] != "spam" and row[0] > filed.get(row[2], 0))
        return {name: when for when, name, *_ in late if not self.is_sorted(name)}

    def came_after_erasure(self, copy: Copy) -> bool:
        """Whether its folder was being watched when its owner was erased, and it was not there."""
        return bool(self.fact(_mark(copy.folder, b""))) and not self.fact(_mark(*copy.place))

    def folder_names(self) -> set[bytes]:
        """Those that were listed, and those that we moved mail to."""
        found, name = {name for (name,) in self._run("SELECT name FROM folders")}, b""
        following = "SELECT min(folder) FROM deliveries WHERE folder > ?"
        while name := self._run(following, name).fetchone()[0]:
            found.add(name)
        return found

    def rename(self, old: bytes, new: bytes) -> None:
        with self.writing():
            self._run("UPDATE folders SET name = ? WHERE name = ?", new, old)
            for table in ("copies", "deliveries"):
                self._run(f"UPDATE {table} SET folder = ? WHERE folder = ?", new, old)
            for kind in (_SORTS, _STAMPED):
                self._run(
                    "UPDATE OR REPLACE facts SET name = ? WHERE name = ?", kind + new, kind + old
                )

    def next_look(self) -> int:
        self.set_fact(b"look", look := int(self.fact(b"look") or 0) + 1)
        return look

    def listing(self, folder: bytes, owner: str, role: str) -> str:
        """A folder's saved listing state. It is reset if the folder's owner or role changed."""
        found = self._run("SELECT * FROM folders WHERE name = ?", folder).fetchone()
        if not found or (found[1] in (owner, None) and found[2] in (role, None)):
            return str(found[3]) if found else ""
        with self.writing():
            self._forget_folders("name = ?", folder)
            self._run("DELETE FROM deliveries WHERE folder = ? AND role != ?", folder, role)
            update = "UPDATE deliveries SET presence = 'gone', left_at = ? WHERE folder = ?"
            self._run(update, time.time(), folder)
        return ""

    def roles(self, owner: str) -> dict[bytes, str]:
        select = "SELECT name, role FROM folders WHERE owner = ? AND role IS NOT NULL"
        return dict(self._run(select, owner).fetchall())

    def set_listing(self, folder: bytes, owner: str, role: str, listing: str) -> None:
        self._run("REPLACE INTO folders VALUES (?, ?, ?, ?)", folder, owner, role, listing)

    def keys(self, folder: bytes) -> set[bytes]:
        return {key for (key,) in self._run("SELECT key FROM copies WHERE folder = ?", folder)}

    def at(self, folder: bytes, key: bytes) -> Copy | None:
        return next(iter(self._copies("WHERE folder = ? AND key = ?", folder, key)), None)

    def copies_of(self, delivery: Delivery) -> list[Copy]:
        """The delivery's copies, the latest last."""
        return self._copies("INDEXED BY belonging WHERE delivery = ? ORDER BY look", delivery.id)

    def queued(self, folder: bytes, most: int) -> list[Copy]:
        where = f"INDEXED BY queued WHERE {_QUEUED} AND folder = ? ORDER BY rank LIMIT ?"
        return self._copies(where, folder, most)

    def backlog(self, owner: str | None) -> int:
        """How many copies are queued."""
        theirs = "SELECT name FROM folders WHERE owner = coalesce(?, owner)"
        select = f"SELECT count(*) FROM copies INDEXED BY queued WHERE {_QUEUED}"
        return int(self._run(f"{select} AND folder IN ({theirs})", owner).fetchone()[0])

    def unjudged(self, folder: bytes, most: int) -> list[Copy]:
        """Copies to score: new or unread mail not yet fetched, then any owed a verdict or move."""
        where = "INDEXED BY unread WHERE delivery = 0 AND NOT (is_old AND is_read) AND folder = ?"
        owing = "SELECT id FROM deliveries WHERE owed IN ('judge', 'move') AND folder = ?1"
        owed = f"INDEXED BY belonging WHERE delivery IN ({owing}) AND folder = ?1"
        return [x for y in (where, owed) for x in self._copies(f"{y} {_FIRST}", folder, most)]

    def unidentified(self, folder: bytes, after: int, lowest: bytes = b"") -> list[Copy]:
        """Copies not yet linked to a delivery. Old ones with keys below `lowest` are skipped."""
        where = "INDEXED BY belonging WHERE delivery = 0 AND folder = ? AND look > ?"
        where += " AND (key >= ? OR NOT is_old) ORDER BY rank"
        return self._copies(where, folder, after, lowest)

    def growing(self) -> list[Copy]:
        return self._copies("INDEXED BY growing WHERE grows_until NOT NULL")

    def delivery(self, number: int) -> Delivery | None:
        return next(iter(self._deliveries("WHERE id = ?", number)), None)

    def deliveries(
        self, owner: str, identities: Iterable[bytes], receipt: int | None = None
    ) -> list[Delivery]:
        """The latest deliveries of these messages. With `receipt`, only those that may have it."""
        where = "INDEXED BY named WHERE identity = ? AND owner = ? AND state != 'unknown'"
        where += " AND coalesce(receipt = ?, 1) ORDER BY look DESC LIMIT 50"
        return [x for each in identities for x in self._deliveries(where, each, owner, receipt)]

    def in_state(self, state: str) -> list[Delivery]:
        return self._deliveries("WHERE state = ?", state)

    def tally(self, owner: str | None, role: str, states: Collection[str]) -> list[Tally]:
        """Count the copies in folders of this role that are in these states, or have none yet."""
        joined = "folders JOIN copies ON copies.folder = name LEFT JOIN deliveries ON id = delivery"
        where = "folders.owner = coalesce(?, folders.owner) AND folders.role = ?"
        where += f" AND (delivery = {UNREAD} OR state IN ({_marks(states)}))"
        select = f"SELECT state, is_read, keyword, count(*) FROM {joined} WHERE {where}"
        return [Tally(*x) for x in self._run(f"{select} GROUP BY 1, 2, 3", owner, role, *states)]

    def sought(self, awaited_since: float) -> list[Delivery]:
        """Those to look at again: to search for, or to take back the lesson of."""
        where = f"INDEXED BY sought WHERE {_SOUGHT} AND (presence != 'awaited' OR left_at <= ?)"
        forgetting = self._deliveries("INDEXED BY forgetting WHERE owed = 'forget'")
        return [*dict.fromkeys(self._deliveries(where, awaited_since) + forgetting)]

    def last_stored(self, folder: bytes, before: int) -> float:
        where = "INDEXED BY latest WHERE folder = ? AND look < ? ORDER BY stored DESC LIMIT 1"
        return next((x.stored for x in self._deliveries(where, folder, before)), 0)

    def add(self, delivery: Delivery) -> Delivery:
        _, *values = delivery
        added = self._run(f"INSERT INTO deliveries VALUES (NULL, {_marks(values)})", *values)
        return delivery._replace(id=added.lastrowid or 0)

    def put(self, row: Copy | Delivery) -> None:
        table = "copies" if isinstance(row, Copy) else "deliveries"
        self._run(f"REPLACE INTO {table} VALUES ({_marks(row)})", *row)

    def drop(self, copy: Copy) -> None:
        self._run("DELETE FROM copies WHERE folder = ? AND key = ?", *copy.place)

    def call_stayed(self, folder: bytes, since: float, *, if_read: bool) -> None:
        where = f"WHERE folder = ? AND is_read IN (1, ?) AND stay_began <= ? AND {_IDLE}"
        self._run(f"UPDATE copies INDEXED BY staying SET {_QUEUED} {where}", folder, if_read, since)

    def call_stale(self, folder: bytes, recipe: str, states: Collection[str], most: int) -> bool:
        """Queue copies whose lessons have another recipe to be read again. False if none do."""
        joined = (
            f"copies CROSS JOIN deliveries ON id = delivery WHERE copies.folder = ? AND {_IDLE}"
        )
        some = f"SELECT key FROM {joined} AND recipe != ? AND state IN ({_marks(states)}) LIMIT ?"
        update = f"UPDATE copies SET {_QUEUED} WHERE folder = ? AND key IN ({some})"
        return self._run(update, folder, folder, recipe, *states, most).rowcount > 0

    def owe_again(self, states: Collection[str], action: str) -> None:
        """Queue `action` for every delivery in these states, and sent mail to be read again."""
        where = f"WHERE state IN ({_marks(states)})"
        self._run(f"UPDATE deliveries SET owed = ? {where}", action, *states)
        owing = f"delivery IN (SELECT id FROM deliveries {where})"
        self._run(f"UPDATE copies SET {_QUEUED} WHERE delivery = {NO_LIFE} OR {owing}", *states)

    def retry(self, until: float) -> None:
        where = "WHERE reading = 'postponed' AND retry_at <= ?"
        self._run(f"UPDATE copies INDEXED BY postponed SET {_QUEUED} {where}", until)

    def seek_again(self) -> None:
        where = f"WHERE {_SOUGHT} AND presence = 'awaited'"
        self._run(f"UPDATE deliveries INDEXED BY sought SET presence = 'missing' {where}")

    def expire(self) -> None:
        old = "DELETE FROM deliveries INDEXED BY departed WHERE left_at < ?"
        has_copy = "EXISTS (SELECT 1 FROM copies WHERE delivery = id)"
        self._run(f"{old} AND NOT {has_copy}", time.time() - _KEPT)
        marks = "DELETE FROM facts WHERE name > ? AND name < ? AND value < ?"
        self._run(marks, _ERASED, _ERASED + b"\xff" * 9, time.time() - _KEPT)

    def erase(self, owner: str) -> int:
        self._empty_damaged()
        with self.writing():
            for (name,) in self._run("SELECT name FROM folders WHERE owner = ?", owner).fetchall():
                self._run("DELETE FROM facts WHERE name IN (?, ?)", _SORTS + name, _STAMPED + name)
                for key in (b"", *self.keys(name)):
                    self.set_fact(_mark(name, key), time.time())
            deleted = self._run("DELETE FROM deliveries WHERE owner = ?", owner).rowcount
            return deleted + self._forget_folders("owner = ?", owner)

    def whereabouts(self, owner: str, identity: bytes) -> list[Whereabouts]:
        found = []
        for delivery in self.deliveries(owner, [identity]):
            copies = self.copies_of(delivery)
            copy = max(copies[::-1], key=lambda x: x.folder == delivery.folder, default=None)
            select = "SELECT role FROM folders WHERE name = ? AND role IS NOT NULL"
            role = copy and self._run(select, copy.folder).fetchone()
            folder, key = copy.place if copy else (delivery.folder, None)
            is_there = bool(copy or not delivery.has_left)  # we may have only just moved it
            role = role[0] if role else delivery.role
            found.append(Whereabouts(delivery.owner, folder, key, role, is_there))
        return found

    def _forget_folders(self, where: str, value: object) -> int:
        names = f"SELECT name FROM folders WHERE {where}"
        self._run(f"DELETE FROM copies WHERE folder IN ({names})", value)
        return self._run(f"DELETE FROM folders WHERE {where}", value).rowcount

    def _copies(self, where: str, *values: object) -> list[Copy]:
        return [Copy(*row) for row in self._run(f"SELECT * FROM copies {where}", *values)]

    def _deliveries(self, where: str, *values: object) -> list[Delivery]:
        rows = self._run(f"SELECT * FROM deliveries {where}", *values)
        return [Delivery(number, Owner(owner), *rest) for number, owner, *rest in rows]


def _mark(folder: bytes, key: bytes) -> bytes:
    return _ERASED + sha256(folder + b"/" + key).digest()[:8]


def _marks(values: Sized) -> str:
    return ", ".join("?" * len(values))
