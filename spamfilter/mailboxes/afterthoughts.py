"""Lessons that the watcher takes back, because what it saw turned out not to be the whole story.

A file was still being written when it was read. Or a message left a spam folder for one that is not
watched: it is no longer a spam lesson, though deleting it, or moving it to Trash, forgets nothing.
"""

import time
from collections import defaultdict
from collections.abc import Callable

from spamfilter.engine import Engine, Lesson, Purpose
from spamfilter.mailboxes.folders import ELSEWHERE, Folder
from spamfilter.mailboxes.seen import Row, Seen

_EVERY = 1.0  # seconds, at the least


class Afterthoughts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._next = 0.0
        self._sought: set[tuple[bytes, bytes]] = set()

    def think(
        self, seen: Seen, folders: dict[bytes, Folder], record: Callable[[list[Lesson]], None]
    ) -> set[bytes]:
        """Returns the folders that have something to read again."""
        started, now = time.monotonic(), time.time()
        if started < self._next:
            return set()
        rows = [row for row in seen.to_recheck() if row.folder in folders]
        grown = [
            x for x in rows if not x.gone and folders[x.folder].size_of(x.key) not in (None, x.size)
        ]
        strayed = self._strayed(seen, folders, [row for row in rows if row.gone])
        with seen.transaction:
            seen.put(*(row._replace(recheck=0) for row in rows if row.recheck < now))
            for row in grown:
                unread = row._replace(identity=b"", label="", is_done=False, is_scored=False)
                seen.put(unread._replace(due=1, recheck=0, size=0))
            for row in strayed:
                look = seen.next_look()
                elsewhere = row._replace(folder=b"", role=ELSEWHERE, since=look, gone=look)
                seen.put(row._replace(recheck=0), elsewhere._replace(recheck=0, moved=now))
            cut = [row for row in grown if self._is_ours(row)]
            record([Lesson(x.owner, x.identity, None, None, "sorted", now) for x in cut + strayed])
        self._next = started + max(_EVERY, 50 * (time.monotonic() - started))
        return {row.folder for row in grown}

    def _is_ours(self, row: Row) -> bool:
        known = self._engine.known(row.owner, row.identity)
        return bool(known and known.label and known.origin != "told")

    def _strayed(self, seen: Seen, folders: dict[bytes, Folder], gone: list[Row]) -> list[Row]:
        """Each is sought at once, and once more later: a sync may delete before it copies."""
        wanted: dict[bytes, dict[bytes, Row]] = defaultdict(dict)
        for row in gone:
            if row[:2] in self._sought and row.recheck >= time.time():
                continue
            known = self._engine.known(row.owner, row.identity)
            copies = seen.copies(row.owner, row.identity)
            is_accounted_for = any(x.since > row.since and x[:2] != row[:2] for x in copies)
            if known and known.label == "spam" and not is_accounted_for:
                wanted[row.folder][row.identity] = row
        self._sought = {row[:2] for row in gone}
        found = []
        for name, rows in wanted.items():
            sizes, since = {x.size for x in rows.values()}, min(x.moved for x in rows.values())
            for raw in folders[name].strays(sizes, since):
                (mail,) = self._engine.examine_apart([raw], Purpose.TEACH)
                matches = [rows.pop(each) for each in mail.identities if each in rows]
                found += [row for row in matches if row.delivery in (None, mail.arrival or 0)]
        return found
