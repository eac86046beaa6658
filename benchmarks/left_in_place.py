"""A person who reads all mail, rescues what is wrongly filed, and junks only some missed spam."""

import argparse
import os
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from email.utils import formatdate
from itertools import product
from pathlib import Path
from unittest.mock import patch

from benchmarks.common import engine_in, unseen, verdict_of
from benchmarks.mailboxes import corpus, index_of
from spamfilter.config.owners import SITE
from spamfilter.engine import Purpose
from spamfilter.mail.stamp import stamp
from spamfilter.sorting.patterns import Maildirs
from spamfilter.sorting.watcher import Watcher

_A_WEEK = 100  # messages
_SHOWN = "{:26}{:>14}{:>16}{:>13}{:>16}"


def live(engine, root, mail, junks_every):
    """Each message is stamped as it comes, by a false clock. Yields label, verdict, folder."""
    missed, now = 0, 1.7e9
    with closing(Watcher(engine)) as watcher, patch("time.time", lambda: now):
        for number, (label, raw) in enumerate(mail, 1):
            now += 7 * 86_400 / _A_WEEK
            verdict = verdict_of(engine, raw)
            missed += label == "spam" and verdict.verdict != "spam"
            is_junked = label == "spam" and (verdict.verdict == "spam" or not missed % junks_every)
            place = "junk" if is_junked else "inbox"
            hop = f"Received: from localhost ([127.0.0.1]) by mx; {formatdate(now)}\n".encode()
            path = root / place / f"cur/{number:06}:2,S"
            path.write_bytes(hop + stamp(raw, verdict.headers))
            os.utime(path, (now - 60,) * 2)
            if number % _A_WEEK == 0 or number == len(mail):
                watcher.catch_up(Maildirs(engine).current())
            yield label, verdict.verdict, place


def measure(corpora, name, junks_every):
    mail, starter = corpus(corpora, name)[-4_000:], unseen(index_of(corpora, name))
    with tempfile.TemporaryDirectory() as folder:
        for place in ("inbox", "junk"):
            Path(folder, place, "cur").mkdir(parents=True)
        flags = {"inbox": f"{folder}/inbox", "spam": f"{folder}/junk", "settle_days": 0}
        with engine_in(Path(folder, "store"), starter=starter, **flags) as engine:
            fates, counts = list(live(engine, Path(folder), mail, junks_every)), Counter()
            for (label, verdict, place), (_, raw) in zip(fates, mail, strict=True):
                known = engine.teaching(SITE).known(
                    *engine.reader.examine(raw, Purpose.TEACH).identities
                )
                counts.update([label, (label, verdict), (label, place)])
                counts[label, "learned"] += place == "inbox" and bool(
                    known and known.label == "ham"
                )
    return (
        *(f"{counts[x, 'learned']} of {counts[x, 'inbox']}" for x in ("spam", "ham")),
        f"{counts['spam', 'spam'] / counts['spam']:.0%}",
        counts["ham", "spam"],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, metavar="CORPORA")
    corpora = parser.parse_args().corpora
    print(_SHOWN.format("", "spam as ham", "good mail as ham", "spam caught", "good mail lost"))
    cases = [*product(("spamassassin", "nvdimm", "enron1", "enron2"), (1, 2))]
    with ProcessPoolExecutor() as pool:
        jobs = [pool.submit(measure, corpora, *case) for case in cases]
        for (name, junks_every), job in zip(cases, jobs, strict=True):
            print(_SHOWN.format(f"{name}, junks 1 in {junks_every}", *job.result()), flush=True)


if __name__ == "__main__":
    main()
