"""Two hosts on one PostgreSQL ledger: how soon a lesson travels, and how fast lessons are taken."""

import argparse
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from urllib.request import Request, urlopen

from benchmarks.common import SPAMFILTER, engine_in, free_port, lesson, load, row, server, teach


def single_lessons(engine, mail):
    """Lessons a second, each committed by itself."""
    lessons = [lesson(engine, raw, label) for label, raw in mail]
    started = time.perf_counter()
    for each in lessons:
        engine._store.ledger.record([each])
    return len(lessons) / (time.perf_counter() - started)


def travel(engine, other, port, mail):
    """The seconds until each lesson moves the other host's score."""
    token = {"Authorization": f"Bearer {(other / 'web-token').read_text().strip()}"}

    def score(raw):
        with urlopen(Request(f"http://127.0.0.1:{port}/api/check", raw, token)) as reply:
            return json.load(reply)["score"]

    for label, raw in mail:
        before, started = score(raw), time.perf_counter()
        teach(engine, [(label, raw)])
        while score(raw) == before and time.perf_counter() - started < 60:
            time.sleep(0.01)
        yield time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument("url", metavar="URL", help="of an empty database, which it fills")
    args = parser.parse_args()
    mail, port = load(args.index), free_port()
    with (
        tempfile.TemporaryDirectory() as scratch,
        engine_in(Path(scratch, "one"), ledger=args.url) as engine,
    ):
        if engine._store.ledger.counts():
            raise SystemExit("that database holds lessons; give an empty one")
        row("single lessons committed", single_lessons(engine, mail[:1_000]), unit="/s")
        teach(engine, mail[1_000:-50])
        other, environment = Path(scratch, "other"), {**os.environ, "SPAMFILTER_LEDGER": args.url}
        serve = [SPAMFILTER, "serve", "--data-dir", other, "--web", f"127.0.0.1:{port}"]
        with server(serve, port, env=environment):
            time.sleep(10)  # it copies the ledger and replays it
            times = list(travel(engine, other, port, mail[-50:]))
    row("a lesson reaches another host, median of 50", statistics.median(times), unit=" s")
    row("  the slowest", max(times), unit=" s")


if __name__ == "__main__":
    main()
