"""Erasing also reaches every host that shares the ledger, though not their
histories.

examples:
  spamfilter users
  spamfilter users --erase ada@example.org
"""

import argparse
import json

from spamfilter.cli import options
from spamfilter.cli.terminal import counted, safe
from spamfilter.errors import InputError, UsageError
from spamfilter.history.recent import History
from spamfilter.mailboxes import seen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    doc = "remove this user's lessons, model and history"
    parser.add_argument("--erase", metavar="NAME", help=doc)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        if args.erase is not None:
            if not args.erase:
                raise UsageError("--erase needs a user's name; `spamfilter users` lists them")
            owner = engine.owner(args.erase)
            count = engine.erase(owner)
            if not count + History(engine).erase(owner) + seen.erase(engine.folder, owner):
                raise InputError(f"nothing is kept of {owner}; `spamfilter users` lists the users")
            print(f"Erased {safe(owner)} and their {counted(count, 'lesson')}.")
            return
        users = {name: n for name, n in sorted(engine.all_counts().items()) if name}
    if args.json:
        print(json.dumps({"users": {name: {"spam": 0, "ham": 0} | n for name, n in users.items()}}))
        return
    for name, counts in users.items():
        print(safe(f"{name}  " + ", ".join(f"{n:,} {label}" for label, n in counts.items())))
    if not users:
        print("No user has lessons of their own. `spamfilter train --user NAME` gives them some.")
