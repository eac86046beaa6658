"""Turning what comes and goes in folders into the events of life.py. It changes no mailbox.

`notice` notes the copies that came and went, and reads nothing. Once a copy is read, `identify`
finds the delivery that it belongs to, and so whether it is new mail or a move.
"""

import math
import os
import time
from collections.abc import Callable, Iterable
from functools import lru_cache, partial

from spamfilter.engine import (
    NO_LIFE,
    UNREAD,
    Copy,
    Delivery,
    Engine,
    Mail,
    Purpose,
    ReadingState,
    WatcherDatabase,
)
from spamfilter.mailboxes.folders import INBOX, SENT, Fetched, Flags, Folder, FolderChanges
from spamfilter.sorting import life, unfiled
from spamfilter.sorting.life import Action, Event, Sighting, State
from spamfilter.system import heartbeat, logs

_OUT_OF_TURN = 300  # seconds by which deliveries may overtake one another
_LONGEST_MOVE = 2 * 86_400  # seconds between a COPY and the removal of its original


class Tracker:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.database = WatcherDatabase(engine.folder)
        self.folders: dict[bytes, Folder] = {}
        self.judged: set[bytes] = set()  # folders whose new mail a sorter scores first
        self.busy: set[bytes] = set()  # folders that may have work due
        self.awaits_a_move = False  # a move has begun, and is not yet complete
        self._latest = lru_cache(lambda *of: self.database.last_stored(*of) - _OUT_OF_TURN)
        self.is_listing = False  # a folder is not yet listed to its end
        self._erased = lru_cache(lambda owner: engine.teaching(owner).erased())
        # What people did to copies that were not yet read, and so had no delivery to report it on.
        self._early: dict[tuple[bytes, bytes], Event | None] = {}

    def close(self) -> None:
        self.database.close()

    def notice(self, folders: Iterable[Folder]) -> list[Folder]:
        """Returns the folders that have changed."""
        database, changed = self.database, []
        before, self.folders = self.folders, {folder.name: folder for folder in folders}
        if self.folders.keys() - before.keys():
            self._follow_links()
        for name, folder in self.folders.items():
            heartbeat.beat()
            listing = database.listing(name, folder.owner, folder.role)
            if changes := folder.changes(listing, partial(database.keys, name)):
                changed.append((folder, changes))
        self.is_listing = any(changes.has_more for _, changes in changed)
        if not changed:
            return []
        self._latest.cache_clear()
        self._erased.cache_clear()
        with database.writing():
            look = database.next_look()
            self._note_early_moves(changed)
            for folder, changes in changed:
                for key in changes.gone:
                    self._note_gone(folder.name, key)
                for rank, (key, entry) in enumerate(changes.entries.items()):
                    heartbeat.beat()
                    self._note_entry(folder, key, entry, look, rank)
                database.set_listing(folder.name, folder.owner, folder.role, changes.state)
        for folder, _ in changed:
            folder.accept()
        return [folder for folder, _ in changed]

    def read(self, copy: Copy) -> tuple[Copy, Mail, bytes] | None:
        """Fetch a copy now, and identify it. Returns None if it cannot be fetched."""
        if fetched := self.folders[copy.folder].fetch(copy.key, is_urgent=True):
            mail = self.engine.reader.examine_in_helper(fetched.raw, Purpose.TEACH)
            with self.database.writing():
                return (found := self.identify(copy, fetched, mail)) and (found, mail, fetched.raw)
        return None

    def search(self, copies: Iterable[Copy], is_found: Callable[[], object]) -> None:
        for copy in copies:
            if is_found():
                return
            self.read(copy)

    def identify(self, listed: Copy, fetched: Fetched, mail: Mail) -> Copy | None:
        """Link a fetched copy to its delivery. Returns None if the copy has gone meanwhile."""
        database, folder, now = self.database, self.folders[listed.folder], time.time()
        if not (copy := database.at(*listed.place)):
            return None
        if copy.delivery > UNREAD and not mail.problem:
            return copy
        moved = fetched.moved or (fetched.stored if copy.is_old else now)
        was_erased = copy.is_old and self._erased(folder.owner) > -math.inf
        if was_erased and not database.came_after_erasure(copy):
            moved = min(moved, fetched.stored)  # reading a message changes its time as a move does
        copy = copy._replace(moved=min(moved, copy.moved), size=fetched.size)
        copy = copy._replace(grows_until=life.grows_until(fetched.moved, now))
        if mail.unteachable or folder.role == SENT:
            if mail.problem:
                name = (copy.folder + b"/" + copy.key).decode(errors="replace")
                logs.warning("skipped", message=name, reason=mail.problem)
            reading = ReadingState.IDLE if mail.unteachable else ReadingState.QUEUED
            database.put(copy := copy._replace(delivery=NO_LIFE, reading=reading, stay_began=None))
            return copy
        delivery = self._earlier(copy, mail) or self._first(copy, fetched, mail)
        database.put(copy := copy._replace(delivery=delivery.id))
        self.report(self.follow(delivery)._replace(size=copy.size), None)
        return database.at(*copy.place)

    def report(self, delivery: Delivery, event: Event | None) -> Delivery:
        """Apply the event and save the new state. Copies are queued for reading if need be."""
        copies = self._copies(delivery)
        is_touched = delivery.is_touched or any(copy.is_read or copy.keyword for copy in copies)
        delivery = life.after(delivery._replace(is_touched=is_touched), event)
        self.database.put(delivery)
        for copy in copies:
            role = self.folders[copy.folder].role
            now = copy._replace(stay_began=life.stay_began(delivery, role, copy.keyword))
            is_due = delivery.owed in (Action.TEACH, Action.OFFER) or self.has_stayed(now, delivery)
            if (
                now := now._replace(reading=ReadingState.QUEUED if is_due else ReadingState.IDLE)
            ) != copy:
                self.database.put(now)
            if is_due:
                self.busy.add(copy.folder)
        return delivery

    def has_stayed(self, copy: Copy, delivery: Delivery) -> bool:
        if delivery.owed == Action.JUDGE and copy.folder in self.judged:
            return False  # the sorter comes first
        return life.has_stayed(delivery, copy, self.engine.settings, time.time())

    def follow(self, delivery: Delivery) -> Delivery:
        """Apply the moves that the delivery's newer copies show. The caller reports the result."""
        for copy in (copies := self._copies(delivery)):
            role = self.folders[copy.folder].role
            event = life.of_move(delivery, role, copy)
            if copy.look <= delivery.look or (copy.folder == delivery.folder and not event):
                continue
            is_held = life.awaits_the_original(event)
            is_mirror = not event and copy.folder not in self.judged  # as Gmail's All Mail is
            if (is_held or is_mirror) and self._is_there(delivery, copies):
                if is_held:
                    delivery = life.after_sighting(delivery, Sighting.COPIED)
                    self.awaits_a_move = True
                continue
            arrival = copy.moved if event == Event.AUTO_JUNK else delivery.arrival
            there = delivery._replace(
                folder=copy.folder, role=role, look=copy.look, arrival=arrival
            )
            delivery = life.after_sighting(
                _because_of(copy, there, event, role), Sighting.TURNED_UP
            )
        return delivery

    def _is_there(self, delivery: Delivery, copies: list[Copy]) -> bool:
        here = [copy for copy in copies if copy.folder == delivery.folder]
        if delivery.state == State.FILING:
            return any(copy.look < delivery.look for copy in here)
        if here or delivery.has_left or delivery.folder not in self.folders:
            return bool(here)
        unread = self.database.unidentified(delivery.folder, after=delivery.look)
        # One of those may be the copy that we moved.
        return any(copy.reading != ReadingState.POSTPONED for copy in unread)

    def _copies(self, delivery: Delivery) -> list[Copy]:
        """The delivery's copies in watched folders. Any others are treated as gone."""
        return [copy for copy in self.database.copies_of(delivery) if copy.folder in self.folders]

    def _earlier(self, copy: Copy, mail: Mail) -> Delivery | None:
        """The known delivery that this copy belongs to, preferring one that just left a folder."""
        folder, found = self.folders[copy.folder], []
        arrived = mail.as_arrived
        # Older rows know a wrapped message by the one inside.
        identities = {*arrived.identities, *mail.identities}
        for delivery in self.database.deliveries(folder.owner, identities, arrived.receipt):
            if not delivery.folder or folder.is_beside(delivery.folder, delivery.role):
                copies = self._copies(delivery)
                may_have_moved = delivery.look < copy.look and not (copy.is_old and copies)
                if may_have_moved or delivery.folder == copy.folder:
                    found.append(((not copies, delivery.look), delivery, copies))
        if not found:
            return None
        _, delivery, copies = max(found, key=lambda each: each[0])
        if delivery.folder == copy.folder and any(x.folder == copy.folder for x in copies):
            twin = delivery._replace(look=max(delivery.look, copy.look + 1))
            return self.database.add(twin)
        return delivery

    def _first(self, copy: Copy, fetched: Fetched, mail: Mail) -> Delivery:
        database, folder, arrived = self.database, self.folders[copy.folder], mail.as_arrived
        name, owner, role, now = folder.name, folder.owner, folder.role, time.time()
        # A sync may give a file the time of its copying, or the sender's Date.
        is_dated = fetched.moved and fetched.stored == arrived.date
        stored = min(copy.moved if is_dated else fetched.stored, now)
        is_copy = is_dated or fetched.is_synced or (role == INBOX and fetched.moved)
        arrival = min(stored, (is_copy and arrived.arrival) or now)
        is_late = role == INBOX and not copy.is_old and stored < self._latest(name, copy.look)
        event = life.first_sight(role, copy, mail, is_late=is_late)
        if event == Event.LET_THROUGH and unfiled.was_rescued(
            database, self.engine.settings, folder, self.folders.values(), copy, fetched
        ):
            event = Event.OUT_OF_SPAM
        event = self._early.pop(copy.place, None) or event
        if mail.signed == "spam" and event in life.BY_DELIVERY:
            database.note_stamped(name, stored)
        known = self.engine.teaching(owner).known(*arrived.identities)
        if copy.is_old and database.is_rebuilt():
            event = life.after_damage(event, role, copy, is_known=bool(known))
        known_as = known.identity if known else arrived.identities[0]
        facts = known_as, arrived.receipt, arrival, stored, copy.size
        new = Delivery(0, owner, *facts, State.UNKNOWN, Action.NOTHING, name, role, copy.look)
        return database.add(_because_of(copy, new, event, role))

    def _follow_links(self) -> None:
        """Take over what is known of a folder under a path that is now a link to it."""
        known = self.database.folder_names()
        for name in known - self.folders.keys():
            if (real := os.path.realpath(name)) in self.folders and real not in known:
                self.database.rename(name, real)
                known.add(real)

    def _note_early_moves(self, changed: list[tuple[Folder, FolderChanges]]) -> None:
        """A file keeps its name as it moves, which shows a move even of one that was not read."""
        gone = (
            (x, self.database.at(x.name, key)) for x, changes in changed for key in changes.gone
        )
        unread = {(x.owner, copy.key): x for x, copy in gone if copy and copy.delivery == UNREAD}
        for folder, changes in changed if unread else ():
            for key, entry in changes.entries.items():
                source = unread.get((folder.owner, key))
                if source and not (entry.is_old or folder.name.startswith(b"imap:")):
                    event = life.of_role(source.role, folder.role, entry.keyword, entry.is_read)
                    is_clear = event in (Event.OUT_OF_SPAM, Event.INTO_SPAM)
                    self._early[folder.name, key] = event if is_clear else None

    def _note_gone(self, folder: bytes, key: bytes) -> None:
        if not (copy := self.database.at(folder, key)):
            return
        self.database.drop(copy)
        if delivery := self.database.delivery(copy.delivery):
            now = time.time()
            # A copy that has existed alongside this one for days was not made by moving it.
            lingering = [x.look for x in self._copies(delivery) if x.moved < now - _LONGEST_MOVE]
            delivery = delivery._replace(left_at=now, look=max([delivery.look, *lingering]))
            delivery = self.follow(life.after_sighting(delivery, Sighting.WENT))
            if life.accepts(delivery, Event.SET_ASIDE):
                delivery = life.after_sighting(delivery, Sighting.LOST)
            self.report(delivery, None)

    def _note_entry(self, folder: Folder, key: bytes, entry: Flags, look: int, rank: int) -> None:
        is_read, keyword, is_old, is_delivered = entry
        before = self.database.at(folder.name, key)
        if before:
            copy = before._replace(is_read=is_read, keyword=keyword or before.keyword or "")
            if mark := life.of_keyword(before, keyword):
                copy = copy._replace(rank=-look << 24, is_old=False, moved=time.time())
                self._early |= {copy.place: mark} if copy.delivery == UNREAD else {}
        else:
            rank += (look if is_old else -look) << 24  # new mail is read before old mail
            facts = is_old, is_delivered, is_read, keyword, time.time()
            copy = Copy(folder.name, key, look, rank, *facts)
        if copy == before:
            return
        is_wanted = is_read or not is_old or folder.role != INBOX or folder.is_local
        if is_wanted and copy.delivery == UNREAD and copy.reading == ReadingState.IDLE:
            copy = copy._replace(reading=ReadingState.QUEUED)
        self.database.put(copy)
        self.busy.add(folder.name)
        if before and (delivery := self.database.delivery(copy.delivery)):
            self.report(_because_of(copy, delivery, mark, folder.role), None)


def _because_of(copy: Copy, delivery: Delivery, event: Event | None, role: str) -> Delivery:
    if not life.accepts(delivery, event):
        return delivery
    label = role if role not in (INBOX, "spam") and not role.startswith(" ") else ""
    delivery = life.after(delivery._replace(decided=copy.moved, label=label), event)
    return life.after(delivery, Event.UNDATED if copy.is_old else None)
