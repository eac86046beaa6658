"""A linear learner on a sentence model's vectors, which knows that two wordings are alike.

It is ridge regression, fitted at each replay on the newest lessons that have a vector. Its formula
also gives each lesson's margin as if that one had been held out.
"""

from collections.abc import Sequence

import numpy as np
from xxhash import xxh3_64_digest

from spamfilter.models.knowledge import Floats

Before = tuple[float, bytes]  # a lesson's margin before it was learned, and its vector
NEWEST = {False: 2_000, True: 1_000}  # how many of the newest ham and spam are fitted to
FEWEST = 5  # lessons of each kind
_RIDGE = 1.0
_WEIGHT, _AT_LESSONS, _FADING = 1.5, 50, 0.5  # word features catch up as lessons grow


def tag(name: str) -> bytes:
    """A prefix that marks a vector's model, since vectors of two models cannot be compared."""
    return xxh3_64_digest(name.encode())


def fit(
    name: str, ham: Sequence[Before], spam: Sequence[Before]
) -> tuple[list[float], list[Floats]]:
    """Returns the fit for `shift`, empty with too few vectors, and blended held-out margins."""
    margins = np.array([margin for margin, _ in (*ham, *spam)])
    vectors = [vector for _, vector in (*ham, *spam)]
    is_spam = np.arange(len(vectors)) >= len(ham)
    ours = tag(name)
    has = np.array([vector[:8] == ours for vector in vectors], bool)
    signs = 2 * is_spam[has] - 1
    counts = (signs > 0).sum(), (signs < 0).sum()
    if min(counts) < FEWEST:
        return [], np.split(margins, [len(ham)])
    rows = np.array([_row(vector) for vector, is_ours in zip(vectors, has, strict=True) if is_ours])
    shares = np.where(signs > 0, 1 / counts[0], 1 / counts[1]) * min(counts)  # equal weight
    penalty = np.diag([_RIDGE] * (rows.shape[1] - 1) + [1e-3])
    spread = np.linalg.solve((rows.T * shares) @ rows + penalty, rows.T * shares)
    weights, leverage = spread @ signs, np.einsum("ij,ji->i", rows, spread)
    held_out = (rows @ weights - leverage * signs) / (1 - leverage)
    # The words have learned from every lesson, and this only from those that have a vector.
    weight = _WEIGHT * min(_AT_LESSONS / len(vectors), 1) ** _FADING * has.mean()
    blended = margins.copy()
    blended[has] = _blended(margins[has], held_out, weight)
    return [float(weight), *weights.tolist()], np.split(blended, [len(ham)])


def shift(name: str, fitted: list[float], vector: bytes, margin: float) -> float:
    """What the vector adds to the margin of the words."""
    if not fitted or vector[:8] != tag(name) or len(row := _row(vector)) != len(fitted) - 1:
        return 0.0
    return float(_blended(np.array(margin), row @ fitted[1:], fitted[0])) - margin


def _blended(margins: Floats, own: Floats, weight: float) -> Floats:
    """Blend the vector's margin into the words' margin, keeping the words' scale."""
    return (margins + weight * own) / (1 + weight / 2)


def _row(vector: bytes) -> Floats:
    return np.append(np.frombuffer(vector, "<f2", offset=8).astype(float), 1)
