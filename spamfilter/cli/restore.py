"""Safe while the daemon runs, which changes over by itself. The backup is checked
first, and a damaged ledger is set aside.

examples:
  spamfilter restore backup.sqlite
  SPAMFILTER_LEDGER=postgresql://db.example.org/spamfilter spamfilter restore backup.sqlite
"""

import argparse

from spamfilter.cli import options
from spamfilter.config.owners import EVERYONE
from spamfilter.engine.wording import counted
from spamfilter.system.terminal import safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser, "file", "a file that `spamfilter backup` wrote", metavar="FILE")
    parser.add_argument("--force", action="store_true", help="replace the store's own lessons")


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        set_aside = engine.admin.restore(args.file, force=args.force)
        total = sum(engine.overview(EVERYONE).by_label().values())
    print(f"Restored {counted(total, 'lesson')}.")
    if set_aside:
        print(f"The damaged ledger is now {safe(set_aside)}; delete it when you like.")
