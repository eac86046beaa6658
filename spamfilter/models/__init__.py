"""Features to log scores. Nothing here does I/O.

A model is a way to read and add to a `Knowledge`; it has no state of its own.
"""

from typing import Protocol

from spamfilter.features.record import Features
from spamfilter.models.default import DefaultModel
from spamfilter.models.knowledge import Floats, Knowledge
from spamfilter.models.textbook import TextbookModel


class Model(Protocol):
    name: str
    parameters: str  # a snapshot made with other parameters is rebuilt
    reads_stems: bool  # as against the keys of the feature groups

    def learn(self, knowledge: Knowledge, features: Features, label: str) -> None: ...

    def score(self, knowledge: Knowledge, features: Features) -> tuple[float, str]:
        """The log odds of spam, and the best label."""

    def weights(self, knowledge: Knowledge, features: Features) -> tuple[Floats, dict[str, float]]:
        """What each feature adds to the log odds, and by name what else does."""


def by_name(name: str) -> Model:
    return DefaultModel() if name == "default" else TextbookModel(name)
