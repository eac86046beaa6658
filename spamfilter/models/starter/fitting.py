"""Fitting a starter's general knowledge to labelled mail. No I/O.

A feature is kept only if several senders' mail has it, so the result reveals no single sender's.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS
from spamfilter.models import starter
from spamfilter.models.knowledge import Floats, Keys, SparseTable
from spamfilter.models.starter import GROUPS, IN_GOOD_MAIL, WEIGHT, logistic

FEWEST_SENDERS = 3
_LEAST_UNDERSTOOD = 0.6  # the share of a spam's words that must be known, or it is skipped
_TEXT_STIFFNESS, _CONDUCT_STIFFNESS = 1e-4, 4e-3
_STEPS = 60
_NOTHING = SparseTable(np.zeros(0, np.uint32), np.zeros((0, 2), np.float32))
_GRAIN = 64  # weights are rounded, so that they do not depend on the processor


class Example(NamedTuple):
    keys: Keys
    is_spam: bool
    sender: str  # empty if it is not known; all such mail counts as one sender's
    source: str = ""


def fit(examples: Sequence[Example], base: SparseTable | None = None) -> SparseTable:
    """Fit a table. `base` is the prior, so features that the examples lack keep its weights."""
    shares = _shares(examples)
    table = SparseTable(*(array.copy() for array in (base or _NOTHING).arrays().values()))
    texts = [_hashes(each.keys, starter.TEXT) for each in examples]
    good = [each for each in examples if not each.is_spam]
    in_good_mail = shared([_hashes(each.keys, starter.TEXT) for each in good], good)
    _set(table, IN_GOOD_MAIL, in_good_mail, np.ones(len(in_good_mail)))
    understood = [
        number
        for number, text in enumerate(texts)
        if len(text) and (table.read(text)[:, IN_GOOD_MAIL] > 0).mean() > _LEAST_UNDERSTOOD
    ]
    _fit_text(table, [examples[number] for number in understood], shares[understood])
    # Mail with no From shows no conduct, and neither does a lesson from an older release.
    shown = [number for number, each in enumerate(examples) if Group.SENDER in each.keys % GROUPS]
    _fit_conduct(table, [examples[number] for number in shown], shares[shown])
    return table


def shared(hashes: Sequence[Keys], examples: Sequence[Example]) -> Keys:
    """Those of the examples' hashes that enough senders have in common."""
    if not hashes:
        return np.zeros(0, np.uint32)
    _, senders = np.unique([each.sender for each in examples], return_inverse=True)
    pairs = np.concatenate(hashes).astype(np.int64) << 32 | senders.repeat([*map(len, hashes)])
    pairs.sort()
    is_first = np.diff(pairs, prepend=-1) > 0
    found, counts = np.unique(pairs[is_first] >> 32, return_counts=True)
    return found[counts >= FEWEST_SENDERS].astype(np.uint32)


def _hashes(keys: Keys, groups: NDArray[np.bool_]) -> Keys:
    return keys[groups[keys % GROUPS]] >> GROUP_BITS


def _set(table: SparseTable, column: int, hashes: Keys, values: Floats) -> None:
    amounts = np.zeros((len(hashes), 2), np.float32)
    amounts[:, column] = np.round(values * _GRAIN) / _GRAIN - table.read(hashes)[:, column]
    table.add(hashes, amounts)
    table.arrays()


def _shares(examples: Sequence[Example]) -> Floats:
    """Each example's weight. Square roots keep a busy sender or large source from dominating."""
    sent = Counter((x.is_spam, x.sender, x.source) for x in examples)
    shares = [sent[x.is_spam, x.sender, x.source] ** -0.5 if x.sender else 0.5 for x in examples]
    sizes: dict[tuple[bool, str], float] = {}
    for each, share in zip(examples, shares, strict=True):
        sizes[each.is_spam, each.source] = sizes.get((each.is_spam, each.source), 0) + share
    roots = [math.sqrt(sizes[each.is_spam, each.source]) for each in examples]
    found: Floats = np.array(shares) / np.array(roots)
    return found


def _balanced(examples: Sequence[Example], shares: Floats) -> tuple[Floats, Floats]:
    is_spam = np.array([each.is_spam for each in examples], int)
    return is_spam.astype(float), shares / np.bincount(is_spam, shares, 2)[is_spam] / 2


def _fit_text(table: SparseTable, examples: Sequence[Example], shares: Floats) -> None:
    """Logistic regression, by Nesterov's accelerated descent. The rows are too wide for Newton."""
    texts = [_hashes(each.keys, starter.TEXT) for each in examples]
    hashes = shared(texts, examples)
    if not len(hashes) or len({each.is_spam for each in examples}) < 2:
        return
    is_spam, shares = _balanced(examples, shares)
    scales = np.array([starter.scale(len(text)) for text in texts])
    flat, rows = np.concatenate(texts), np.arange(len(texts)).repeat([*map(len, texts)])
    offsets = np.bincount(rows, table.read(flat)[:, WEIGHT], len(texts)) * scales
    columns = hashes.searchsorted(flat)
    is_kept = hashes.take(columns, mode="clip") == flat
    rows, columns = rows[is_kept], columns[is_kept]
    # Each word gets its own step size, since the loss curves most sharply for common words.
    lengths = np.bincount(rows, minlength=len(texts))
    bends = np.bincount(columns, (shares * scales**2 * lengths)[rows], len(hashes)) / 4
    steps = 1 / (bends + _TEXT_STIFFNESS)
    weights = ahead = np.zeros(len(hashes))
    for number in range(_STEPS):
        odds = offsets + np.bincount(rows, ahead.take(columns), len(texts)) * scales
        errors = shares * scales * (logistic.probability(odds) - is_spam)
        slope = np.bincount(columns, errors.repeat(lengths), len(hashes)) + _TEXT_STIFFNESS * ahead
        before, weights = weights, ahead - steps * slope
        ahead = weights + (weights - before) * number / (number + 3)
    _set(table, WEIGHT, hashes, table.read(hashes)[:, WEIGHT] + weights)


def _fit_conduct(table: SparseTable, examples: Sequence[Example], shares: Floats) -> None:
    """Fit conduct. A sign may count only against a sender, and a claim only for them."""
    if len({each.is_spam for each in examples}) < 2:
        return
    signs, claims = (
        shared([_hashes(each.keys, groups) for each in examples], examples)
        for groups in (starter.SIGNS, starter.CLAIMS)
    )
    hashes = np.append(signs, claims)
    senses = np.repeat([1, -1], [len(signs), len(claims)])
    usual = np.repeat(starter.USUAL[2:], [len(signs), len(claims)])
    places = {key: place for place, key in enumerate(hashes.tolist())}
    rows = np.zeros((len(examples), len(hashes) + 1))
    for row, each in zip(rows, examples, strict=True):
        shown = _hashes(each.keys, starter.SIGNS | starter.CLAIMS).tolist()
        row[[places[key] for key in shown if key in places]] = 1
    rows[:, :-1] *= senses
    rows[:, -1] = 1
    weights = logistic.fit(
        rows,
        *_balanced(examples, shares),
        prior=np.append(senses * (table.read(hashes)[:, WEIGHT] + usual), 0),
        stiffness=_CONDUCT_STIFFNESS,
        floor=np.append(np.zeros(len(hashes)), -math.inf),
    )
    _set(table, WEIGHT, hashes, senses * weights[:-1] - usual)
