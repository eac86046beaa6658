"""The weights that a score is the sum of. engine/wording/ has the words for each."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NamedTuple

from spamfilter.features.groups import Group
from spamfilter.verdict import Reason


class Term(StrEnum):
    """The history stores these names."""

    # The models'
    BASELINE = auto()
    PRIOR = auto()
    LESSONS = auto()
    NOVELTY = auto()
    LIKENESS = auto()
    ALLOWANCE = auto()
    MEANING = auto()
    FAMILIARITY = auto()
    WORDING = auto()
    CONDUCT = auto()
    CREDIT = auto()
    CAUTION = auto()
    # The policy's. Where it decides or trusts, the term is the verdict's `Reason`.
    CONFIRMED = auto()
    DENIED = auto()
    NAMESAKE = auto()
    LOOKALIKE = auto()
    STRANGER = auto()
    UNPROVEN = auto()
    LISTED_HOST = auto()  # the token of these three names the list or the filter
    LISTED_DOMAIN = auto()
    FLAGGED = auto()
    COPY_OF_SPAM = auto()
    COPY_OF_HAM = auto()
    # In an older row of the history, which has only their words
    OLD_SENDER = auto()
    OLD_OTHER = auto()


Cause = Term | Reason | Group


class Weight(NamedTuple):
    cause: Cause
    amount: float  # in log odds; above 0 for spam
    token: str = ""  # for a feature of a `Group`


class Explanation(NamedTuple):
    """A score, broken down in two ways."""

    terms: list[Weight]  # a few; a model that has only features gives none
    evidence: list[Weight]  # feature by feature

    def plus(self, adjustments: list[Weight]) -> "Explanation":
        """With the policy's adjustments, and the strongest weights first."""
        terms = [*self.terms, *adjustments] if self.terms else []
        return Explanation(_ranked(terms), _ranked([*adjustments, *self.evidence]))


def _ranked(weights: Iterable[Weight]) -> list[Weight]:
    return sorted((x for x in weights if abs(x.amount) > 1e-9), key=lambda x: -abs(x.amount))
