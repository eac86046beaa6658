"""The time of the costliest small messages that can be made up, beside a corpus's median."""

import argparse
import random
import statistics
import time
from pathlib import Path

from benchmarks.common import load, row, taught, verdict_of
from tests.support.costly_mail import HEADERS, MARKUP, RULES, costly
from tests.support.winmail import attribute, tnef, winmail


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="more to time")
    args = parser.parse_args()
    mail, draw = load(args.index), random.Random(0)
    with taught(mail[::4]) as engine:

        def timed(raw):
            started = time.perf_counter()
            verdict_of(engine, raw)
            return 1_000 * (time.perf_counter() - started)

        median = statistics.median(timed(raw) for _, raw in mail)
        made = []
        for _ in range(500):
            pieces = [draw.sample(some, draw.randint(1, 4)) for some in (MARKUP, RULES, HEADERS)]
            recipe = *pieces, draw.choice([0, 400, 20_000]), draw.choice([1, 1, 50])
            made.append((min(timed(costly(*recipe)) for _ in range(3)), recipe))
        row(
            "the slowest of 500 made-up messages, beside the median",
            max(made)[0],
            median,
            unit=" ms",
        )
        print(f"  made of {max(made)[1]}")
        endless = winmail(tnef(more=attribute(1, 0x9003, b"\xff" * 4)))
        row("a winmail.dat that never ends", min(map(timed, [endless] * 3)), median, unit=" ms")
        for path in args.files:
            row(path.name, min(timed(path.read_bytes()) for _ in range(3)), median, unit=" ms")


if __name__ == "__main__":
    main()
