"""A lesson, and the rules for which of two lessons about one message wins."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from spamfilter.config.owners import Owner
from spamfilter.features.record import RECIPE

Origin = Literal["told", "sorted", "left"]
Outcome = Literal[
    "learned", "relabelled", "known", "refreshed", "overruled", "forgotten", "unknown"
]
CHANGES = ("learned", "relabelled", "forgotten")
_CLOCK_SKEW = 300  # seconds, between hosts


class Lesson(NamedTuple):
    owner: Owner
    identity: bytes
    label: str | None  # None takes the lesson back, and keeps a rescan from teaching it again
    arrival: float | None
    origin: Origin
    decided: float  # when the person gave the command or moved the message
    corrects: int = 0  # 1 if it corrects the filter's verdict
    recipe: int = RECIPE
    features: bytes = b""
    meaning: str = ""  # the sentence model whose vector is among the features
    sender: str = ""  # a hash of the From address
    name: str = ""  # a hash of the display name in From
    checks: str = ""  # what servers said of the sender, and whom it sent for (features/checks.py)
    taught: float = 0  # when it was recorded
    former: tuple[bytes, ...] = ()  # not stored: the identities that format 1 may have given it
    is_undoing: bool = False  # not stored: it puts back a row exactly as it was
    keys: tuple[str, ...] = ()  # not stored: the keys of the notes that it affects (see sent.py)


class Known(NamedTuple):
    identity: bytes  # under which it is stored
    label: str | None
    origin: Origin
    decided: float
    recipe: int
    meaning: str | None
    corrects: int
    taught: float | None


class Live(NamedTuple):
    position: int
    identity: bytes
    label: str
    arrival: float | None
    owner: str
    origin: Origin = "told"


class Held(NamedTuple):
    """The fields of a lesson that models are built from."""

    position: int
    features: bytes
    owner: str
    origin: Origin
    decided: float
    taught: float | None
    sender: str | None


class OfSender(NamedTuple):
    """The fields of a lesson that make up its sender's record."""

    label: str
    origin: Origin
    decided: float
    name: str
    checks: str

    @property
    def is_an_act(self) -> bool:
        return self.origin != "left"


class Choice(NamedTuple):
    """Which lessons to list. A field that is None matches any."""

    label: str | None = None
    origins: tuple[str, ...] = ("told", "sorted", "left")
    since: float = 0
    until: float = 1e18
    limit: int = 1 << 60


class Listed(NamedTuple):
    taught: float
    owner: Owner
    label: str
    origin: Origin
    arrival: float | None
    identity: bytes
    decided: float
    sender: str | None  # a hash of the From address

    def retraction(self, now: float) -> Lesson:
        return Lesson(self.owner, self.identity, None, None, "told", now)


def weigh(lesson: Lesson, known: Known | None) -> Outcome:
    """Settle a conflict: a command wins, a move wins if later, and mail left in place yields."""
    if lesson.label is None:
        return "forgotten" if known and known.label else "unknown"
    if known is None:
        return "learned"
    if lesson.label == known.label:
        has_new_vector = lesson.recipe == known.recipe and lesson.meaning not in ("", known.meaning)
        return "refreshed" if lesson.recipe > known.recipe or has_new_vector else "known"
    if lesson.origin == "left" and known.origin != "left":
        return "overruled"
    if lesson.origin != "told" and not is_later(lesson, known):
        return "overruled"
    return "relabelled" if known.label else "learned"


def is_later(lesson: Lesson, known: Known) -> bool:
    """Whether `lesson` is the later. A known time in the future is a clock error, and loses."""
    return lesson.decided > known.decided or known.decided > lesson.taught + _CLOCK_SKEW


def in_order_of_arrival(rows: Iterable[tuple[int, bytes, str, float | None]]) -> list[int]:
    """Order (position, identity, label, arrival) rows, whatever order they were taught in.

    Lessons with no usable time are spread evenly, label by label, among the others. So are lessons
    that share one time, as the files of a folder do that was copied or unpacked at once.
    """
    batches: dict[float | None, dict[str, list[tuple[bytes, int]]]] = {}
    for position, identity, label, arrival in rows:
        batches.setdefault(arrival, {}).setdefault(label, []).append((identity, position))
    untimed = batches.pop(None, {})
    timed = [
        position
        for _, labels in sorted(batches.items())
        for position in interleave([[p for _, p in sorted(labels[x])] for x in sorted(labels)])
    ]
    return interleave([timed, *([p for _, p in sorted(untimed[x])] for x in sorted(untimed))])


def interleave(runs: list[list[int]]) -> list[int]:
    """Merge the runs. Each keeps its order, and is spread evenly over the result."""
    if len(runs) == 1:
        return runs[0]
    spread = [
        ((index + 0.5) / len(run), number, position)
        for number, run in enumerate(runs)
        for index, position in enumerate(run)
    ]
    return [position for _, _, position in sorted(spread)]
