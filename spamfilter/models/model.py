"""What every model does. A model reads and adds to a `Knowledge`, and has no state of its own."""

from collections.abc import Iterable
from typing import NamedTuple

from spamfilter.features.groups import Evidence
from spamfilter.features.record import Features
from spamfilter.mail.content import Content
from spamfilter.models.knowledge import Floats, Knowledge


class Score(NamedTuple):
    log_odds: float  # of spam
    label: str  # the likeliest
    features: Features  # those that decided
    passage: Evidence | None = None  # if one stretch of the text stood in for the whole
    handicap: float = 0  # in log odds, which that cost


class Model:
    name: str
    parameters: str  # a snapshot made with other parameters is rebuilt
    reads_stems: bool  # as against the keys of the feature groups

    def learn(self, knowledge: Knowledge, features: Features, label: str) -> None:
        raise NotImplementedError

    def replay(self, knowledge: Knowledge, lessons: Iterable[tuple[Features, str]]) -> None:
        """Learn every lesson, from nothing."""
        for features, label in lessons:
            self.learn(knowledge, features, label)

    def score(self, knowledge: Knowledge, features: Features, subject: str, text: Content) -> Score:
        raise NotImplementedError

    def weights(self, knowledge: Knowledge, score: Score) -> tuple[Floats, dict[str, float]]:
        """What each of the score's features adds to the log odds, and by name what else does."""
        raise NotImplementedError

    def expected_catch(self, knowledge: Knowledge, log_odds: float) -> float | None:
        """The share of spam that should reach these log odds, if the model can tell."""
        return None
