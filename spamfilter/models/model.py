"""What every model does. To add one, subclass `Model` and name it in `models.chosen`.

An instance holds what one owner has taught. A user's lies on top of the site's, its `base`.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from enum import IntEnum
from typing import Any, NamedTuple, Protocol, Self

from numpy.typing import NDArray

from spamfilter.features.record import Features
from spamfilter.features.tokenizer import Tokens, words_in
from spamfilter.models.explanation import Explanation


class Taught(NamedTuple):
    features: Features
    label: str
    acted: float = 0  # when its owner decided; 0 if it was only left in place, or is another's
    is_pooled: bool = False  # it was left in place, and is in the site's model too


class NearCopy(IntEnum):
    """Of a message that a person taught; "another's" is from another sender."""

    OF_HAM, OF_ANOTHERS_HAM, OF_NOTHING, OF_ANOTHERS_SPAM, OF_SPAM = range(-2, 3)


class Grounds(Protocol):
    """What a score was worked out from. It needs no model, and can be pickled."""

    def explain(self, most: int | None) -> Explanation:
        """With `most`, weaker features are left out."""


class Score(NamedTuple):
    log_odds: float  # of spam
    label: str  # the likeliest
    grounds: Grounds
    credit: float = 0  # taken off the log odds for who the sender claims to be
    near_copy: NearCopy = NearCopy.OF_NOTHING
    claims: float = 0  # the part of that credit which is the starter's, and rests on no lesson


class HeldOut(NamedTuple):
    """The log odds of the newest lessons, each scored before it was learned."""

    ham: list[float]
    spam: list[float]


class Saved(NamedTuple):
    """What a model has learned. Once loaded, the arrays cannot be changed."""

    facts: Any  # whatever JSON can hold
    arrays: dict[str, NDArray[Any]]


class Model(ABC):
    name: str
    parameters: str  # what was saved with other parameters is not loaded
    has_starter = False
    scores_by_keys = True  # if not, they are made only for lessons, which serve every model
    can_unlearn = False  # learning the opposite undoes most of a lesson, so its replay can wait
    base: Self | None = None

    @property
    @abstractmethod
    def lessons(self) -> dict[str, int]:
        """By label, without those of the base."""

    @abstractmethod
    def replayed(
        self, lessons: Iterable[Taught], counts: Mapping[str, int], base: Self | None
    ) -> Self:
        """A new model of this kind that has learned these lessons. `counts` are by label."""

    @abstractmethod
    def learn(self, lesson: Taught) -> None: ...

    @abstractmethod
    def score(self, tokens: Tokens) -> Score: ...

    @abstractmethod
    def saved(self) -> Saved: ...

    @abstractmethod
    def loaded(self, saved: Saved) -> Self:
        """A new model of this kind that knows what was saved."""

    def put_on(self, base: Self | None) -> None:
        self.base = base

    def margin(self, features: Features) -> float:
        """What decides how much a lesson teaches; 0 in a model that only counts."""
        return 0

    def near_copy(self, features: Features) -> NearCopy:
        return NearCopy.OF_NOTHING

    def held_out(self) -> HeldOut:
        return HeldOut([], [])

    def words(self, text: str) -> set[Hashable]:
        """The text's words, in a form that is equal for those that this model treats as one."""
        return {*words_in(text)}
