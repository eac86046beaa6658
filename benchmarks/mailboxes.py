"""Verdicts in mailboxes as people have them: little spam, few lessons, unfamiliar good mail."""

import argparse
import email.encoders
import email.errors
import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.common import Bogofilter, judge, load, row, taught, unseen
from spamfilter.evaluation.measures import summarise
from training.corpora import MAILBOXES

USUAL = ("spamassassin", "enron1", "enron2", "nvdimm")
FEW = ("spamassassin", "enron1", "enron2", "turkish")
_FOOTER = (
    b"\n-- \nWARNING: this message came from outside the company. Unless you know the sender and "
    b"trust what they sent, open no attachment and click no link. You get this notice because your "
    b"address is registered with us. Ask the service desk to report a message or to unsubscribe."
)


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


def split(mail, spam, ham=2_000):
    """The newest so many of each kind in the first 60% of the mail, and the other 40%."""
    past, future = mail[: len(mail) * 3 // 5], mail[len(mail) * 3 // 5 :]
    counts = {"ham": ham, "spam": spam}
    return [x for kind, n in counts.items() if n for x in of_kind(kind, past)[-n:]], future


def with_footer(mail, spam):
    """A gateway has added one notice to all mail."""
    return [[(label, footed(raw)) for label, raw in some] for some in split(mail, spam)]


def footed(raw):
    message = email.message_from_bytes(raw)
    for part in message.walk():
        if part.get_content_maintype() == "text" and (text := part.get_payload(decode=True)):
            del part["Content-Transfer-Encoding"]
            part.set_payload(text + _FOOTER)
            email.encoders.encode_base64(part)
    try:
        return message.as_bytes()
    except (UnicodeError, LookupError, email.errors.MessageError):
        return raw


def untidy(mail, spam, left=20):
    """So many of the good lessons are spam that nobody junked."""
    lessons, future = split(mail, spam)
    past = mail[mail.index(lessons[0]) : -len(future)]
    older = [number for number, (label, _) in enumerate(past) if label == "spam"][:-spam]
    for number in random.Random(0).sample(older, min(left, len(older))):
        past[number] = "ham", past[number][1]
    return of_kind("ham", past)[-2_000:] + of_kind("spam", lessons), future


def one_usual(root, name, spam, learner=ours, arrange=split):
    """Its later mail, and the share of strangers lost."""
    lessons, future = arrange(corpus(root, name), spam)
    strangers = corpus(root, "receipts") + corpus(root, "newsletters")[::3]
    with learner(lessons, index_of(root, name)) as judge_with:
        found = summarise(judge_with(future))
        return found, 100 * called_spam(judge_with, strangers) / len(strangers)


def caught(found):
    return 100 * (1 - found.spam_missed / found.spam)


def usual(root, spam, learner=ours, arrange=split):
    """The mean share of spam caught, the ham lost, and the worst share of strangers lost."""
    each = (one_usual(root, name, spam, learner, arrange) for name in USUAL)
    found, strangers = zip(*each, strict=True)
    return statistics.mean(map(caught, found)), sum(x.ham_lost for x in found), max(strangers)


def usual_rows(root, title, spam, arrange):
    """For each mailbox and then for all, beside bogofilter."""
    found = [
        [one_usual(root, name, spam, learner, arrange)[0] for name in MAILBOXES]
        for learner in (ours, bogofilter)
    ]
    rows = [
        (f"{title}, {name}: % caught, with {own.ham_lost} good lost", caught(own), caught(peers))
        for name, own, peers in zip(MAILBOXES, *found, strict=True)
    ]
    return [
        *rows,
        (f"{title}: % of spam caught, mean", *(statistics.mean(map(caught, x)) for x in found)),
        (f"{title}: good mail lost", *(sum(each.ham_lost for each in x) for x in found)),
        (f"{title}: % of good mail Unsure, at worst", max(map(unsure, found[0]))),
    ]


def unsure(found):
    return 100 * found.ham_unsure / found.ham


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
    jobs = [(f"usual, {spam} spam", spam, split) for spam in (0, 5, 30, 100)]
    jobs += [("footer", 30, with_footer), ("untidy", 30, untidy)]
    jobs.append(("very untidy", 30, partial(untidy, left=100)))
    with ProcessPoolExecutor() as pool:
        for job in [pool.submit(usual_rows, args.root, *job) for job in jobs]:
            for each in job.result():
                row(*each)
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
