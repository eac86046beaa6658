"""Fitting the shipped weights to simulated mailboxes of every size and balance.

Each mailbox is taught some of a corpus's past, and judges some of its future and some strangers'
mail. The world's opinion of a message is always that of a table fitted without its source.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from spamfilter.models import fusion, logistic, margins, terms
from spamfilter.models.knowledge import Floats, Keys, Knowledge
from spamfilter.models.terms import Term
from spamfilter.models.world import Opinion
from spamfilter.store.lessons import interleave
from training.corpora import MAILBOXES

_SPAM, _HAM = (0, 2, 5, 15, 40, 150, 1_200), (0, 5, 20, 60, 300, 2_500)
_SMALL = 100  # lessons of each kind; such a mailbox varies more, and is drawn twice
_OWN = {False: 100, True: 70}  # the ham and the spam that each judges
_FUTURE = 2_500
_STRANGERS = {
    **{("people", False): 30, ("household", False): 30, ("newsletters", False): 30},
    **{("receipts", False): 15, ("turkish", False): 15, ("traps", True): 40, ("fraud", True): 20},
}
_COUNTS_FOR = {"turkish": 0.2, "enron1": 0.5, "enron2": 0.5}  # these have no headers
_OF_THE_WORLD = [Term.WORDING, Term.CONDUCT, Term.CREDIT, Term.JUNKED]
_UNTAUGHT = [Term.BASELINE, Term.WORDING, Term.CONDUCT, Term.CREDIT]
_TIED = [Term.WORDING, Term.CONDUCT]
_LEEWAY = np.ones(len(Term))
_LEEWAY[Term.BASELINE], _LEEWAY[terms.MARGIN] = 100, 15


class _Costs(NamedTuple):
    ham: float  # its share of the whole
    strangers: tuple[float, float]  # a set of their ham, and of their spam, beside its own
    stiffness: float


# Without lessons of both kinds, all mail is a stranger's.
_COSTS = {True: _Costs(0.5, (0.235, 0.005), 4e-5), False: _Costs(0.47, (0.5, 0.75), 9e-5)}


class Seen(NamedTuple):
    keys: Keys
    is_spam: bool
    opinion: Opinion


class Mailbox(NamedTuple):
    source: str
    spam: int
    ham: int
    draw: int


class Judged(NamedTuple):
    """Messages of one source and kind, as one mailbox measured them."""

    mailbox: Mailbox
    counts: tuple[float, float]
    source: str
    is_spam: bool
    values: Floats


def mailboxes() -> Iterator[Mailbox]:
    for source, spam, ham in product(MAILBOXES, _SPAM, _HAM):
        for draw in range(_draws(spam, ham)):
            yield Mailbox(source, spam, ham, draw)


def simulate(seen: Mapping[str, list[Seen]], mailbox: Mailbox) -> list[Judged]:
    mail, draw = seen[mailbox.source], random.Random(str(tuple(mailbox)))
    wanted = {False: mailbox.ham, True: mailbox.spam}
    places = {x: [n for n, each in enumerate(mail) if each.is_spam == x] for x in wanted}
    enough = max(n for x in wanted for n in [0, *places[x][: wanted[x]]]) + 1
    cut = int(min(max(enough, len(mail) * draw.uniform(0.15, 0.75)), len(mail) * 0.8))
    knowledge = Knowledge(None, sum(wanted.values()))
    lessons = [[n for n in places[x] if n < cut][-wanted[x] :] for x in wanted if wanted[x]]
    for keys, is_spam, _ in (mail[n] for n in interleave(lessons)):
        terms.learn(knowledge, keys, margins.read(knowledge, keys), is_spam)
    future = mail[cut : cut + _FUTURE]
    sets = {(mailbox.source, x): spread(future, x, n) for x, n in _OWN.items()}
    sets |= {key: draw.sample(_of_kind(key[1], seen[key[0]]), n) for key, n in _STRANGERS.items()}
    return [
        Judged(mailbox, terms.counts(knowledge), *key, _measured(knowledge, some))
        for key, some in sets.items()
        if some
    ]


def weights(judged: Sequence[Judged], without: frozenset[str], *, alone: bool = False) -> Floats:
    """A row for each pair of knots, fitted to the mailboxes that are near it."""
    kept = [x for x in judged if without.isdisjoint((x.source, x.mailbox.source))]
    knots = product(fusion.SPAM_KNOTS, fusion.HAM_KNOTS)
    free = np.array([fusion.FLOOR, fusion.CEILING])
    # Lessons of one kind cannot show how far to trust the world, so they only add terms.
    held = free.copy()
    held[:, _UNTAUGHT] = _at_knot(kept, 0, False, alone, free)[_UNTAUGHT] * (not alone)
    found = np.array(
        [_at_knot(kept, n, all(x), alone, free if all(x) else held) for n, x in enumerate(knots)]
    )
    return np.round(found * 64) / 64 + 0.0  # so that it does not depend on the processor


def spread(mail: list[Seen], is_spam: bool, most: int) -> list[Seen]:
    """So many of one kind, from first to last."""
    some = _of_kind(is_spam, mail)
    return some[:: max(len(some) // most, 1)][:most]


def _draws(spam: int, ham: int) -> int:
    return 1 + (max(spam, ham) < _SMALL)


def _of_kind(is_spam: bool, mail: list[Seen]) -> list[Seen]:
    return [each for each in mail if each.is_spam == is_spam]


def _measured(knowledge: Knowledge, mail: list[Seen]) -> Floats:
    return np.array([terms.measure(knowledge, x.keys, x.opinion).values for x in mail])


def _at_knot(
    judged: list[Judged], knot: int, has_both: bool, alone: bool, limits: Floats
) -> Floats:
    costs = _COSTS[has_both]
    near = [x for x in judged if fusion.nearness(*x.counts)[knot] and all(x.counts) <= has_both]
    sizes = [len(each.values) for each in near]
    shares = [
        fusion.nearness(*each.counts)[knot] ** 2
        * (1 if each.source == each.mailbox.source else costs.strangers[each.is_spam])
        * _COUNTS_FOR.get(each.mailbox.source, 1)
        * (1 if each.source == each.mailbox.source else _COUNTS_FOR.get(each.source, 1))
        / (size * _draws(each.mailbox.spam, each.mailbox.ham))
        for each, size in zip(near, sizes, strict=True)
    ]
    each_row, is_spam = np.repeat(shares, sizes), np.repeat([+x.is_spam for x in near], sizes)
    each_row *= (np.array([costs.ham, 1 - costs.ham]) / np.bincount(is_spam, each_row))[is_spam]
    rows = np.concatenate([each.values for each in near])
    rows[:, _OF_THE_WORLD] *= not alone
    if not has_both:  # both are log odds already, and the sources are too few to tell them apart
        rows[:, _TIED] = rows[:, _TIED].mean(axis=1, keepdims=True)
    return logistic.fit(
        rows,
        is_spam.astype(float),
        each_row,
        prior=np.zeros(len(Term)),
        stiffness=costs.stiffness / _LEEWAY,
        floor=limits[0],
        ceiling=limits[1],
    )
