"""Naive Bayes with add-one smoothing, in log space.

nb-set:    P(w|C) = (messages in C with w + 1) / (messages in C + k), each distinct word once
nb-count:  P(w|C) = (occurrences of w in C + 1) / (all words in C + k), every occurrence

where k is the number of distinct words learned. Words never learned are left out.
"""

import numpy as np

from spamfilter.features.record import Features
from spamfilter.mail.content import Content
from spamfilter.mail.message import Message
from spamfilter.models.knowledge import Floats, Knowledge, Shape, keys_by_label
from spamfilter.models.model import Model, Score, Taught, Weights

_COUNTS = Shape("counts", 1, dtype="<f8")
_SEEN = Shape("seen", 1)


class TextbookModel(Model):
    parameters = "1"
    reads_stems = True

    def __init__(self, name: str) -> None:
        self.name = name

    def learn(self, knowledge: Knowledge, lesson: Taught) -> None:
        features, label = lesson[:2]
        new = features.stems[knowledge.read(_SEEN, features.stems)[:, 0] == 0]
        knowledge.add(_SEEN, new, np.ones((len(new), 1)))
        knowledge.raise_total("vocabulary", len(new))
        times = self._times(features)
        knowledge.add(_COUNTS, keys_by_label(features.stems, [label])[0], times[:, None])
        knowledge.raise_total(f"size of {label}", 1 if self.name == "nb-set" else int(times.sum()))
        knowledge.count_lesson(label)

    def score(
        self, knowledge: Knowledge, features: Features, message: Message, text: Content
    ) -> Score:
        labels, _, joint = self._terms(knowledge, features)
        best = labels[int(joint.argmax())] if labels else "ham"
        if "spam" not in labels or len(labels) < 2:
            return Score(0.0, best, features)
        spam = labels.index("spam")
        others = np.logaddexp.reduce(np.delete(joint, spam))
        return Score(float(joint[spam] - others), best, features)

    def weights(self, knowledge: Knowledge, score: Score) -> Weights:
        """Words are weighed for spam against its nearest rival."""
        labels, terms, joint = self._terms(knowledge, score.features)
        if "spam" not in labels or len(labels) < 2:
            return Weights(np.zeros(len(score.features.stems)), {}, {})
        spam = labels.index("spam")
        joint[spam] = -np.inf
        weights = terms[spam] - terms[joint.argmax()]
        prior = score.log_odds - float(weights.sum())
        return Weights(weights, {"baseline: how common each label is": prior}, {})

    def _times(self, features: Features) -> Floats:
        return np.ones(len(features.stems)) if self.name == "nb-set" else features.counts * 1.0

    def _terms(self, knowledge: Knowledge, features: Features) -> tuple[list[str], Floats, Floats]:
        """The labels; log P(w|C) for each label and word; and log P(C) + their sum."""
        lessons = knowledge.all_lessons()
        labels = list(lessons)
        keys = keys_by_label(features.stems, labels)
        counts = knowledge.read(_COUNTS, keys.ravel()).reshape(keys.shape)
        sizes = np.array([knowledge.total(f"size of {label}") for label in labels], float)
        sizes += max(knowledge.total("vocabulary"), 1)
        terms = np.log((counts + 1) / sizes[:, None]) * self._times(features) * counts.any(axis=0)
        messages = np.array(list(lessons.values()), float)
        return labels, terms, np.log(messages / messages.sum()) + terms.sum(axis=1)
