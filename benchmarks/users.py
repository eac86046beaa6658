"""Personal models: their accuracy, their independence, and their cost with many users."""

import argparse
import os
import random
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.common import (
    SPAMFILTER,
    alternate,
    ask_spamd,
    engine_in,
    family,
    free_port,
    judge,
    lesson,
    load,
    private_mib,
    row,
    server,
    teach,
    verdict_of,
)
from spamfilter.evaluation.measures import summarise
from spamfilter.store.snapshot import stem_of

TOPICS = ("bulbs", "roses", "compost", "tools", "seeds", "ponds", "hedges", "herbs", "lawns")


def replayed(engine, mail, user):
    results = []
    for position, (label, raw) in enumerate(mail):
        results += judge(engine, [(label, raw)], user)
        engine.teaching(engine.directory.person(user)).record(
            [lesson(engine, raw, label)._replace(arrival=position)]
        )
    return summarise(results).roca


def newsletter(number):
    """Issues share a heading and a footer. Two thirds of the words are each issue's own."""
    draw = random.Random(number)
    words = " ".join(f"{draw.choice(TOPICS)}{draw.randrange(500)}" for _ in range(60))
    return (
        f"From: Potting Shed <news@shed.example>\nSubject: Potting Shed weekly, number {number}\n\n"
        f"This week in the Potting Shed: {words}\nYou get this letter because you joined our "
        "garden club. Visit the shop for offers, or unsubscribe at http://shed.example/leave\n"
    ).encode()


def accuracy(site, users, scratch):
    """With no starter, since the shipped one has seen this mail."""
    alone = {}
    for name, mail in users.items():
        with engine_in(scratch / name, starter="none") as engine:
            alone[name] = replayed(engine, mail, None)
    for title, lessons in (("an empty site", []), ("a trained site", site)):
        with engine_in(scratch / title, starter="none") as engine:
            teach(engine, lessons)
            for name, mail in users.items():
                roca = replayed(engine, mail, name)
                row(f"(1-ROCA)% of {name} over {title}, beside alone", roca, alone[name])

    with engine_in(scratch / "a trained site", starter="none") as engine:
        for name, wish in zip(users, ("spam", "ham"), strict=True):
            corrections = 0
            for number in range(20):
                if verdict_of(engine, newsletter(number), name).verdict != wish:
                    teach(engine, [(wish, newsletter(number))], name)
                    corrections += 1
            row(f"corrections in 20 issues until a newsletter is {wish}", corrections)

        def verdicts():
            some = [(name, mail[::3]) for name, mail in [*users.items(), (None, site)]]
            return [result.verdict for name, mail in some for result in judge(engine, mail, name)]

        before = verdicts()
        wrong = [("ham" if x == "spam" else "spam", raw) for m in users.values() for x, raw in m]
        teach(engine, wrong, "contrary")
        changed = sum(a != b for a, b in zip(before, verdicts(), strict=True)) / len(before)
        row(
            "others' verdicts changed by one who mislabels all",
            100 * changed,
            unit="%",
        )


def crowd(site, count, store):
    names, draw = [f"user{number}@example.org" for number in range(count)], random.Random(0)
    with engine_in(store) as engine:
        teach(engine, site[::2])
        lessons = [lesson(engine, raw, label) for label, raw in site[1::2]]
        for name in names:
            engine.teaching(engine.directory.person(name)).record(draw.sample(lessons, 50))
    size = sum(path.stat().st_size for path in store.rglob("*"))
    row(f"store of {count:,} users with 50 lessons, for each user", size / count / 1000, unit=" KB")
    crowd_speed(names, [raw for _, raw in site[::30]], store)


def crowd_speed(names, raws, store):
    port, draw = free_port(), random.Random(0)

    def timed(some, is_cached):
        users = [draw.choice(some) for _ in raws]
        for user in users:
            with open(store / f"snapshots/{stem_of(user)}default", "rb") as file:
                if is_cached:
                    file.read()
                else:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        started = time.perf_counter()
        for raw, user in zip(raws, users, strict=True):
            ask_spamd(port, raw, user)
        return 1000 * (time.perf_counter() - started) / len(raws)

    serve = [SPAMFILTER, "serve", "--data-dir", store, "--spamd", f"127.0.0.1:{port}"]
    with server(serve, port) as daemon:
        cases = (names, True), (names, False), (names[:1], True)
        cached, on_disk, one = alternate(25, *(partial(timed, *case) for case in cases))
        row("a message for any user, beside always the same", cached, one, unit=" ms")
        row("  if their model is not in the page cache", on_disk, one, unit=" ms")
        database = sum(map(private_mib, family(daemon.pid)))
        row("memory of all processes, less mapped files", database, unit=" MiB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, metavar="SITE_INDEX")
    parser.add_argument("users", type=Path, nargs=2, metavar="USER_INDEX")
    parser.add_argument(
        "--crowd", type=int, default=10_000, help="users; each takes 0.6 MB of disk"
    )
    args = parser.parse_args()
    site = load(args.site)
    with tempfile.TemporaryDirectory() as scratch:
        users = {index.resolve().parents[1].name: load(index) for index in args.users}
        accuracy(site, users, Path(scratch))
        if args.crowd:
            crowd(site, args.crowd, Path(scratch, "crowd"))


if __name__ == "__main__":
    main()
