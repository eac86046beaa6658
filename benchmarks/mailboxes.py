"""Verdicts in mailboxes as people have them: little spam, few lessons, unfamiliar good mail."""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.common import Bogofilter, judge, load, row, taught, unseen
from spamfilter.evaluation.measures import summarise

USUAL = ("spamassassin", "enron1", "enron2", "nvdimm")
FEW = ("spamassassin", "enron1", "enron2", "turkish")


def index_of(root, name):
    return Path(root, name, "full/index")


def corpus(root, name):
    return load(index_of(root, name))


@contextmanager
def ours(lessons, index, **flags):
    with taught(lessons, **{"starter": unseen(index), **flags}) as engine:
        yield partial(judge, engine)


@contextmanager
def bogofilter(lessons, _index):
    with tempfile.TemporaryDirectory() as folder:
        peer = Bogofilter(Path(folder, "words"))
        peer.teach(lessons)
        yield peer.judge


def called_spam(judge_with, mail):
    return sum(result.verdict == "spam" for result in judge_with(mail))


def of_kind(kind, mail):
    return [each for each in mail if each[0] == kind]


def one_usual(root, name, spam, ham=2_000, learner=ours):
    """Taught so many lessons from its past: its later mail, and the share of strangers lost."""
    mail = corpus(root, name)
    past, future = mail[: len(mail) * 3 // 5], mail[len(mail) * 3 // 5 :]
    counts = {"ham": ham, "spam": spam}
    lessons = [x for kind, n in counts.items() if n for x in of_kind(kind, past)[-n:]]
    strangers = corpus(root, "receipts") + corpus(root, "newsletters")[::3]
    with learner(lessons, index_of(root, name)) as judge_with:
        found = summarise(judge_with(future))
        return found, 100 * called_spam(judge_with, strangers) / len(strangers)


def caught(found):
    return 100 * (1 - found.spam_missed / found.spam)


def usual(root, spam, learner=ours):
    """The mean share of spam caught, the ham lost, and the worst share of strangers lost."""
    found, strangers = zip(*(one_usual(root, x, spam, learner=learner) for x in USUAL), strict=True)
    return statistics.mean(map(caught, found)), sum(x.ham_lost for x in found), max(strangers)


def few(root, name, learner=ours):
    mail, figures = corpus(root, name), []
    past, future = mail[: len(mail) // 2], mail[len(mail) // 2 :]
    for draw in map(random.Random, range(5)):
        lessons = [x for kind in ("ham", "spam") for x in draw.sample(of_kind(kind, past), 25)]
        with learner(lessons, index_of(root, name)) as judge_with:
            figures.append(summarise(judge_with(future[:: max(len(future) // 600, 1)])).roca)
    return statistics.mean(figures)


def thirds(mail):
    """Lessons, and mail to judge."""
    return [each for number, each in enumerate(mail) if number % 3], mail[::3]


def unfamiliar(root, name, learner=ours):
    """The share of its own spam caught; and the receipts, newsletters and fraud called spam."""
    lessons, rest = thirds(corpus(root, name))
    with learner(lessons, index_of(root, name)) as judge_with:
        own = 100 * called_spam(judge_with, of_kind("spam", rest)) / len(of_kind("spam", rest))
        others = (corpus(root, each) for each in ("receipts", "newsletters", "fraud"))
        return own, *(called_spam(judge_with, mail) for mail in others)


def meaning(root, model):
    learner = partial(ours, meaning=model)
    figures = {name: (few(root, name, learner), few(root, name)) for name in FEW}
    for name, both in figures.items():
        row(f"few, {name}: (1-ROCA)% with meaning, beside without", *both)
    row("  geometric mean", *map(statistics.geometric_mean, zip(*figures.values(), strict=True)))
    mail = corpus(root, "nvdimm")[::20]
    with learner(mail[::2], index_of(root, "nvdimm")) as judge_with:
        started = time.perf_counter()
        judge_with(mail)
        row("time for a message", 1_000 * (time.perf_counter() - started) / len(mail), unit=" ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", metavar="FOLDER", help="of the unpacked corpora")
    parser.add_argument("--meaning", metavar="MODEL", help="only measure this sentence model")
    args = parser.parse_args()
    if args.meaning:
        return meaning(args.root, args.meaning)
    for spam in (30, 100):
        names = "% of spam caught", "good mail lost", "% of receipts and newsletters lost, at worst"
        for name, *both in zip(
            names, usual(args.root, spam), usual(args.root, spam, bogofilter), strict=True
        ):
            row(f"usual, {spam} spam: {name}", *both)
    for name in FEW:
        row(f"few, {name}: (1-ROCA)%", few(args.root, name), few(args.root, name, bogofilter))
    for name in ("nvdimm", "spamassassin"):
        found = (unfamiliar(args.root, name, learner) for learner in (ours, bogofilter))
        for kind, *both in zip(
            ("% of own spam", "receipts", "newsletters", "fraud"), *found, strict=True
        ):
            row(f"unfamiliar, taught {name}: {kind} called spam", *both)


if __name__ == "__main__":
    main()
