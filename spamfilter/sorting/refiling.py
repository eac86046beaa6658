"""Moving messages that a person has marked on the review page, and moving them back.

Each mailbox is checked first, so a message is moved from where it is now.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from spamfilter.engine import Copy, Delivery, Engine, Whereabouts
from spamfilter.engine.wording import listed
from spamfilter.errors import SpamfilterError
from spamfilter.mailboxes import finding
from spamfilter.mailboxes.folders import INBOX, UNSURE, Folder
from spamfilter.sorting import locating, sorter
from spamfilter.sorting.life import State
from spamfilter.sorting.locating import Locator, Sought, TrackedMailbox
from spamfilter.system import logs

_LONGEST_SEARCH = 20  # seconds to search for a message, which may have been deleted
_GONE = "it has been deleted, or put in another folder"
_UNREACHABLE, _REFUSED = "its mailbox cannot be reached", "its mailbox refused"


class Refiled(NamedTuple):
    problem: str = ""  # completes "It was not moved, since"
    folder: str = ""  # where it is now, by name
    before: tuple[Delivery, ...] = ()  # the earlier state of each copy that was moved

    @property
    def may_work_later(self) -> bool:
        return self.problem in (_UNREACHABLE, _REFUSED)


def is_misplaced(role: str, label: str) -> bool:
    return role != "spam" if label == "spam" else role in ("spam", UNSURE)


def refile(locator: Locator, some: Sequence[Sought], label: str) -> dict[Sought, Refiled]:
    """Move messages to Junk for "spam", or to the inbox for "ham", unless already there."""

    def job(mailbox: TrackedMailbox, sought: Sought) -> Refiled:
        layout, folders = mailbox.layout, mailbox.tracker.folders
        copies = mailbox.copies(sought.identity)
        target = layout.junk if label == "spam" else layout.inbox
        if wrong := [copy for copy in copies if is_misplaced(folders[copy.folder].role, label)]:
            return _together([_move(mailbox, copy, target) for copy in wrong])
        return Refiled(folder=_name(folders[copies[0].folder])) if copies else Refiled(_GONE)

    return _for_each(locator, some, job)


def move_back(locator: Locator, moved: dict[Sought, tuple[Delivery, ...]]) -> dict[Sought, Refiled]:
    """Return each message to its earlier folder and state, unless a person has moved it since."""

    def job(mailbox: TrackedMailbox, sought: Sought) -> Refiled:
        return _together([one(mailbox, sought, before) for before in moved[sought]])

    def one(mailbox: TrackedMailbox, sought: Sought, before: Delivery) -> Refiled:
        tracker = mailbox.tracker
        copies = [x for x in mailbox.copies(sought.identity) if x.delivery == before.id]
        if not (copies and (now := tracker.database.delivery(before.id))):
            return Refiled(_GONE)
        here = _name(tracker.folders[copies[0].folder])
        if now.state != State.FILED or copies[0].folder == before.folder:
            return Refiled(f"it has been moved to {here} in a mail program", here)
        if before.folder not in tracker.folders:
            return Refiled("the folder that it came from is gone", here)
        result = _move(mailbox, copies[0], tracker.folders[before.folder])
        with tracker.database.writing():
            now = tracker.database.delivery(before.id) or now
            if now.state == State.FILED and result.before and before.state != State.FILING:
                tracker.report(now._replace(state=before.state, owed=before.owed), None)
        return result

    return _for_each(locator, [*moved], job)


def movable(engine: Engine, identity: bytes, spot: Whereabouts) -> Sought | None:
    """The message and its mailbox, or None if this process may not move mail there."""
    path = os.fsdecode(spot.folder)
    if engine.settings.trial:
        return None
    for account in engine.settings.all_accounts():
        if path.startswith(f"{account.place}/"):
            return Sought((spot.owner,), identity, account.place)
    home = os.access(path, os.W_OK) and finding.home_of(path, is_inbox=spot.role == INBOX)
    return Sought((spot.owner,), identity, home) if home and finding.find(home).inbox else None


def _for_each(
    locator: Locator, some: Sequence[Sought], job: Callable[[TrackedMailbox, Sought], Refiled]
) -> dict[Sought, Refiled]:
    results = dict.fromkeys(some, Refiled(_UNREACHABLE))
    for group in locating.by_mailbox([*results]):
        try:
            with locator.opened(group[0]) as mailbox:
                database = mailbox.tracker.database
                database.run(partial(mailbox.find, group, _LONGEST_SEARCH, is_thorough=True))
                for sought in group:
                    results[sought] = database.run(partial(job, mailbox, sought))
        except (SpamfilterError, OSError) as error:
            logs.warning("cannot move", mailbox=group[0].place, reason=error)
    return results


def _move(mailbox: TrackedMailbox, copy: Copy, target: Folder) -> Refiled:
    tracker, source = mailbox.tracker, mailbox.tracker.folders[copy.folder]
    before = tracker.database.delivery(copy.delivery)
    if not (before and sorter.move(tracker, copy, target)):
        return Refiled(_REFUSED, _name(source))
    return Refiled("", _name(target), (before._replace(folder=copy.folder),))


def _together(copies: list[Refiled]) -> Refiled:
    """Combine the results for a message's copies. The move worked only if all of them moved."""
    moved = tuple(delivery for copy in copies for delivery in copy.before)
    problem = next((copy.problem for copy in copies if copy.problem), "")
    return Refiled(problem, listed([*dict.fromkeys(copy.folder for copy in copies)]), moved)


def _name(folder: Folder) -> str:
    return locating.name_of(folder.name, folder.role)
