"""Time and memory with 500,000 lessons, beside 50,000. It needs 6 GB of disk.

The lessons are the corpus's, over and over. Each has an identity of its own, and a twentieth of its
features replaced by new ones, so that the vocabulary grows as it does with real mail.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import SPAMFILTER, engine_in, lesson, load, row
from spamfilter.features.record import GROUP_BITS, unpack

SIZES = 500_000, 50_000


def fill(store, mail, size):
    draw = np.random.default_rng(0)
    with engine_in(store) as engine:
        lessons = [lesson(engine, raw, label) for label, raw in mail]
        for start in range(0, size, len(lessons)):
            engine._store.record([_varied(each, draw) for each in lessons[: size - start]])


def _varied(taught, draw):
    features = unpack(taught.features)
    noise = draw.integers(1 << 32, size=len(features.keys), dtype=np.uint32) << GROUP_BITS
    keys = np.unique(features.keys ^ noise * (draw.random(len(noise)) < 0.05))
    features = features._replace(keys=keys).pack()
    return taught._replace(identity=draw.bytes(16), features=features, arrival=draw.uniform(0, 1e9))


def cost(store, *arguments, stdin=b""):
    """Seconds, and the peak of resident memory in MiB, mapped files included."""
    environment = {**os.environ, "SPAMFILTER_MAX_LESSONS": str(SIZES[0])}
    # A process inherits the peak of the one that forks it, so GNU time stands in between.
    command = ["time", "-f", "%M", SPAMFILTER, *arguments, "--data-dir", store]
    started = time.perf_counter()
    done = subprocess.run(command, input=stdin, capture_output=True, check=True, env=environment)
    return time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument("--keep", metavar="DIR", help="make the stores here, or use those there")
    args = parser.parse_args()
    mail = load(args.index)
    new = [
        b"To: %f\n" % time.time() + raw.partition(b"\n")[2] for _, raw in mail[:: len(mail) // 9]
    ]
    with tempfile.TemporaryDirectory() as scratch:
        stores = [Path(args.keep or scratch, str(size)) for size in SIZES]
        for store, size in zip(stores, SIZES, strict=True):
            if not store.exists():
                fill(store, mail, size)
        for command, inputs in (
            ("rebuild", [b""]),
            ("check", new),
            ("train --ham -", new),
            ("status", [b""] * 3),
            ("lessons", [b""] * 3),
        ):
            runs = [[cost(x, *command.split(), stdin=raw) for x in stores] for raw in inputs]
            seconds, database = np.median(runs, axis=0).T
            row(f"{command}, 500,000 lessons beside 50,000", *seconds, unit=" s")
            row("  its memory", *database, unit=" MiB")
        sizes = (sum(path.stat().st_size for path in x.rglob("*")) / 1e6 for x in stores)
        row("the store", *sizes, unit=" MB")


if __name__ == "__main__":
    main()
