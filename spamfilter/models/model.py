"""What every model does. A model reads and adds to a `Knowledge`, and has no state of its own."""

from collections.abc import Iterable
from typing import NamedTuple

from spamfilter.features.groups import Evidence
from spamfilter.features.record import Features
from spamfilter.mail.content import Content
from spamfilter.models.corrections import NearCopy
from spamfilter.models.knowledge import Floats, Knowledge


class Taught(NamedTuple):
    features: Features
    label: str
    acted: float = 0  # when its owner decided; 0 if it was only left in place, or is another's
    was_left: bool = False  # it was only left in place
    is_pooled: bool = False  # it was left in place, and is in the site's model too


class Score(NamedTuple):
    log_odds: float  # of spam
    label: str  # the likeliest
    features: Features  # the features that were scored
    passage: Evidence | None = None  # if one stretch of the text stood in for the whole
    terms: tuple[float, ...] = ()  # in the order of `Term`, and then the passage's handicap
    credit: float = 0  # taken off the log odds for who the sender claims to be
    copy: NearCopy = NearCopy.OF_NOTHING


class Weights(NamedTuple):
    """A score, split two ways: by term, and by feature plus `others`."""

    features: Floats
    others: dict[str, float]
    terms: dict[str, float]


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

    def score(self, knowledge: Knowledge, features: Features, subject: str, text: Content) -> Score:
        raise NotImplementedError

    def weights(self, knowledge: Knowledge, score: Score) -> Weights:
        raise NotImplementedError

    def expected_catch(self, knowledge: Knowledge, log_odds: float) -> float | None:
        """The share of spam that should reach these log odds, if the model can tell."""
        return None
