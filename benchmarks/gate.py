"""Fails if accuracy has slipped. CI runs it on the unpacked corpora and their starters."""

import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import first_weeks, mailboxes
from benchmarks.accuracy import replayed
from benchmarks.common import row
from spamfilter.evaluation.measures import summarise

# The figures of docs/accuracy.md: (1-ROCA)%, ham called spam, and spam not called spam.
REPLAYS = {
    "spamassassin": (0.0556, 4, 207),
    "nvdimm": (0.0, 0, 9),
    "enron2": (0.0405, 0, 193),  # it loses one, which is all that the gate allows
    "enron1": (0.0955, 6, 224),
    "turkish": (2.41, 0, 94),
}
USUAL = 65, 2, 0.6  # with 30 spam; it loses three, which is all that the gate allows
CHANGED = {"footer": (66, 5), "untidy": (52, 1)}  # the same, caught and lost
UNFAMILIAR = 99, 0, 0, 174  # taught nvdimm
FIRST_DAY = 28, 4  # spam caught as a mean, and all good mail lost
SLACK = 1.03


def replay(root, name):
    """Each measure with its figure, and the most that it may be."""
    roca, lost, missed = REPLAYS[name]
    found = summarise(replayed(Path(root, name, "full/index")))
    return [
        (f"{name}: (1-ROCA)%", found.roca, max(roca * SLACK, roca + 0.0005)),
        (f"{name}: ham called spam", found.ham_lost, lost + 1),
        (f"{name}: spam not called spam", found.spam_missed, max(missed * SLACK, missed + 2)),
    ]


def in_mailboxes(root):
    caught, lost, strangers = mailboxes.usual(root, 30)
    own, receipts, newsletters, fraud = mailboxes.unfamiliar(root, "nvdimm")
    return [
        ("usual: % of spam missed", 100 - caught, (100 - USUAL[0]) * SLACK),
        ("usual: good mail lost", lost, USUAL[1] + 1),
        ("usual: % of receipts and newsletters lost", strangers, USUAL[2] + 0.1),
        ("unfamiliar: % of own spam missed", 100 - own, 101 - UNFAMILIAR[0]),
        ("unfamiliar: good mail lost", receipts + newsletters, sum(UNFAMILIAR[1:3]) + 1),
        ("unfamiliar: fraud missed", 196 - fraud, 196 - UNFAMILIAR[3] / SLACK),
    ]


def changed(root, name):
    arrange = {"footer": mailboxes.with_footer, "untidy": mailboxes.untidy}[name]
    caught, lost, _ = mailboxes.usual(root, 30, arrange=arrange)
    return [
        (f"{name}: % of spam missed", 100 - caught, (100 - CHANGED[name][0]) * SLACK),
        (f"{name}: good mail lost", lost, CHANGED[name][1] + 1),
    ]


def on_the_first_day(root):
    shares = [first_weeks.untaught(root, name, "spam") for name in first_weeks.SPAM]
    caught = 100 * statistics.mean(called / total for called, total in shares)
    good = first_weeks.GOOD + first_weeks.WRITTEN
    lost = sum(first_weeks.untaught(root, name, "ham")[0] for name in good)
    return [
        ("no lessons: % of spam missed", 100 - caught, 101 - FIRST_DAY[0]),
        ("no lessons: good mail lost", lost, FIRST_DAY[1] + 1),
    ]


def main():
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(in_mailboxes, sys.argv[1])]  # the longest first, so no core ends idle
        jobs += [pool.submit(changed, sys.argv[1], name) for name in CHANGED]
        jobs.append(pool.submit(on_the_first_day, sys.argv[1]))
        jobs += [pool.submit(replay, sys.argv[1], name) for name in REPLAYS]
    results = [result for job in jobs for result in job.result()]
    for measure, figure, most in results:
        row(f"{measure} SLIPPED" if figure > most else measure, figure, most)
    return any(figure > most for _, figure, most in results)


if __name__ == "__main__":
    sys.exit(main())
