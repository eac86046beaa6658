"""A new mailbox: no lessons, the first spam, and lopsided lessons.

Each corpus is judged with a starter that never saw it. Build those first, with
`python -m training --left-out FOLDER`.
"""

import argparse
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import disguises
from benchmarks.common import judge, row, taught, unseen
from benchmarks.mailboxes import (
    called_spam,
    caught,
    corpus,
    index_of,
    of_kind,
    one_usual,
    ours,
    split,
)
from spamfilter import config
from spamfilter.evaluation.corpus import from_index
from spamfilter.evaluation.simulation import Teacher, simulate
from training import corpora

SPAM = ("traps", "drivers", "nvdimm", "fraud")
GOOD = ("receipts", "newsletters", "people", "drivers", "nvdimm", "turkish")
WRITTEN = ("household", "languages")  # model-written
MAILBOXES = ("drivers", "nvdimm")
# Spam and ham. All that the mailbox has stands in for 5,000.
LESSONS = (0, 0), (30, 2_000), (100, 2_000), (30, 0), (100, 0), (0, 2_000), (5, 5_000), (5_000, 5)


def untaught(root, name, kind):
    """How many are called spam, of how many."""
    mail = of_kind(kind, corpora.labelled(Path(root), name))
    with ours([], index_of(root, name)) as judge_with:
        return called_spam(judge_with, mail), len(mail)


def first_day(root):
    shares = []
    for name in SPAM:
        called, total = untaught(root, name, "spam")
        shares.append(100 * called / total)
        yield f"no lessons, {name}: % of spam caught", shares[-1]
    yield "no lessons: % of spam caught, mean", statistics.mean(shares)
    for name in GOOD + WRITTEN:
        called, total = untaught(root, name, "ham")
        yield f"no lessons, {name}: good mail lost of {total}", called


def first_spam(root, name, count=30):
    """From an empty store, each message is judged and then learned."""
    index, spam, lost = index_of(root, name), [], 0
    settings = config.combine("", b"", {}, {"data_dir": "unused", "starter": unseen(index)})
    for result in simulate(settings, from_index(str(index)), Teacher()):
        lost += result.verdict == "spam" and not result.is_spam
        spam += [result.verdict] * result.is_spam
        if len(spam) == count:
            break
    yield f"{name}: caught of the first {count} spam", spam.count("spam")
    yield f"{name}: good mail lost meanwhile", lost


def in_mailbox(root, name, spam, ham):
    found, strangers = one_usual(root, name, spam, arrange=partial(split, ham=ham))
    start = f"{name}, {spam} spam and {ham} ham"
    yield f"{start}: % of spam caught", caught(found)
    yield f"{start}: good mail lost of {found.ham}", found.ham_lost
    yield f"{start}: % of strangers lost", strangers


def written(root, name, spam=100):
    """Model-written mail, in a mailbox that has seen nothing like it."""
    mail = corpus(root, name)
    lessons = of_kind("ham", mail)[:2_000] + of_kind("spam", mail)[:spam]
    for each in WRITTEN:
        good = corpora.labelled(Path(root), each)
        with taught(lessons, starter=unseen(index_of(root, each))) as engine:
            lost = sum(result.verdict == "spam" for result in judge(engine, good))
        yield f"{name}, {spam} spam: {each} lost of {len(good)}", lost


def borrowed(root, name):
    spam = list(disguises.taken_apart(of_kind("spam", corpus(root, name)), 100))
    with ours([], index_of(root, name)) as judge_with:
        for measure, figure in disguises.borrowing(judge_with, spam).items():
            yield f"no lessons, {name}, {measure}", figure


def listed(measure, *arguments):
    return list(measure(*arguments))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", metavar="FOLDER", help="of the unpacked corpora")
    root = parser.parse_args().root
    jobs = [(first_day, root)]
    jobs += [(each, root, name) for each in (first_spam, borrowed, written) for name in MAILBOXES]
    jobs += [(in_mailbox, root, name, *counts) for name in MAILBOXES for counts in LESSONS]
    with ProcessPoolExecutor() as pool:
        for job in [pool.submit(listed, *job) for job in jobs]:
            for measure, figure in job.result():
                row(measure, figure)


if __name__ == "__main__":
    main()
