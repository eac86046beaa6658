"""A pass over 50,000 messages that have not changed, beside another checkout's. It needs root."""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.common import row, seconds
from benchmarks.imap import fill
from tests.support.mail import ROOT, note
from tests.support.programs import Dovecot


def timed(checkout, arguments, store):
    command = [sys.executable, "-m", "spamfilter", *arguments, "--data-dir", store]
    how = {"cwd": checkout, "env": {**os.environ, "PYTHONPATH": str(checkout)}}
    return seconds(command, stderr=subprocess.DEVNULL, **how)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, metavar="CHECKOUT")
    parser.add_argument("--size", type=int, default=50_000, help="messages")
    args, dovecot = parser.parse_args(), Dovecot()
    inbox = dovecot.mail / "sam"
    fill(inbox, [("ham", note()), ("spam", note("Win a prize.", "Lottery"))], args.size)
    login = ["--server", f"127.0.0.1:{dovecot.plain_port}", "--tls", "none", "--login", "sam"]
    folders = ["--inbox", inbox, "--spam", inbox / ".Junk", "--ham", inbox / ".Archive"]
    passes = {
        "watch --once": ["watch", "--once", *folders],
        "sort": ["sort", inbox],
        "imap --once": [
            "imap",
            "--once",
            *login,
            "--password-command",
            "echo secret",
            "--ham",
            "Archive",
        ],
    }
    stores = {ROOT: dovecot.root / "ours", args.other.absolute(): dovecot.root / "other"}
    with dovecot:
        for name, arguments in passes.items():
            first, *later = ([timed(x, arguments, stores[x]) for x in stores] for _ in range(6))
            row(f"{name}: the first pass", *first, unit=" s")
            row(
                "  with nothing changed",
                *map(statistics.median, zip(*later, strict=True)),
                unit=" s",
            )


if __name__ == "__main__":
    main()
