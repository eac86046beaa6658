"""The accuracy table of docs/accuracy.md, with bogofilter in the same run.

Run it under `eatmydata`, which spares bogofilter a sync for each message.
"""

import argparse
import tempfile
from itertools import count
from pathlib import Path

from benchmarks.common import (
    Bogofilter,
    engine_in,
    judge,
    lesson,
    load,
    row,
    teach,
    unseen,
    verdict_of,
)
from spamfilter import config
from spamfilter.config.owners import SITE
from spamfilter.evaluation.corpus import from_index
from spamfilter.evaluation.measures import summarise
from spamfilter.evaluation.simulation import Teacher, simulate
from spamfilter.features.groups import Group
from spamfilter.models.default import margins


def replayed(index, starter=None, **teacher):
    flags = {"data_dir": "unused", "starter": starter or unseen(index)}
    settings = config.combine("", b"", {}, flags)
    return list(simulate(settings, from_index(str(index)), Teacher(**teacher)))


def online(index, mail, fresh):
    ours, theirs = replayed(index), list(Bogofilter(fresh()).replay(mail))
    full, peer = summarise(ours), summarise(theirs)
    row("(1-ROCA)%", full.roca, peer.roca)
    row("ham called spam", full.ham_lost, peer.ham_lost)
    row("spam not called spam", full.spam_missed, peer.spam_missed)
    noisy = summarise(replayed(index, mislabel=0.05))
    row("5% of labels wrong, beside bogofilter with none wrong", noisy.roca, peer.roca)
    lazy = summarise(replayed(index, mistakes_only=True))
    row("mistakes and unsure only, beside our own figure", lazy.roca, full.roca)
    return full.ham_lost, peer.ham_lost


def corrections(mail, engine):
    """Every mistake on unseen mail, and then ten verdicts that were right, are overruled."""
    opposite = {"spam": "ham", "ham": "spam"}
    judged = list(zip(mail, judge(engine, mail), strict=True))
    cases = [(label, raw) for (label, raw), r in judged if r.verdict == opposite[label]]
    cases += [(opposite[label], raw) for (label, raw), r in judged[::50] if r.verdict == label][:10]
    still_wrong = 0
    for label, raw in cases:
        engine.teaching(SITE).record([lesson(engine, raw, label)])
        copy = raw.replace(b"Subject: ", b"Subject: Fwd: ", 1) + b"\nref 58213\n"
        still_wrong += any(verdict_of(engine, each).verdict != label for each in (raw, copy))
    row(f"one correction: it or its near copy not right, of {len(cases)}", still_wrong)


def groups(index):
    for group in filter(margins.GROUP_WEIGHTS.take, Group):
        weight, margins.GROUP_WEIGHTS[group] = margins.GROUP_WEIGHTS[group], 0
        row(f"(1-ROCA)% without {group.name.lower()}", summarise(replayed(index)).roca)
        margins.GROUP_WEIGHTS[group] = weight


def newsgroups(root, fresh):
    train, test = (
        [(path.parent.name, path.read_bytes()) for path in sorted(root.glob(f"*-{part}/*/*"))]
        for part in ("train", "test")
    )
    store = fresh()
    with engine_in(store) as engine:
        teach(engine, train)
    for model in ("default", "nb-count"):
        with engine_in(store, model=model) as engine:
            right = sum(verdict_of(engine, raw).label == label for label, raw in test)
        row(f"20 Newsgroups, {model}: right", 100 * right / len(test), unit="%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="*", type=Path, metavar="INDEX")
    parser.add_argument("--news", type=Path, help="the folder that holds 20news-bydate-train")
    parser.add_argument("--groups", action="store_true", help="only leave out each group in turn")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fresh = (Path(scratch, str(number)) for number in count()).__next__
        lost = []
        for index in args.indexes:
            print(f"\n{index}")
            if args.groups:
                groups(index)
                continue
            mail = load(index)
            lost.append(online(index, mail, fresh))
            half = len(mail) // 2
            with engine_in(fresh(), starter=unseen(index)) as engine:
                teach(engine, mail[:half])
                corrections(mail[half:], engine)
        if lost:
            row("ham called spam, all corpora", *map(sum, zip(*lost, strict=True)))
        if args.news:
            newsgroups(args.news, fresh)


if __name__ == "__main__":
    main()
