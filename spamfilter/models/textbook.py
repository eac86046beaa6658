"""Naive Bayes with add-one smoothing, in log space.

nb-set:    P(w|C) = (messages in C with w + 1) / (messages in C + k), each distinct word once
nb-count:  P(w|C) = (occurrences of w in C + 1) / (all words in C + k), every occurrence

where k is the number of distinct words learned. Words never learned are left out.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from spamfilter.features import stems
from spamfilter.features.groups import Group
from spamfilter.features.record import Features
from spamfilter.features.tokenizer import Tokens, words_in
from spamfilter.models.explanation import Explanation, Term, Weight
from spamfilter.models.knowledge import Floats, Shape, keys_by_label
from spamfilter.models.model import Score, Taught
from spamfilter.models.table_model import TableModel

_COUNTS = Shape("counts", 1, dtype="<f8")
_SEEN = Shape("seen", 1)


class _Words(NamedTuple):
    """Each stem is weighed for spam against its nearest rival."""

    tokens: Tokens
    weights: Floats
    log_odds: float

    def explain(self, most: int | None) -> Explanation:
        names = {stems.hash_of(word): word for word in reversed(self.tokens.words())}
        strongest = (-abs(self.weights)).argsort(kind="stable")[:most]
        hashes, amounts = self.tokens.features.stems[strongest], self.weights[strongest]
        words = [
            Weight(Group.WORD, amount, names[key].decode(errors="replace"))
            for key, amount in zip(hashes.tolist(), amounts.tolist(), strict=True)
        ]
        prior = Weight(Term.PRIOR, self.log_odds - float(self.weights.sum()))
        return Explanation([], [prior, *words])


class TextbookModel(TableModel):
    parameters = "1"
    scores_by_keys = False

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def learn(self, lesson: Taught) -> None:
        knowledge, features, label = self.knowledge, lesson.features, lesson.label
        new = features.stems[knowledge.read(_SEEN, features.stems)[:, 0] == 0]
        knowledge.add(_SEEN, new, np.ones((len(new), 1)))
        knowledge.raise_total("vocabulary", len(new))
        times = self._times(features)
        knowledge.add(_COUNTS, keys_by_label(features.stems, [label])[0], times[:, None])
        knowledge.raise_total(f"size of {label}", 1 if self.name == "nb-set" else int(times.sum()))
        knowledge.count_lesson(label)

    def score(self, tokens: Tokens) -> Score:
        tokens = tokens.with_stems()
        labels, terms, joint = self._terms(tokens.features)
        best = labels[int(joint.argmax())] if labels else "ham"
        if "spam" not in labels or len(labels) < 2:
            return Score(0.0, best, _Words(tokens, np.zeros(len(tokens.features.stems)), 0.0))
        spam = labels.index("spam")
        log_odds = float(joint[spam] - np.logaddexp.reduce(np.delete(joint, spam)))
        joint[spam] = -np.inf
        return Score(log_odds, best, _Words(tokens, terms[spam] - terms[joint.argmax()], log_odds))

    def words(self, text: str) -> set[Hashable]:
        return {*map(stems.hash_of, words_in(text))}

    def _times(self, features: Features) -> Floats:
        return np.ones(len(features.stems)) if self.name == "nb-set" else features.counts * 1.0

    def _terms(self, features: Features) -> tuple[list[str], Floats, Floats]:
        """The labels; log P(w|C) for each label and word; and log P(C) + their sum."""
        knowledge = self.knowledge
        lessons = knowledge.all_lessons()
        labels = list(lessons)
        keys = keys_by_label(features.stems, labels)
        counts = knowledge.read(_COUNTS, keys.ravel()).reshape(keys.shape)
        sizes = np.array([knowledge.total(f"size of {label}") for label in labels], float)
        sizes += max(knowledge.total("vocabulary"), 1)
        terms = np.log((counts + 1) / sizes[:, None]) * self._times(features) * counts.any(axis=0)
        messages = np.array(list(lessons.values()), float)
        return labels, terms, np.log(messages / messages.sum()) + terms.sum(axis=1)
