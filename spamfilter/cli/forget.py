"""The watcher does not teach a forgotten message again unless it is moved.

examples:
  spamfilter forget msg.eml
  spamfilter forget ~/Maildir/.Old-Junk
"""

import argparse
import os

from spamfilter.cli import options
from spamfilter.engine.wording import counted
from spamfilter.mailboxes.training import teach_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser, "paths", "a message, folder, maildir or mbox, or -", nargs="+")
    doc = "forget the messages that are attached to each, in its place"
    parser.add_argument("--unwrap", action="store_true", help=doc)


def run(args: argparse.Namespace) -> int:
    with options.engine_of(args) as engine:
        outcomes = teach_paths(engine, {None: args.paths}, unwrap=args.unwrap)
    unknown = f"; {outcomes['unknown']:,} had not been learned" if outcomes["unknown"] else ""
    print(f"Forgot {counted(outcomes['forgotten'], 'message')}{unknown}.")
    return os.EX_DATAERR if outcomes["skipped"] == outcomes.total() > 0 else 0
