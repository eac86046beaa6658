"""Verdicts in mailboxes as people have them: little spam, few lessons, unfamiliar good mail."""

import argparse
import random
import statistics
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.common import Bogofilter, judge, load, row, taught
from spamfilter.evaluation.measures import summarise

USUAL = ("spamassassin", "enron1", "enron2", "nvdimm")
FEW = ("spamassassin", "enron1", "enron2", "turkish")


def corpus(root, name):
    return load(Path(root, name, "full/index"))


@contextmanager
def ours(lessons, **flags):
    with taught(lessons, **flags) as engine:
        yield partial(judge, engine)


@contextmanager
def bogofilter(lessons):
    with tempfile.TemporaryDirectory() as folder:
        peer = Bogofilter(Path(folder, "words"))
        peer.teach(lessons)
        yield peer.judge


def called_spam(judge_with, mail):
    return sum(result.verdict == "spam" for result in judge_with(mail))


def of_kind(kind, mail):
    return [each for each in mail if each[0] == kind]


def usual(root, spam, learner=ours):
    """The mean share of spam caught, the ham lost, and the worst share of strangers lost."""
    strangers = corpus(root, "receipts") + corpus(root, "newsletters")[::3]
    caught, lost, strangers_lost = [], 0, 0
    for mail in (corpus(root, name) for name in USUAL):
        past, future = mail[: len(mail) * 3 // 5], mail[len(mail) * 3 // 5 :]
        with learner(of_kind("ham", past)[-2_000:] + of_kind("spam", past)[-spam:]) as judge_with:
            found = summarise(judge_with(future))
            strangers_lost = max(strangers_lost, called_spam(judge_with, strangers))
        caught.append(100 * (1 - found.spam_missed / found.spam))
        lost += found.ham_lost
    return statistics.mean(caught), lost, 100 * strangers_lost / len(strangers)


def few(root, name, learner=ours):
    mail, figures = corpus(root, name), []
    past, future = mail[: len(mail) // 2], mail[len(mail) // 2 :]
    for draw in map(random.Random, range(5)):
        lessons = [x for kind in ("ham", "spam") for x in draw.sample(of_kind(kind, past), 25)]
        with learner(lessons) as judge_with:
            figures.append(summarise(judge_with(future[:: max(len(future) // 600, 1)])).roca)
    return statistics.mean(figures)


def thirds(mail):
    """Lessons, and mail to judge."""
    return [each for number, each in enumerate(mail) if number % 3], mail[::3]


def unfamiliar(root, name, learner=ours):
    """The share of its own spam caught; and the receipts, newsletters and fraud called spam."""
    lessons, rest = thirds(corpus(root, name))
    with learner(lessons) as judge_with:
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
    with learner(mail[::2]) as judge_with:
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
