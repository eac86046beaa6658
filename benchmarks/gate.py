"""Fails if accuracy has slipped. CI runs it on a folder of unpacked corpora."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.accuracy import replayed
from benchmarks.common import row
from spamfilter.evaluation.measures import summarise

# The figures of docs/accuracy.md: (1-ROCA)%, ham called spam, and spam not called spam.
FIGURES = {
    "spamassassin": (0.0697, 6, 799),
    "enron1": (0.1862, 6, 255),
    "enron2": (0.0652, 4, 216),
}
SLACK = 1.03


def main():
    met = []
    with ProcessPoolExecutor(len(FIGURES)) as pool:
        replays = pool.map(replayed, (Path(sys.argv[1], name, "full/index") for name in FIGURES))
    for (name, (roca, lost, missed)), results in zip(FIGURES.items(), replays, strict=True):
        found = summarise(results)
        met.append(row(f"{name}: (1-ROCA)%", found.roca, roca, at_most=SLACK))
        met.append(row(f"{name}: ham called spam", found.ham_lost, at_most=lost + 1))
        met.append(row(f"{name}: spam not called spam", found.spam_missed, missed, at_most=SLACK))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
