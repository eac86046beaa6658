"""Marking a message on the page, forgetting lessons, and undoing either.

Undo puts a lesson back only if nothing else has been taught about its message since.
"""

import time
from typing import NamedTuple

from spamfilter.config.owners import EVERYONE, Owner, Scope
from spamfilter.engine import Engine, Entry, Known, Lesson
from spamfilter.engine.wording import counted
from spamfilter.sorting.locating import Sought
from spamfilter.web.journal import Done, whose
from spamfilter.web.moving import Mover


class Labelled(NamedTuple):
    label: str
    owner: Owner


class _Change(NamedTuple):
    before: Lesson
    after: Known | None


class Marking:
    def __init__(self, engine: Engine, mover: Mover) -> None:
        self._engine = engine
        self._mover = mover

    def mark(self, mail: Entry, lesson: Lesson, label: str, viewer: Scope) -> Done:
        owner = learner(self._engine, mail, viewer)
        teaching = self._engine.teaching(owner)
        before = teaching.undoing(mail.identity)
        agrees = before.label and (before.label == "spam") == (label == "spam")
        if is_known := agrees and before.origin != "left":  # "left" is only a weak lesson
            text = f"Already learned as {before.label} in {whose(owner, viewer)} model."
        else:
            corrects = int(mail.verdict != label)
            teaching.mark(lesson._replace(label=label, corrects=corrects, decided=time.time()))
            text = f"Learned as {label} in {whose(owner, viewer)} model."
        change = _Change(before, teaching.known(mail.identity))
        moved = self._mover.after_mark(mail, label)

        def undo() -> str:
            if not self._stands(change):
                return "Not undone, since it has been marked or moved again. Nothing was changed."
            moved_back = moved.undo() if moved.undo else ""  # first, as it may have to wait
            if not is_known:
                self._put_back([change])
            said = f"it is {before.label} again" if before.label else "it is not learned"
            said = "Undone." if is_known else f"Undone: {said}."
            return f"{said} {moved_back}".strip()

        has_changed = moved.undo or not is_known
        text = f"{text} {moved.text} {_overruled(self._engine, mail, label, viewer)}".strip()
        return Done(text, mail, undo if has_changed else None, moved.offer)

    def forget(self, ticked: list[tuple[Owner, bytes]], viewer: Scope) -> Done:
        engine, now = self._engine, time.time()
        rows = (engine.teaching(owner).undoing(identity) for owner, identity in ticked)
        if not (known := [row for row in rows if row.label]):
            return Done(
                "Those were forgotten already." if ticked else "Tick the lessons to forget."
            )
        with engine.admin.batch() as batch:
            batch.record([Lesson(x.owner, x.identity, None, None, "told", now) for x in known])
        changes = [_Change(x, engine.teaching(x.owner).known(x.identity)) for x in known]

        def undo() -> str:
            unchanged = [*filter(self._stands, changes)]
            self._put_back(unchanged)
            left = len(changes) - len(unchanged)
            rest = f" Left as taught since: {counted(left, 'lesson')}." if left else ""
            return f"Brought back {counted(len(unchanged), 'lesson')}.{rest}"

        text, spam = f"Forgot {counted(len(known), 'lesson')}.", []
        mails = engine.history(viewer).about(row.identity for row in known)
        for row in (row for row in known if row.label == "spam"):
            mail = mails.get(row.identity)
            is_theirs = mail and (row.owner.is_site or row.owner == mail.owner)
            sought = Sought.of(engine, mail) if mail and is_theirs else None
            spam.append(sought or Sought((row.owner,), row.identity))
        if not spam:
            return Done(text, undo=undo)
        left = self._mover.leave(spam, "ham")
        of_spam = " Of the spam:" if len(spam) == 1 < len(known) else ""
        return Done(f"{text}{of_spam} {left.text}", undo=undo, offer=left.offer)

    def _stands(self, change: _Change) -> bool:
        now = self._engine.teaching(change.before.owner).known(change.before.identity)
        return len({(x.label, x.taught) if x else None for x in (now, change.after)}) == 1

    def _put_back(self, changes: list[_Change]) -> None:
        with self._engine.admin.batch() as batch:
            batch.record([change.before for change in changes])


def _overruled(engine: Engine, mail: Entry, label: str, viewer: Scope) -> str:
    """What to say if a rule will go on deciding the sender's mail the other way."""
    rule = engine.rules(mail.owner).deciding(mail.address, mail.list_id)
    if not rule or (rule.action == "block") == (label == "spam"):
        return ""
    name = f"{whose(rule.owner, viewer)} rule for {rule.shown}"
    other = "Allow" if rule.action == "block" else "Block"
    return f"But {name} still {rule.action}s such mail; press {other}, or change it under Rules."


def taught(engine: Engine, mail: Entry) -> Labelled | None:
    for owner in dict.fromkeys([mail.owner, engine.owner]):
        if (known := engine.teaching(owner).known(mail.identity)) and known.label:
            return Labelled(known.label, owner)
    return None


def learner(engine: Engine, mail: Entry, viewer: Scope) -> Owner:
    """Whose model a mark teaches: the user's own or, for the administrator, the one in use."""
    if viewer is not EVERYONE:
        return viewer
    if found := taught(engine, mail):
        return found.owner
    return mail.owner if engine.progress(mail.owner).whose_model() == mail.owner else engine.owner
