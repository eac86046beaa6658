"""Whole starters, each without some sources or with all of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from xxhash import xxh3_64_intdigest

from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS
from spamfilter.models import starter
from spamfilter.models.knowledge import Keys
from spamfilter.models.starter import GROUPS, Panel, Starter, fitting
from training import corpora
from training.corpora import MAILBOXES, SOURCES, STRANGERS, Mail

NOTHING = frozenset[str]()
# The most messages from each source. People's letters are seldom taken for spam, so few are needed.
PANEL = {"receipts": 250, "newsletters": 250, "campaigns": 250, "mailings": 250, "people": 150}
PANEL |= {"household": 250, "abroad": 250, "turkish": 90}
# For each source that is judged, those that its starter must not have seen.
WITHOUT = {
    **{name: frozenset({name}) for name in ("traps", "fraud", *PANEL)},
    **{name: corpora.family(name) | STRANGERS for name in MAILBOXES},
    **dict.fromkeys(sorted(STRANGERS), STRANGERS),
}
_A_SENDER = 3  # messages, at the most
_EVERY = 6  # one message in so many of a mailbox is enough to tell which features are common
_OF_THE_MAILBOX = Group.FIELD, Group.ROUTE, Group.HEADER_SHAPE  # the panel teaches none of these
_UNKNOWN = np.arange(1, 4_000, dtype=np.uint32) * np.uint32(0x9E3779B1) << GROUP_BITS
_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
_inherited: list[Callable[[Any], Any]] = []


class _Member(NamedTuple):
    rank: int  # a hash, which mixes the sources
    source: str
    is_stranger: bool
    keys: Keys


def starters(
    root: Path, sets: Iterable[frozenset[str]], notice: str
) -> dict[frozenset[str], Starter]:
    """For each set of sources, a starter that has seen none of them."""
    mail, sets = _each(partial(corpora.read, root), dict.fromkeys([*SOURCES, *PANEL])), [*sets]
    needed = dict.fromkeys([*sets, *(WITHOUT[name] for name in PANEL)])
    tables = _each(partial(corpora.table, mail), needed)
    members = sorted(each for name in PANEL for each in _members(name, mail[name]))
    opinions = {
        each.rank: starter.opinion(tables[WITHOUT[each.source]], each.keys).total
        for each in members
    }

    def built(without: frozenset[str]) -> Starter:
        kept = [each for each in members if each.source not in without]
        panel = _panel(kept, _common(mail, without), opinions)
        return Starter("", tables[without], panel, notice)

    return _each(built, dict.fromkeys(sets))


def _members(source: str, mail: list[Mail]) -> Iterator[_Member]:
    """A third of the senders are strangers. Mail with no sender counts as one sender each."""
    seen = Counter[int]()
    for number, each in enumerate(x for x in mail if not x.is_spam):
        keys = each.features.keys
        sender = int(keys[keys % GROUPS == Group.SENDER].sum()) or number
        if seen[sender] < _A_SENDER and seen.total() < PANEL[source]:
            seen[sender] += 1
            is_stranger = not xxh3_64_intdigest(b"%d" % sender) % 3
            rank = xxh3_64_intdigest(f"{source} {number}".encode())
            yield _Member(rank, source, is_stranger, keys)


def _common(mail: dict[str, list[Mail]], without: frozenset[str]) -> Keys:
    examples = [
        fitting.Example(each.features.keys, each.is_spam, each.sender)
        for name, some in mail.items()
        for each in some[:: 1 if name in PANEL else _EVERY]
        if name not in without
    ]
    return fitting.shared([each.keys >> GROUP_BITS for each in examples], examples)


def _panel(members: list[_Member], common: Keys, opinions: dict[int, float]) -> Panel:
    """A feature that few senders had is left out. In a stranger, an unknown one replaces it."""
    strangers, taught = [], []
    for each in members:
        hashes, groups = each.keys >> GROUP_BITS, each.keys % GROUPS
        is_common = common.take(common.searchsorted(hashes), mode="clip") == hashes
        is_common &= groups != Group.SENDER  # or the panel's senders would be familiar
        if each.is_stranger:
            rare = np.sort(groups[~is_common])
            numbers = np.arange(len(rare)) - rare.searchsorted(rare)
            strangers.append(np.sort(np.append(each.keys[is_common], _UNKNOWN[numbers] | rare)))
        else:
            taught.append(each.keys[is_common & ~np.isin(groups, _OF_THE_MAILBOX)])
    vocabulary, places = np.unique(np.concatenate(strangers + taught), return_inverse=True)
    return Panel(
        vocabulary,
        places.astype(np.min_scalar_type(len(vocabulary))),
        np.cumsum([*map(len, strangers + taught)], dtype="<u4"),
        np.round([opinions[each.rank] for each in members if each.is_stranger], 2) + 0.0,
    )


def _each(work: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> dict[_Job, _Result]:
    """On every core. Forked workers inherit what the work refers to, so it is not copied."""
    _inherited[:], listed = [work], list(jobs)
    with get_context("fork").Pool() as pool:
        return dict(zip(listed, pool.map(_work, listed, 1), strict=True))


def _work(job: object) -> Any:
    return _inherited[0](job)
