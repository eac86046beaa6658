"""What each term of the verdict is worth, and each step after them, by leaving it out.

The shipped weights are fitted again without the term. No mail is judged by weights that saw it.
"""

import argparse
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import replayed
from benchmarks.common import unseen
from benchmarks.mailboxes import caught, index_of, one_usual, ours
from spamfilter.evaluation.measures import Result, summarise
from spamfilter.models import fusion, terms
from spamfilter.models.terms import MARGIN, Term
from spamfilter.starter import files
from training import simulation
from training.build import WITHOUT, Builder
from training.corpora import MAILBOXES

COLUMNS = """\
no spam taught, then only spam: (1-ROCA)%, and % of spam caught with 0.5% of good mail lost
usual mailbox with 30 spam: % of spam caught, good mail lost, % of strangers lost at worst
SpamAssassin, taught everything: (1-ROCA)%"""
STEPS = {"the refit": {"FEWEST": np.inf}, "the panel": {"_PANEL_SHARE": 0}}


def changes():
    """Each is a matrix to multiply the terms by."""
    yield "nothing", np.eye(len(Term))
    for name, place in [*Term.__members__.items(), ("MARGIN", MARGIN)]:
        if not name.startswith(("BASELINE", "MARGIN_")):
            change = np.eye(len(Term))
            change[place] = 0
            yield name.lower(), change
    change = np.eye(len(Term))
    change[MARGIN, MARGIN] = 1 / 3
    yield "the margin's bends", change
    yield from ((step, np.eye(len(Term))) for step in STEPS)


def one_sided(judged, weights):
    """The mailboxes of training/simulation.py that lack lessons of one kind, and so any refit."""
    scored = defaultdict(list)
    for each in (x for x in judged if not all(x.counts)):
        blended = fusion.nearness(*each.counts) @ weights[each.mailbox.source]
        scored[bool(each.counts[0]), each.is_spam] += [*(each.values @ blended)]
    for has_spam in (False, True):
        good, spam = (np.array(scored[has_spam, is_spam]) for is_spam in (False, True))
        results = [Result("", x, "", score) for x in (False, True) for score in scored[has_spam, x]]
        yield summarise(results).roca
        yield 100 * np.mean(spam > np.quantile(good, 0.995))


def two_sided(root, step, change, weights):
    def measure(*arguments, whole=terms.measure):
        found = whole(*arguments)
        return found._replace(values=(found.values @ change).tolist())

    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(terms, "measure", measure),
        patch.dict(vars(fusion), STEPS.get(step, {})),
    ):
        usual = []
        for name in MAILBOXES:
            starter, path = files.read(unseen(index_of(root, name))), f"{folder}/{name}"
            files.write(path, starter._replace(world=starter.world._replace(weights=weights[name])))
            usual.append(one_usual(root, name, 30, learner=partial(ours, starter=path)))
        roca = summarise(replayed(index_of(root, "spamassassin"), f"{folder}/spamassassin")).roca
    found, strangers = zip(*usual, strict=True)
    return mean(map(caught, found)), sum(x.ham_lost for x in found), max(strangers), roca


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="FOLDER", help="of the unpacked corpora")
    root = parser.parse_args().root
    whole, rows = Builder(root).judged, []
    print(COLUMNS)
    with ProcessPoolExecutor() as pool:
        for name, change in changes():
            judged = [x._replace(values=x.values @ change) for x in whole]
            weights = {x: simulation.weights(judged, WITHOUT[x]) for x in MAILBOXES}
            job = pool.submit(two_sided, root, name, change, weights)
            rows.append((name, [*one_sided(judged, weights)], job))
        for name, figures, job in rows:
            print(f"{name:20}", *(f"{x:8.3g}" for x in (*figures, *job.result())), flush=True)


if __name__ == "__main__":
    main()
