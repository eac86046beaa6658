"""What each viewer did on the page: the notice that reports it, and how to undo it.

It is kept in memory, so a restart clears it. Actions are carried out one at a time.
"""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from spamfilter.config.owners import Owner, Scope
from spamfilter.engine import Entry
from spamfilter.errors import TemporaryError, UsageError

_REMEMBERED = 50  # actions that each viewer can undo
_SHOWN_FOR = 900  # seconds


class Offer(NamedTuple):
    """A follow-up action, which the notice shows as a button."""

    title: str
    take: "Callable[[], Done]"


@dataclass(frozen=True)
class Done:
    text: str
    mail: Entry | None = None
    undo: Callable[[], str] | None = None  # None if nothing was changed; see `Journal.undo`
    offer: Offer | None = None
    is_undoing: bool = False
    key: str = field(default_factory=lambda: os.urandom(8).hex())
    time: float = field(default_factory=time.time)


class Notice(NamedTuple):
    latest: Done
    undoable: Done | None

    @property
    def has_shortcut(self) -> bool:
        """Whether `u` may undo. After an action with no effect, it must not hit another message."""
        latest, earlier = self
        is_same = latest.mail is not None and earlier is not None and latest.mail == earlier.mail
        return latest is earlier or latest.is_undoing or is_same


class Journal:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._latest: dict[Scope, Done] = {}
        self._shown_until: dict[Scope, float] = {}
        self._undoable: dict[Scope, list[Done]] = {}

    def notice(self, viewer: Scope) -> Notice | None:
        if time.time() > self._shown_until.get(viewer, 0):
            return None
        undoable = self._undoable.get(viewer)
        return Notice(self._latest[viewer], undoable[-1] if undoable else None)

    def close(self, viewer: Scope) -> None:
        self._shown_until.pop(viewer, None)

    def reopen(self, viewer: Scope) -> None:
        with self._lock:
            self._show(viewer, self._latest.get(viewer) or Done("There is nothing to undo."))

    def do(self, viewer: Scope, action: Callable[[], Done]) -> None:
        with self._lock:
            done = action()
            if done.undo:
                self._undoable[viewer] = [*self._undoable.get(viewer, ()), done][-_REMEMBERED:]
            self._show(viewer, done)

    def undo(self, viewer: Scope, key: str) -> None:
        """An action's `undo` returns a report, or raises `TemporaryError` to be tried again."""
        with self._lock:
            undoable = self._undoable.get(viewer, [])
            if not ((done := next((x for x in undoable if x.key == key), None)) and done.undo):
                raise UsageError("That was undone already, or the daemon has restarted since.")
            try:
                text = done.undo()
                self._undoable[viewer] = [each for each in undoable if each is not done]
            except TemporaryError as error:
                text = f"Not undone yet: {error}. Undo again later."
            self._show(viewer, Done(text, done.mail, is_undoing=True))

    def accept(self, viewer: Scope, key: str) -> None:
        """Carry out the follow-up that an action offered."""
        with self._lock:
            recent = [*self._undoable.get(viewer, ()), self._latest.get(viewer)]
            if not (offer := next((x.offer for x in recent if x and x.key == key), None)):
                raise UsageError("That is no longer on offer; move it in your mail program.")
            self.do(viewer, offer.take)

    def _show(self, viewer: Scope, done: Done) -> None:
        self._latest[viewer] = done
        self._shown_until[viewer] = time.time() + _SHOWN_FOR


def whose(owner: Owner, viewer: Scope) -> str:
    return "the site's" if owner.is_site else "your" if owner == viewer else f"{owner}'s"
