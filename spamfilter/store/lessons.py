"""A lesson, and which of two lessons about one message stands."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from spamfilter.features.record import RECIPE

SITE = ""  # the user who owns the site's lessons
Origin = Literal["told", "sorted", "left"]
Outcome = Literal["learned", "relabelled", "known", "overruled", "forgotten", "unknown"]
CHANGES = ("learned", "relabelled", "forgotten")


class Lesson(NamedTuple):
    owner: str
    identity: bytes
    label: str | None  # None takes the lesson back, and keeps a rescan from teaching it again
    arrival: float | None
    origin: Origin
    decided: float  # when the person gave the command or moved the message
    corrects: int = 0  # 1 if the filter had said otherwise
    recipe: int = RECIPE
    features: bytes = b""
    taught: float = 0  # when it was recorded
    former: tuple[bytes, ...] = ()  # not stored: the identities that format 1 may have given it


class Known(NamedTuple):
    identity: bytes  # under which it is stored
    label: str | None
    origin: Origin
    decided: float
    recipe: int


def weigh(lesson: Lesson, known: Known | None) -> Outcome:
    """A command always stands, a move if it is the latest act, and mail left in place never."""
    if lesson.label is None:
        return "forgotten" if known and known.label else "unknown"
    if known is None:
        return "learned"
    if lesson.label == known.label:
        return "known"
    if lesson.origin == "left" and known.origin != "left":
        return "overruled"
    if lesson.origin != "told" and lesson.decided <= known.decided:
        return "overruled"
    return "relabelled" if known.label else "learned"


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
        for position in _interleave([[p for _, p in sorted(labels[x])] for x in sorted(labels)])
    ]
    return _interleave([timed, *([p for _, p in sorted(untimed[x])] for x in sorted(untimed))])


def _interleave(runs: list[list[int]]) -> list[int]:
    if len(runs) == 1:
        return runs[0]
    spread = [
        ((index + 0.5) / len(run), number, position)
        for number, run in enumerate(runs)
        for index, position in enumerate(run)
    ]
    return [position for _, _, position in sorted(spread)]
