"""Good mail of kinds that neither the mailbox, the starter nor the panel has seen.

Build the starters first, with `python -m training --left-out --pairs FOLDER`.
"""

import argparse
import statistics
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

from benchmarks.common import row
from benchmarks.mailboxes import called_spam, corpus, index_of, of_kind, ours, split
from training import corpora
from training.corpora import MAILBOXES, REAL_STRANGERS

_MOST = 450  # messages of one kind


def lost(root, kind, spam, name):
    """The share that is called spam in one usual mailbox. No starter holds `languages`."""
    good = of_kind("ham", corpora.labelled(root, kind))
    good = good[:: len(good) // _MOST + 1]
    starter = root / "starters" / (name if kind == "languages" else f"{name}-{kind}")
    lessons, _ = split(corpus(root, name), spam)
    with ours(lessons, index_of(root, name), starter=str(starter)) as judge_with:
        return 100 * called_spam(judge_with, good) / len(good)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, metavar="FOLDER", help="of the unpacked corpora")
    root = parser.parse_args().root
    with ProcessPoolExecutor() as pool:
        for spam, kind in product((0, 30), (*REAL_STRANGERS, "languages")):
            jobs = [pool.submit(lost, root, kind, spam, name) for name in MAILBOXES]
            shares = [job.result() for job in jobs]
            title = f"{spam} spam, {kind}: % lost, mean; {max(shares):.1f} at worst"
            row(title, statistics.mean(shares))


if __name__ == "__main__":
    main()
