"""Moving a message when a person says on the page that it belongs elsewhere."""

import os
import time
from contextlib import ExitStack, closing
from itertools import takewhile

from spamfilter.engine import Copy, Engine, Whereabouts
from spamfilter.errors import SpamfilterError
from spamfilter.history.recent import Entry
from spamfilter.mailboxes import accounts, delivering, finding, patterns, sorter
from spamfilter.mailboxes.folders import SENT, UNSURE, Folder
from spamfilter.mailboxes.sorter import Layout
from spamfilter.mailboxes.tracking import Tracker
from spamfilter.owners import EVERYONE, Owner

_LONGEST_SEARCH = 20  # seconds, for a message that has been deleted unseen
Move = tuple[bytes, bytes]  # the folders that it went from and to


class NotMovedError(SpamfilterError):
    """Its text completes "It was not moved, since"."""


def whereabouts(engine: Engine, mails: list[Entry]) -> list[list[Whereabouts]]:
    """Of each, in the mailbox where we filed it."""
    wanted = [(_owner_of(engine, mail), mail.identity) for mail in mails]
    found = engine.overview(EVERYONE).whereabouts(wanted)
    for mail, places in zip(mails, found, strict=True):
        home = finding.top_of(mail.place)
        places[:] = [
            x for x in places if home and f"{os.fsdecode(x.folder)}/".startswith(f"{home}/")
        ]
    return found


def refile(engine: Engine, mail: Entry, wanted: str | Move) -> Move | None:
    """To where "spam" or "ham" belongs, or back from a move. None if it is there already."""
    with ExitStack() as stack:
        tracker = stack.enter_context(closing(Tracker(engine)))
        layout = _layout(tracker, mail, stack)

        def job() -> Move | None:
            tracker.notice(layout.folders)
            copy = _find(tracker, layout, mail)
            target = copy and _target(layout, tracker.folders[copy.folder], wanted)
            if not (copy and target):
                raise NotMovedError("it is no longer where it was filed")
            if target.name != copy.folder and not sorter.move(tracker, copy, target):
                raise NotMovedError("its mailbox refused")
            return None if target.name == copy.folder else (copy.folder, target.name)

        return tracker.memory.attend(job)


def _layout(tracker: Tracker, mail: Entry, stack: ExitStack) -> Layout:
    engine, memory, owner = tracker.engine, tracker.memory, _owner_of(tracker.engine, mail)
    for account in engine.settings.all_accounts():
        if mail.place == f"imap:{account.name}":
            return stack.enter_context(accounts.opened(account, engine))
    return patterns.layout_of(engine, mail.place, owner, memory.attend(lambda: memory.roles(owner)))


def _owner_of(engine: Engine, mail: Entry) -> Owner:
    """Of its mailbox. One maildir that we deliver all mail to is the daemon's user's."""
    is_own = mail.door in ("sort", "imap") or delivering.is_pattern(engine.settings.deliver)
    return mail.owner if is_own else engine.owner


def _target(layout: Layout, source: Folder, wanted: str | Move) -> Folder | None:
    if isinstance(wanted, tuple):
        back = (x for x in layout.folders if (x.name, source.name) == wanted)
        return next(back, None)
    if wanted == "spam":
        return source if source.role == "spam" else layout.junk
    return layout.inbox if source.role in ("spam", UNSURE) else source


def _find(tracker: Tracker, layout: Layout, mail: Entry) -> Copy | None:
    """Where the memory has it. Failing that, unread files named near its time are read first."""
    memory, folders = tracker.memory, tracker.folders

    def deliveries() -> list[tuple[int, list[Copy]]]:
        known = memory.deliveries(layout.inbox.owner, [mail.identity])
        ours = (each for each in known if layout.inbox.is_beside(each.folder, each.role))
        return [(each.look, memory.copies_of(each)) for each in ours]

    def found() -> Copy | None:
        there = [x for _, copies in deliveries() for x in copies if x.folder in folders]
        # Gmail's All Mail holds a copy of whatever is in the inbox.
        return max(there, key=lambda x: (x.folder == layout.inbox.name, x.look), default=None)

    after = min((look for look, _ in deliveries()), default=-1)
    names = [name for name, folder in folders.items() if folder.role != SENT]
    unread = [] if found() else [x for name in names for x in memory.unidentified(name, after)]
    unread.sort(key=lambda copy: (abs(_time_in(copy.key) - mail.time), copy.rank))
    deadline = time.monotonic() + _LONGEST_SEARCH
    tracker.search(takewhile(lambda _: time.monotonic() < deadline, unread), found)
    return found()


def _time_in(name: bytes) -> int:
    return int(name[:10]) if name[:10].isdigit() else 0
