"""Finding which folder a message is in now.

The watcher's database says where it was at the last check. Watched folders and IMAP accounts are
checked all the time. A maildir that we only file mail in is checked when somebody asks.
"""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice, takewhile
from typing import NamedTuple

from spamfilter.config.owners import EVERYONE, Owner
from spamfilter.config.places import is_pattern
from spamfilter.engine import Copy, Engine, Entry, Whereabouts
from spamfilter.errors import InputError, SpamfilterError
from spamfilter.mailboxes import finding, names
from spamfilter.mailboxes.folders import INBOX, SENT
from spamfilter.mailboxes.maildir import Maildir
from spamfilter.sorting import accounts, patterns
from spamfilter.sorting.sorter import Layout
from spamfilter.sorting.tracking import Tracker

_LOOKING = 0.5  # seconds that a web page may spend on checking mailboxes
_KEPT_LAYOUTS = 20
_NEIGHBOURS = 10  # files with a nearby time that are read in case of a duplicate
_NAMED_EARLY = 300  # seconds by which the time in a file's name may precede its row in the history


class Sought(NamedTuple):
    owners: tuple[Owner, ...]  # whose mailbox it may be in
    identity: bytes
    place: str = ""  # the maildir or account, if that is known
    time: float = 0  # when it came

    @classmethod
    def of(cls, engine: Engine, mail: Entry) -> "Sought":
        """Where to look for `mail`. A maildir with no `{user}` belongs to the daemon's owner."""
        is_own = mail.door in ("sort", "imap") or is_pattern(engine.settings.deliver)
        holder = mail.owner if is_own else engine.owner
        owners = [holder] if mail.place else [mail.owner, engine.owner]
        return cls((*dict.fromkeys(owners),), mail.identity, mail.place, mail.time)


class TrackedMailbox(NamedTuple):
    """An open mailbox. Use it within `tracker.database.run`."""

    tracker: Tracker
    layout: Layout

    def copies(self, identity: bytes) -> list[Copy]:
        """The message's copies in this mailbox, one for each delivery that is still here."""
        database, inbox, found = self.tracker.database, self.layout.inbox, []
        for delivery in database.deliveries(inbox.owner, [identity]):
            there = [x for x in database.copies_of(delivery) if x.folder in self.tracker.folders]
            # Gmail's All Mail holds a copy of whatever is in the inbox.
            found += sorted(there, key=lambda x: (x.folder == inbox.name, x.look))[-1:]
        return found

    def find(self, some: Sequence[Sought], seconds: float, *, is_thorough: bool) -> None:
        """List the folders, and read new files until the messages are found or time is up.

        A file's name starts with the time of its delivery or a later one. So files named near the
        right time come first, and old files with earlier names are read only if `is_thorough`. Then
        the nearest few are read in any case, since a message may have come twice.
        """
        self.tracker.notice(self.layout.folders)
        deadline = time.monotonic() + seconds
        lowest = b"%d" % (min(each.time for each in some) - _NAMED_EARLY)
        self._read(some, deadline, lowest)
        if is_thorough:
            self._read(some, deadline, b"")
            near = (x for x in self._unread(some, -1, lowest) if _apart(x, some) <= _NAMED_EARLY)
            for copy in islice(near, _NEIGHBOURS):
                self.tracker.read(copy)

    def _read(self, some: Sequence[Sought], deadline: float, lowest: bytes) -> None:
        tracker, database, owner = self.tracker, self.tracker.database, self.layout.inbox.owner
        if not (missing := [each for each in some if not self.copies(each.identity)]):
            return
        known = (database.deliveries(owner, [each.identity]) for each in missing)
        after = min(min((x.look for x in deliveries), default=-1) for deliveries in known)
        unread = self._unread(missing, after, lowest)
        in_time = takewhile(lambda _: time.monotonic() < deadline, unread)
        tracker.search(in_time, lambda: all(self.copies(each.identity) for each in missing))

    def _unread(self, some: Sequence[Sought], after: int, lowest: bytes) -> list[Copy]:
        """The files that we have not read yet, the nearest in time to `some` first."""
        database, folders = self.tracker.database, self.tracker.folders
        received = [name for name, folder in folders.items() if folder.role != SENT]
        unread = [copy for name in received for copy in database.unidentified(name, after, lowest)]
        return sorted(unread, key=lambda copy: (_apart(copy, some), copy.rank))


class Locator:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._watched = patterns.Maildirs(engine)
        self._layouts: dict[tuple[str, Owner], Layout] = {}  # cached to notice changed folders
        self._lock = threading.RLock()

    def locate(self, some: Sequence[Sought], seconds: float = _LOOKING) -> list[list[Whereabouts]]:
        """Like `recall`, but check the maildirs first, as far as time allows."""
        deadline = time.monotonic() + seconds
        maildirs = by_mailbox([x for x in some if x.place and not x.place.startswith("imap:")])
        if maildirs and self._lock.acquire(timeout=_LOOKING):
            try:
                for mailbox in takewhile(lambda _: time.monotonic() < deadline, maildirs):
                    with suppress(SpamfilterError, OSError):
                        self._look(mailbox)
            finally:
                self._lock.release()
        return recall(self.engine, some)

    @contextmanager
    def opened(self, sought: Sought) -> Iterator[TrackedMailbox]:
        """Open the account or maildir that `sought.place` names."""
        engine = self.engine
        with self._lock, closing(Tracker(engine)) as tracker:
            for account in engine.settings.all_accounts():
                if sought.place == account.place:
                    with accounts.opened(account, engine) as layout:
                        yield TrackedMailbox(tracker, layout)
                    return
            yield TrackedMailbox(tracker, self._maildir(tracker, sought.place, sought.owners[0]))

    def _look(self, some: list[Sought]) -> None:
        watched, home = self._watched.current(), _home_of(some[0].place)
        if {INBOX, "spam"} <= {folder.role for folder in watched if _is_in(folder.name, home)}:
            return
        with self.opened(some[0]) as mailbox:
            mailbox.tracker.database.run(lambda: mailbox.find(some, _LOOKING, is_thorough=False))

    def _maildir(self, tracker: Tracker, root: str, owner: Owner) -> Layout:
        roles = tracker.database.run(lambda: tracker.database.roles(owner))
        layout, kept = patterns.layout_of(self.engine, root, owner, roles), self._layouts
        for folder in layout.folders:
            assert isinstance(folder, Maildir)
            if not self._watched.is_own(root, folder):
                raise InputError(f"{folder.path} links to what is not that user's own; remove it")
            folder.is_seldom_seen = True
        last = kept.pop((root, owner), layout)
        then, now = ([(x.name, x.role) for x in each.folders] for each in (last, layout))
        if len(kept) >= _KEPT_LAYOUTS:
            del kept[next(iter(kept))]
        return kept.setdefault((root, owner), last if then == now else layout)


def recall(engine: Engine, some: Sequence[Sought]) -> list[list[Whereabouts]]:
    """Where each message was last seen: in its `place`, or else in any of its owners' mail."""
    asked = [(owner, each.identity) for each in some for owner in each.owners]
    answers = iter(engine.overview(EVERYONE).whereabouts(asked))
    found = []
    for each in some:
        places, home = [x for _ in each.owners for x in next(answers)], _home_of(each.place)
        found.append([x for x in places if x.role != SENT and (not home or _is_in(x.folder, home))])
    return found


def by_mailbox(some: Sequence[Sought]) -> list[list[Sought]]:
    groups: dict[object, list[Sought]] = {}
    for each in some:
        groups.setdefault((each.place, each.owners), []).append(each)
    return [*groups.values()]


def name_of(folder: bytes, role: str) -> str:
    """The folder's name as a mail reader shows it."""
    path = os.fsdecode(folder)
    is_imap = path.startswith("imap:")
    name = path.partition("/")[2] if is_imap else names.decoded(os.path.basename(path).lstrip("."))
    return "the inbox" if role == INBOX and (name == "INBOX" or not is_imap) else name


def _home_of(place: str) -> str:
    return finding.top_of(os.path.realpath(place)) if place.startswith("/") else place


def _is_in(folder: bytes, home: str) -> bool:
    return f"{os.fsdecode(folder)}/".startswith(f"{home}/")


def _apart(copy: Copy, some: Sequence[Sought]) -> float:
    """Seconds between the time in a file's name and the nearest arrival among `some`."""
    named = int(copy.key[:10]) if copy.key[:10].isdigit() else 0
    return min(abs(named - each.time) for each in some)
