"""Which kind of good mail this is: Naive Bayes over words, corrected by logistic regression.

It has a table of its own, so categories cannot move a spam score, and it does nothing until some
label other than spam and ham has been taught.
"""

import numpy as np

from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS, Features
from spamfilter.models.knowledge import Floats, Keys, Knowledge, Shape, keys_by_label

_TABLE = Shape("categories", 2)
_COUNT, _WEIGHT = range(2)
_GROUP_WEIGHTS = np.zeros(1 << GROUP_BITS)
_GROUP_WEIGHTS[[Group.OPENING, Group.SUBJECT, Group.WORD, Group.FIELD]] = 1.5, 1.5, 1.0, 1.0
_SMOOTHING = 0.05
_LEAST_SHARE = 0.1
_BAYES = 0.3
_STEP = 2.0
_NEGLIGIBLE = 0.02  # an error this small is not worth a row in the table


def learn(knowledge: Knowledge, features: Features, label: str) -> None:
    labels = sorted({label, *knowledge.all_lessons()} - {"spam"})
    if labels == ["ham"]:
        return
    keys, shares, scores = _scores(knowledge, features, labels)
    right = labels.index(label)
    errors = -np.exp(scores - np.logaddexp.reduce(scores))
    errors[right] += 1
    amounts = np.zeros((*keys.shape, 2), np.float32)
    amounts[right, :, _COUNT] = 1
    amounts[:, :, _WEIGHT] = _STEP * np.outer(errors, shares)
    changed = np.abs(errors) > _NEGLIGIBLE
    changed[right] = True
    knowledge.add(_TABLE, keys[changed].ravel(), amounts[changed].reshape(-1, 2))
    knowledge.raise_total(f"size of {label}", len(shares))


def best(knowledge: Knowledge, features: Features) -> str:
    labels = [label for label in knowledge.all_lessons() if label != "spam"]
    if len(labels) < 2:
        return labels[0] if labels else "ham"
    return labels[int(_scores(knowledge, features, labels)[2].argmax())]


def _scores(
    knowledge: Knowledge, features: Features, labels: list[str]
) -> tuple[Keys, Floats, Floats]:
    weights = _GROUP_WEIGHTS[features.keys & (1 << GROUP_BITS) - 1]
    keys = keys_by_label(features.keys[weights > 0] >> GROUP_BITS, labels)
    weights = weights[weights > 0]
    rows = knowledge.read(_TABLE, keys.ravel()).reshape(*keys.shape, 2)
    sizes = np.array([knowledge.total(f"size of {label}") + 1 for label in labels])
    rates = rows[:, :, _COUNT] * (sizes.mean() / sizes)[:, None] + _SMOOTHING
    chances = rates / rates.sum(axis=0)
    logs = np.log(chances * len(labels))
    # A word's share is how far it moves the labels away from being equally likely.
    shares = ((chances * logs).sum(axis=0) + _LEAST_SHARE) * weights
    shares /= np.linalg.norm(shares) or 1.0
    bayes = logs @ weights**2 / np.sqrt(weights @ weights + 1)
    return keys, shares, rows[:, :, _WEIGHT] @ shares + _BAYES * bayes
