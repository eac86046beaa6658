"""An account of 50,000 messages on a local Dovecot. It needs root."""

import argparse
import os
import subprocess
import time
from itertools import count, cycle, islice
from pathlib import Path

from benchmarks.common import SPAMFILTER, lessons_in, load, row
from spamfilter.engine import GTUBE
from tests.support.mail import SPAM
from tests.support.programs import Dovecot
from tests.support.provider import Provider

SHARES = {"": 0.2, ".Archive": 0.7, ".Junk": 0.1}


def fill(root, mail, size):
    numbers = count()
    for name, share in SHARES.items():
        for place in ("cur", "new", "tmp"):
            (root / name / place).mkdir(parents=True)
        raws = [raw for label, raw in mail if (label == "spam") == (name == ".Junk")]
        for raw, number in zip(islice(cycle(raws), int(size * share)), numbers, strict=False):
            path = root / name / f"cur/{1_500_000_000 + number}.a:2,S"
            path.write_bytes(raw.replace(b"Subject: ", b"Subject: %d " % number, 1))
            os.utime(path, (1_500_000_000 + number,) * 2)
    subprocess.run(["chown", "-R", "nobody", root], check=True)


def time_to_move(client, raw):
    """The GTUBE string makes it spam to any model, so that this measures time alone."""
    client.append("INBOX", raw.replace(b"Subject: ", b"Subject: %f " % time.time(), 1))
    started, uid = time.monotonic(), client.select_folder("INBOX")[b"UIDNEXT"] - 1
    while client.search(["UID", uid]) and time.monotonic() - started < 120:
        time.sleep(0.05)
        client.noop()
    return time.monotonic() - started


def measure(dovecot, proxy, args):
    store, client = dovecot.root / "store", dovecot.client()
    for name in ("INBOX", "Archive", "Junk"):  # Dovecot makes its indexes
        client.select_folder(name)
    account = ["--server", proxy.address, "--tls", "none", "--login", "sam", "--ham", "Archive"]
    command = [
        SPAMFILTER,
        "imap",
        "--data-dir",
        store,
        *account,
        "--password-command",
        "echo secret",
    ]
    spam = SPAM + GTUBE.encode()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon:
        try:
            started, known, times = time.monotonic(), -1, []
            while known != (known := lessons_in(store)) or not known:
                times += [time_to_move(client, spam)] if known >= 100 or not times else []
                time.sleep(15)
            row(f"the first learning, of {known:,} lessons", time.monotonic() - started, unit=" s")
            row("new spam is moved: as the daemon starts", times[0], unit=" s")
            row(
                f"  during the first learning, the slowest of {len(times) - 1}",
                max(times[1:]),
                unit=" s",
            )
            times = [time.sleep(2) or time_to_move(client, spam) for _ in range(5)]
            row("  afterwards, the slowest of 5", max(times), unit=" s")
            time.sleep(65)  # the next pass finds the last one in Junk
            before = proxy.transferred
            time.sleep(60 * args.idle)
            row("an idle hour", (proxy.transferred - before) * 60 / args.idle / 1_000, unit=" KB")
        finally:
            daemon.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument("--size", type=int, default=50_000, help="messages")
    parser.add_argument("--idle", type=int, default=5, help="minutes to watch it idle (5)")
    args = parser.parse_args()
    mail, dovecot = load(args.index), Dovecot()
    fill(dovecot.mail / "sam", mail, args.size)
    with dovecot, Provider(dovecot.plain_port) as proxy:
        measure(dovecot, proxy, args)


if __name__ == "__main__":
    main()
