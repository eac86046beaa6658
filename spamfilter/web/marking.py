"""Marking a message on the page: teaching it, moving it if we filed it, and undoing both."""

import os
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from spamfilter.engine import Engine, Lesson
from spamfilter.errors import SpamfilterError, UsageError
from spamfilter.history.recent import Entry, History
from spamfilter.mailboxes import refiling
from spamfilter.mailboxes.folders import INBOX
from spamfilter.owners import EVERYONE, Owner, Scope

_REMEMBERED = 1_000
_QUICK_REPLAY = 2_000  # lessons
_FATES = {
    "moved": "In Junk",
    "junked": "In Junk",
    "rescued": "Moved to the inbox",
    "filed": "Filed in its folder",
    "left": "In the inbox",
    "would move": "Left where it was",
    "refused": "Refused, and not delivered",
    "deferred": "Deferred, and not yet delivered",
}


class Taught(NamedTuple):
    label: str
    owner: Owner


class Notice(NamedTuple):
    viewer: Scope
    mail: Entry  # as it was before
    text: str
    undoing: Lesson | None = None
    label: str = ""
    move: refiling.Move | None = None


def fates(engine: Engine, mails: list[Entry]) -> list[str]:
    """Where each is now, if its folders are looked at, and else what became of it."""
    found = []
    for mail, places in zip(mails, refiling.whereabouts(engine, mails), strict=True):
        if roles := {each.role for each in places if each.is_there}:
            found.append(
                _FATES["left" if INBOX in roles else "moved" if "spam" in roles else "filed"]
            )
        elif places:
            found.append("Deleted, or in another folder")
        elif mail.outcome in _FATES or mail.place:
            found.append(_FATES.get(mail.outcome, _FATES["left"]))
        else:
            found.append("Scored for the mail program" if mail.outcome == "scored" else "Passed on")
    return found


def whose(owner: Owner, viewer: Scope) -> str:
    return "the site's" if owner.is_site else "your" if owner == viewer else f"{owner}'s"


class Marking:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._history = History(engine, EVERYONE)
        self._lock = threading.Lock()
        self._notices: dict[str, Notice] = {}

    def taught(self, mail: Entry) -> Taught | None:
        for owner in dict.fromkeys([mail.owner, self._engine.owner]):
            if (known := self._engine.teaching(owner).known(mail.identity)) and known.label:
                return Taught(known.label, owner)
        return None

    def learner(self, mail: Entry, viewer: Scope) -> Owner:
        """A user teaches their own model; the administrator, the one that has a say in it."""
        if viewer is not EVERYONE:
            return viewer
        if taught := self.taught(mail):
            return taught.owner
        scorer = self._engine.judging(mail.owner).whose_model()
        return scorer if scorer == mail.owner else self._engine.owner

    def notice(self, key: str, viewer: Scope) -> Notice | None:
        found = self._notices.get(key)
        return found if found and found.viewer == viewer else None

    def tell(self, notice: Notice) -> str:
        """Returns its key."""
        self._notices[key := os.urandom(8).hex()] = notice
        if len(self._notices) > _REMEMBERED:
            self._notices.pop(next(iter(self._notices)), None)
        return key

    def mark(self, mail: Entry, lesson: Lesson, label: str, viewer: Scope) -> str:
        with self._lock:
            owner = self.learner(mail, viewer)
            undoing = self._engine.teaching(owner).undoing(mail.identity)
            if is_known := undoing.label and (undoing.label == "spam") == (label == "spam"):
                for key, last in reversed(list(self._notices.items())):  # a second click
                    if (last.viewer, last.mail.id, last.label) == (viewer, mail.id, label):
                        return key
            else:
                corrects = int(mail.verdict != label)
                self._record(
                    lesson._replace(
                        owner=owner, label=label, corrects=corrects, decided=time.time()
                    )
                )
            did = "Already learned" if is_known else "Learned"
            text = (
                f"{did} as {undoing.label if is_known else label} in {whose(owner, viewer)} model."
            )
            move, where = self._move(mail, to_junk=label == "spam")
            back = undoing if move or not is_known else None
            return self.tell(Notice(viewer, mail, f"{text} {where}", back, label, move))

    def undo(self, key: str, viewer: Scope) -> str:
        with self._lock:
            done = self.notice(key, viewer)
            if done is None:
                raise UsageError("That can no longer be undone; forget the lesson under Lessons.")
            if done.undoing:
                self._record(done.undoing)
                before = done.undoing.label
                text = f"Undone: it is {before} again." if before else "Undone: it is not learned."
                if done.move:
                    _, problem = self._refile(done.mail, done.move, done.mail.outcome)
                    text += (
                        f" It was not moved back, since {problem}." if problem else " Moved back."
                    )
                self._notices[key] = Notice(viewer, done.mail, text)
            return key

    def _record(self, lesson: Lesson) -> None:
        """Replayed, a model depends on its lessons alone, so undoing brings back every score."""
        teaching = self._engine.teaching(lesson.owner)
        teaching.record([lesson])
        count = sum(self._engine.overview(lesson.owner).by_label().values())
        if lesson.is_undoing or count <= _QUICK_REPLAY:
            with suppress(OSError):
                teaching.rebuild()

    def _move(self, mail: Entry, *, to_junk: bool) -> tuple[refiling.Move | None, str]:
        if mail.outcome in ("refused", "deferred"):
            again = (
                "ask its sender to send it again"
                if mail.outcome == "refused"
                else "its sender will retry"
            )
            return None, "It was not delivered" + ("." if to_junk else f"; {again}.")
        by_hand = f"move it {'to' if to_junk else 'out of'} Junk in your mail program"
        if not mail.place or self._engine.settings.trial:
            is_in_junk = mail.outcome == "junked" if mail.place else mail.verdict == "spam"
            is_misfiled = to_junk != is_in_junk
            return None, f"The message stays where it is{f'; {by_hand}' * is_misfiled}."
        wanted = ("spam", "moved") if to_junk else ("ham", "rescued")
        move, problem = self._refile(mail, *wanted)
        if problem:
            return None, f"It was not moved, since {problem}; {by_hand}."
        if not move:
            return None, "It stays in Junk." if to_junk else ""
        return move, "Moved to Junk." if to_junk else "Moved to the inbox."

    def _refile(
        self, mail: Entry, wanted: str | refiling.Move, outcome: str
    ) -> tuple[refiling.Move | None, str]:
        """The move, if one was needed, and the trouble, if any."""
        try:
            move = refiling.refile(self._engine, mail, wanted)
        except refiling.NotMovedError as error:
            return None, str(error)
        except (SpamfilterError, OSError):
            return None, "its mailbox cannot be reached"
        if move:
            self._history.set_outcome(mail.id, outcome)
        return move, ""
