"""What knowing senders costs, and what it does to verdicts."""

import argparse
import time
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.common import alternate, judge, lesson, load, row, taught, unseen, verdict_of
from spamfilter.config.owners import SITE


def letter(number):
    to = f"Name{number} Surname <user{number}@host{number % 20_000}.example>"
    return f"From: me@example.org\nTo: {to}\nMessage-ID: <{number}@example.org>\n\nHi".encode()


def cost(mail):
    def timed(engine):
        started = time.process_time()
        judge(engine, mail[1::6])
        return 1_000 * (time.process_time() - started) / len(mail[1::6])

    with taught(mail[::2]) as bare, taught(mail[::2]) as knowing:
        knowing.rules(SITE).set_senders((f"pest{n}@pest.example", "block") for n in range(50_000))
        sent, teaching = (
            map(knowing.reader.examine, map(letter, range(50_000))),
            knowing.teaching(SITE),
        )
        teaching.note_sent([note for each in sent for note in teaching.notes_of_sent(each)])
        times = alternate(9, partial(timed, knowing), partial(timed, bare))
    row("a check with 100,000 rules and correspondents, beside none", *times, unit=" ms")


def history(mail, trusted, starter):
    """The mailbox is that of whoever wrote most of the good mail, and theirs is its sent mail."""
    for title, is_known in (("without sender history", False), ("with it", True)):
        with taught([], starter=starter, trusted_authserv=trusted if is_known else []) as engine:
            writers = [engine.reader.examine(raw).address if x == "ham" else "" for x, raw in mail]
            user, tally = Counter(filter(None, writers)).most_common(1)[0][0], Counter()
            for position, ((label, raw), writer) in enumerate(zip(mail, writers, strict=True)):
                if writer != user:
                    verdict = verdict_of(engine, raw)
                    tally.update([(label, verdict.verdict), verdict.reason])
                    engine.teaching(SITE).record(
                        [lesson(engine, raw, label)._replace(arrival=position)]
                    )
                elif is_known:
                    teaching = engine.teaching(SITE)
                    teaching.note_sent(teaching.notes_of_sent(engine.reader.examine(raw)))
        row(f"{title}: ham lost", tally["ham", "spam"])
        row("  ham unsure", tally["ham", "unsure"])
        row("  spam missed", tally["spam", "ham"] + tally["spam", "unsure"])
        print("  reasons:", {name: n for name, n in tally.items() if isinstance(name, str)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument("--trusted", nargs="*", default=[], help="the corpus's own mail servers")
    args = parser.parse_args()
    mail = load(args.index)
    cost(mail)
    history(mail, args.trusted, unseen(args.index))


if __name__ == "__main__":
    main()
