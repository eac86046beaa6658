"""Safe while the daemon runs. The file is a SQLite ledger, whatever the store
uses.

example:
  spamfilter backup /srv/backups/spamfilter-$(date +%F).sqlite
"""

import argparse

from spamfilter.cli import options
from spamfilter.system.terminal import safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser, "file", "the file to write, which must not exist", metavar="FILE")


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        engine.admin.backup(args.file)
    print(f"Wrote {safe(args.file)}.")
