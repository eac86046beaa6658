"""What each term of the verdict is worth: the weights are fitted again without it.

The mailboxes are those of training/simulation.py, each judged by weights that never saw its source.
Then the steps that follow the weights are left out in turn, in the usual mailbox.
"""

import argparse
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np

from benchmarks.mailboxes import caught, one_usual
from spamfilter.models import fusion
from spamfilter.models.terms import MARGIN, Term
from spamfilter.settings import Settings
from spamfilter.verdict import log_odds
from training import simulation
from training.build import WITHOUT, Builder
from training.corpora import MAILBOXES

THRESHOLD = log_odds(Settings().spam_threshold)
KINDS = "no spam taught", "only spam", "both"
STEPS = {
    "nothing": nullcontext,
    "the refit": lambda: patch.object(fusion, "FEWEST", np.inf),
    "the panel": lambda: patch.object(fusion, "_PANEL_SHARE", 0),
}


def changes():
    """Each is a matrix to multiply the terms by."""
    whole = np.eye(len(Term))
    yield "nothing", whole
    for name, place in [*Term.__members__.items(), ("MARGIN", MARGIN)]:
        if not name.startswith(("BASELINE", "MARGIN_")):
            change = whole.copy()
            change[place] = 0
            yield name.lower(), change
    change = whole.copy()
    change[MARGIN, MARGIN] = 1 / 3
    yield "the margin's bends", change


def figures(judged):
    """By kind of mailbox: log loss, and % of spam caught, own and strangers' good mail lost."""
    losses, called = defaultdict(list), defaultdict(list)
    for source in MAILBOXES:
        weights = simulation.weights(judged, WITHOUT[source])
        for each in (x for x in judged if x.mailbox.source == source):
            its = fusion.nearness(*each.counts) @ weights
            odds = np.array([sum(fusion.amounts(its, values)) for values in each.values])
            kind = KINDS[bool(each.counts[0]) + all(each.counts)]
            whose = kind, each.is_spam, each.source == source
            losses[whose].append(np.logaddexp(0, -odds if each.is_spam else odds).mean())
            called[whose].append(100 * (odds >= THRESHOLD).mean())
    for kind in KINDS:
        sets = [(kind, True, True), (kind, False, True), (kind, False, False)]
        yield np.average([mean(losses[x]) for x in sets], weights=[2, 1, 1])
        yield from (mean(called[x]) for x in sets)


def without_terms(judged):
    print(f"for each of {KINDS}: {figures.__doc__.partition(': ')[2]}")
    for name, change in changes():
        found = figures([x._replace(values=x.values @ change) for x in judged])
        print(f"{name:20}", *(f"{x:7.3f}" for x in found), flush=True)


def without_step(root, step):
    with STEPS[step]():
        found, strangers = zip(*(one_usual(root, x, 100) for x in MAILBOXES), strict=True)
    return mean(map(caught, found)), sum(x.ham_lost for x in found), max(strangers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="FOLDER", help="of the unpacked corpora")
    root = parser.parse_args().root
    without_terms(Builder(root).judged)
    print("usual mailbox, 100 spam: % of spam caught, good mail lost, % of strangers at worst")
    with ProcessPoolExecutor() as pool:
        for step, job in [(x, pool.submit(without_step, root, x)) for x in STEPS]:
            print(f"{step:20}", *(f"{x:7.2f}" for x in job.result()))


if __name__ == "__main__":
    main()
