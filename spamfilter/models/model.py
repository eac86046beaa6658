"""What every model does. A model reads and adds to a `Knowledge`, and has no state of its own."""

from collections.abc import Iterable
from typing import NamedTuple

from spamfilter.features.groups import Evidence
from spamfilter.features.record import Features
from spamfilter.mail.content import Content
from spamfilter.mail.message import Message
from spamfilter.models.default.corrections import NearCopy
from spamfilter.models.knowledge import Floats, Knowledge


class Taught(NamedTuple):
    features: Features
    label: str
    acted: float = 0  # when its owner decided; 0 if it was only left in place, or is another's
    is_pooled: bool = False  # it was left in place, and is in the site's model too


class Terms(NamedTuple):
    """What the default model's log odds are the sum of."""

    baseline: float
    lessons: float
    meaning: float
    familiarity: float
    wording: float
    conduct: float
    credit: float
    caution: float = 0


class Score(NamedTuple):
    log_odds: float  # of spam
    label: str  # the likeliest
    features: Features  # the features that were scored
    passage: Evidence | None = None  # if one stretch of the text stood in for the whole
    terms: Terms | None = None
    credit: float = 0  # taken off the log odds for who the sender claims to be
    copy: NearCopy = NearCopy.OF_NOTHING


class Weights(NamedTuple):
    """A score, split two ways: by term, and by feature plus `others`."""

    features: Floats
    others: dict[str, float]
    terms: dict[str, float]


class HeldOut(NamedTuple):
    """The log odds of the newest lessons, each scored before it was learned."""

    ham: list[float]
    spam: list[float]


class Model:
    name: str
    parameters: str  # a snapshot made with other parameters is rebuilt
    reads_stems: bool  # whether it reads word stems instead of the feature groups' keys
    has_starter = False

    def learn(self, knowledge: Knowledge, lesson: Taught) -> None:
        raise NotImplementedError

    def replay(self, knowledge: Knowledge, lessons: Iterable[Taught], spam: int, ham: int) -> None:
        """Learn every lesson, from nothing. `spam` and `ham` say how many there are."""
        for lesson in lessons:
            self.learn(knowledge, lesson)

    def score(
        self, knowledge: Knowledge, features: Features, message: Message, text: Content
    ) -> Score:
        raise NotImplementedError

    def margin(self, knowledge: Knowledge, features: Features) -> float:
        """What decides how much a lesson teaches; 0 in a model that only counts."""
        return 0

    def weights(self, knowledge: Knowledge, score: Score) -> Weights:
        raise NotImplementedError

    def held_out(self, knowledge: Knowledge) -> HeldOut:
        return HeldOut([], [])
