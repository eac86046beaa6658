"""Moving mail for the review page, and reporting in a sentence what happened to it."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from spamfilter.engine import Entry
from spamfilter.engine.wording import counted
from spamfilter.errors import TemporaryError
from spamfilter.sorting import refiling
from spamfilter.sorting.locating import Locator, Sought, name_of
from spamfilter.web.journal import Done, Offer

_GONE = "It has been deleted, or put in another folder"
_UNSEEN = {
    "spam": "It stays where it is; move it to Junk in your mail program, if it is not there",
    "ham": "It stays where it is; move it out of Junk in your mail program, if it is there",
}


class Mover:
    def __init__(self, locator: Locator) -> None:
        self._locator = locator

    def after_mark(self, mail: Entry, label: str) -> Done:
        """Move a marked message if we file that mailbox. Elsewhere, only offer to move it."""
        if mail.outcome in ("refused", "deferred"):
            is_final = mail.outcome == "refused"
            again = "; ask its sender to send it again" if is_final else "; its sender will retry"
            return Done(f"It was not delivered{again if label == 'ham' else ''}.")
        sought = Sought.of(self._locator.engine, mail)
        if mail.place and not self._locator.engine.settings.trial:
            return self._move([sought], label, mail)
        return self.leave([sought], label, mail)

    def leave(self, some: Sequence[Sought], label: str, mail: Entry | None = None) -> Done:
        """Say where the messages are, and offer to move those that are in the wrong folder."""
        said, movable = [], []
        try:
            located = self._locator.locate(some)
        except TemporaryError:  # the lesson was taught, and must still be reported
            located = [[] for _ in some]
        for sought, places in zip(some, located, strict=True):
            there = [each for each in places if each.is_there]
            wrong = [each for each in there if refiling.is_misplaced(each.role, label)]
            found = wrong and refiling.movable(self._locator.engine, sought.identity, wrong[0])
            movable += [found] if found else []
            if there:
                spot = (wrong or there)[0]
                remedy = "; move it in your mail program" if wrong and not found else ""
                said.append(f"It stays in {name_of(spot.folder, spot.role)}{remedy}")
            else:
                said.append(_GONE if places else _UNSEEN[label])
        what = "it" if len(some) == 1 else counted(len(movable), "message")
        title = f"Move {what} to {'Junk' if label == 'spam' else 'the inbox'}"
        offer = Offer(title, partial(self._move, movable, label, mail)) if movable else None
        return Done(_summary(said), offer=offer)

    def _move(self, some: Sequence[Sought], label: str, mail: Entry | None) -> Done:
        results = refiling.refile(self._locator, some, label)
        moved = {sought: result.before for sought, result in results.items() if result.before}
        back: dict[Sought, refiling.Refiled] = {}

        def undo() -> str:
            back.update(refiling.move_back(self._locator, moved))
            for sought in (x for x, result in back.items() if not result.may_work_later):
                moved.pop(sought, None)
            if moved:
                raise TemporaryError(back[next(iter(moved))].problem)
            return _report(back, "Moved back")

        return Done(_report(results, "Moved"), mail, undo if moved else None)


def _report(results: dict[Sought, refiling.Refiled], moved: str) -> str:
    def said(result: refiling.Refiled) -> str:
        if result.problem:
            what = "One copy of it" if result.before else "It"
            return f"{what} was not {moved.lower()}, since {result.problem}"
        return f"{moved} to {result.folder}" if result.before else f"It stays in {result.folder}"

    return _summary([*map(said, results.values())])


def _summary(sentences: list[str]) -> str:
    """Combine one sentence for each message into a summary, counting those that repeat."""
    if len(sentences) == 1:
        return f"{sentences[0]}."
    said = []
    for text, count in Counter(sentences).items():
        first, _, rest = text.partition(" ")
        first = "each" if first == "It" and count > 1 else first.lower()
        said.append(f"{counted(count, 'message')}: {first} {rest}.")
    return " ".join(said)
