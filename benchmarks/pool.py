"""A site that learns from ten users, and from an eleventh who reverses every label."""

import argparse
from pathlib import Path

from benchmarks.common import judge, load, row, taught, teach, unseen
from benchmarks.mailboxes import thirds
from spamfilter.evaluation.measures import summarise

USERS = [f"user{number}" for number in range(10)]


def measure(mail, starter):
    lessons, rest = thirds(mail)
    with taught(lessons, starter=starter) as engine:
        whole = summarise(judge(engine, rest)).roca
    with taught([], pool=True, starter=starter) as engine:
        for number, user in enumerate(USERS):
            teach(engine, lessons[number :: len(USERS)], user)
        pooled = summarise(judge(engine, rest, "newcomer")).roca
        row("a newcomer's (1-ROCA)%, beside a site taught everything", pooled, whole)

        def verdicts():
            some = [("newcomer", rest), *((x, rest[n :: len(USERS)]) for n, x in enumerate(USERS))]
            return [
                result.verdict for user, theirs in some for result in judge(engine, theirs, user)
            ]

        before = verdicts()
        teach(engine, [("ham" if x == "spam" else "spam", raw) for x, raw in mail], "contrary")
        changed = sum(a != b for a, b in zip(before, verdicts(), strict=True))
        row("others' verdicts that the eleventh changes", 100 * changed / len(before), unit="%")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    for index in parser.parse_args().indexes:
        print(index)
        measure(load(index), unseen(index))


if __name__ == "__main__":
    main()
