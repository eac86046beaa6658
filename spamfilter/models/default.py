"""The default model. Its log odds are a few terms (terms.py), each times a weight (fusion.py).

A message is read whole. If that does not make it spam, its most spam-like passage is read in place
of the text (padding.py), so that spam cannot hide among innocent words.

Every label but "spam" counts as ham here; categories.py tells those apart.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from spamfilter.features import passages
from spamfilter.features.groups import Group
from spamfilter.features.record import Features
from spamfilter.mail.content import Content
from spamfilter.models import (
    categories,
    corrections,
    fusion,
    margins,
    meaning,
    padding,
    terms,
    world,
)
from spamfilter.models.knowledge import Floats, Knowledge
from spamfilter.models.model import Model, Score, Taught, Weights
from spamfilter.models.terms import MARGIN, Measured, Term
from spamfilter.models.world import World

_NEWEST = {False: 2_000, True: 500}  # how many of the newest ham and spam a refit uses
_USUAL_CONDUCT = {False: 0.3, True: 2.0}  # about the means of the corpora
_FOR_THE_DOUBTED = 0.75  # log odds
_CONDEMNED = 3.5  # log odds, just past the usual threshold
_PASSAGE_KEEPS = 0.3  # the share of a passage's score above _CONDEMNED that is kept
_MARGIN = "lessons: how it compares with the spam and good mail that were taught"
_MEANING = "meaning: what it says, in any words"
_HANDICAP = "caution: it is judged by one passage alone"
_NAMES = {
    Term.BASELINE: "baseline: where any message starts, with so many lessons",
    Term.WORDING: "wording: its words, going by mail in general",
    Term.CONDUCT: "conduct: how its sender behaves",
    Term.CREDIT: "credit: it claims an established or consistent sender",
    Term.JUNKED: "junked: how far its words are those of the spam that was taught",
    Term.FAMILIARITY: "familiarity: its sender has sent good mail before",
    Term.STRANGENESS: "caution: it is unlike any mail that was taught",
}
_OF_THE_WHOLE = Term.BASELINE, Term.JUNKED, Term.FAMILIARITY, Term.STRANGENESS  # tied to no feature


class _Before(NamedTuple):
    """A lesson, as it looked just before it was learned."""

    values: list[float]
    counts: tuple[float, float]
    vector: bytes
    was_left: bool


class DefaultModel(Model):
    name = "default"
    reads_stems = False

    def __init__(self, known: World, sentence_model: str = "") -> None:
        self._world = known
        self._sentence_model = sentence_model
        self._last_weights: tuple[object, Floats] | None = None
        self.has_starter = known.table is not None
        self.parameters = f"4 {known.name} {sentence_model}"

    def learn(self, knowledge: Knowledge, lesson: Taught) -> None:
        _learn(knowledge, lesson, margins.read(knowledge, lesson.features.keys))

    def replay(self, knowledge: Knowledge, lessons: Iterable[Taught], spam: int, ham: int) -> None:
        """Only the newest lessons count in the refit, so only their terms are worked out."""
        to_come, newest = {True: spam, False: ham}, {True: list[_Before](), False: list[_Before]()}
        for lesson in lessons:
            is_spam = lesson.label == "spam"
            to_come[is_spam] -= 1
            if to_come[is_spam] >= _NEWEST[is_spam]:
                self.learn(knowledge, lesson)
            else:
                found = self._measure(knowledge, lesson.features._replace(vector=b""))
                newest[is_spam].append(_before(knowledge, lesson, found))
                _learn(knowledge, lesson, found.reading)
        if margins.fewer(knowledge) >= fusion.FEWEST and all(newest.values()):
            self._refit(knowledge, newest[False], newest[True])

    def score(self, knowledge: Knowledge, features: Features, subject: str, text: Content) -> Score:
        weights = self._weights_now(knowledge)
        whole = self._measure(knowledge, features)
        amounts, decided, passage = [*fusion.amounts(weights, whole.values), 0.0], features, None
        if sum(amounts) < _CONDEMNED:
            table = self._world.table
            found, handicap = padding.worst_passage(knowledge, table, whole, amounts, subject, text)
            if found:
                reread = passages.with_text(features, found)._replace(vector=b"")
                values = self._measure(knowledge, reread).values
                # A list's footer is in all its spam, so as a passage it would look wholly junked.
                values[Term.JUNKED] = whole.values[Term.JUNKED]
                by_passage = [*fusion.amounts(weights, values), -handicap]
                if (excess := sum(by_passage) - _CONDEMNED) > 0:
                    by_passage[-1] -= excess * (1 - _PASSAGE_KEEPS)
                    amounts, decided, passage = by_passage, reread, found
        log_odds = sum(amounts)
        label = "spam" if log_odds > 0 else categories.best(knowledge, features)
        credit = -amounts[Term.CREDIT] - amounts[Term.FAMILIARITY]
        copy = corrections.recall(knowledge, features, whole.reading.sender)
        return Score(log_odds, label, decided, passage, tuple(amounts), credit, copy)

    def weights(self, knowledge: Knowledge, score: Score) -> Weights:
        """Split the score among the features, giving each its share of its term."""
        found, amounts = self._measure(knowledge, score.features), score.terms
        margin, opinion = sum(found.values[MARGIN]), found.opinion
        slope = sum(amounts[MARGIN]) / margin if margin else 0
        parts = slope * found.parts
        by_meaning = {_MEANING: slope * (margin - float(found.parts.sum()))}
        worlds = zip(amounts[Term.WORDING :], opinion.sums, strict=False)
        factors = np.array([0, *(amount / total if total else 0 for amount, total in worlds)])
        parts[opinion.places] += opinion.parts * factors.take(opinion.kinds)
        others = {_HANDICAP: amounts[-1], **by_meaning}
        named = {name: amounts[term] for term, name in _NAMES.items()}
        return Weights(
            parts,
            others | {_NAMES[term]: amounts[term] for term in _OF_THE_WHOLE},
            others | named | {_MARGIN: slope * float(found.parts.sum())},
        )

    def expected_catch(self, knowledge: Knowledge, log_odds: float) -> float | None:
        odds = _fitted(knowledge, "spam")
        return sum(each >= log_odds for each in odds) / len(odds) if odds else None

    def _measure(self, knowledge: Knowledge, features: Features) -> Measured:
        keys = features.keys
        found = terms.measure(knowledge, keys, world.opinion(self._world.table, keys))
        if features.vector:
            fitted, margin = _fitted(knowledge, "meaning"), sum(found.values[MARGIN])
            margin += meaning.shift(self._sentence_model, fitted, features.vector, margin)
            found.values[MARGIN] = terms.stretches(margin)
        return found

    def _weights_now(self, knowledge: Knowledge) -> Floats:
        """The weights are kept for the next message, until a lesson or a refit changes them."""
        key = terms.counts(knowledge), knowledge.fitted, knowledge.base and knowledge.base.fitted
        if (last := self._last_weights) is None or last[0] != key:
            last = self._last_weights = key, self._weights(knowledge, key[0])
        return last[1]

    def _weights(self, knowledge: Knowledge, counts: tuple[float, float]) -> Floats:
        """The terms' weights: the starter's, plus the site's shifts and the user's."""
        weights = fusion.nearness(*counts) @ self._world.weights
        for layer in knowledge, knowledge.base:
            if layer and layer.fitted:
                weights += layer.fitted["shifts"]
        return fusion.within_limits(weights)

    def _refit(self, knowledge: Knowledge, ham: list[_Before], spam: list[_Before]) -> None:
        for table in knowledge.tables.values():
            table.arrays()  # which merges its runs, so that the panel is looked up in one
        values, counts, vectors, _ = zip(*ham, *spam, strict=True)
        rows, is_spam = np.array(values), np.repeat([0.0, 1.0], [len(ham), len(spam)])
        fitted = {}
        if self._sentence_model:
            sums = rows[:, MARGIN].sum(axis=1)
            fitted["meaning"], sums = meaning.fit(self._sentence_model, vectors, is_spam, sums)
            rows[:, MARGIN] = [*map(terms.stretches, sums.tolist())]
        then = np.array([self._weights(knowledge, each) for each in counts])
        panel = [terms.measure(knowledge, *each) for each in world.panel_of(self._world)]
        now = self._weights_now(knowledge)
        shifts = fusion.refit(rows, is_spam, then, np.array([x.values for x in panel]), now)
        # Mail left in place is learned only if not doubted, so the ham looks easier than it is.
        shifts[Term.BASELINE] -= _FOR_THE_DOUBTED * sum(each.was_left for each in ham) / len(ham)
        # The later half of the spam was judged by a model much like today's.
        odds = (rows * (then + shifts)).sum(axis=1)[-len(spam) // 2 :]
        fitted["spam"] = np.percentile(odds, range(1, 100, 2)).tolist()
        knowledge.fitted = fitted | {"shifts": shifts.tolist()}


def _before(knowledge: Knowledge, lesson: Taught, found: Measured) -> _Before:
    if found.reading.energy[Group.ROUTE] and not found.reading.sender:
        # An older release noted no conduct. A refit would raise the baseline to make up for it.
        found.values[Term.CONDUCT] = _USUAL_CONDUCT[lesson.label == "spam"]
    # The site's model has already allowed for pooled mail that was left in place.
    was_left = lesson.was_left and not lesson.is_pooled
    return _Before(found.values, terms.counts(knowledge), lesson.features.vector, was_left)


def _learn(knowledge: Knowledge, lesson: Taught, reading: margins.Reading) -> None:
    features, label, acted, _, is_pooled = lesson
    if acted:
        # An older release noted no sender. Its rescues can only keep anyone's copy from Junk.
        was_rescued = not reading.sender and terms.is_called_spam(knowledge, reading)
        time = acted if label == "spam" else -acted
        corrections.note(knowledge, features, reading.sender, time, time > 0 or was_rescued)
    terms.learn(knowledge, features.keys, reading, label == "spam")
    if is_pooled:
        knowledge.raise_total(f"pooled {'spam' if label == 'spam' else 'ham'} lessons", 1)
    if label != "spam":
        categories.learn(knowledge, features, label)
    knowledge.count_lesson(label)


def _fitted(knowledge: Knowledge, name: str) -> list[float]:
    """A fitted value from the user's model, or else from the site's."""
    return knowledge.fitted.get(name) or (_fitted(knowledge.base, name) if knowledge.base else [])
