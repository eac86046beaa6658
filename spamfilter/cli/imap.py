"""It learns from the server's Junk folder and from mail that you rescue or read,
and moves new spam from the inbox to Junk. It never deletes mail or marks it
read.

examples:
  spamfilter imap --server imap.example.org --login ada --password-file ~/.imap --dry-run
  spamfilter imap --server imap.example.org --login ada --password-command 'pass show mail'
"""

import argparse
import signal
import sys
from contextlib import closing

from spamfilter import config, logs
from spamfilter.cli import options
from spamfilter.mailboxes import imap_connection
from spamfilter.mailboxes.watcher import Watcher


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = [name for name in config.FIELDS if name.startswith("imap_")]
    flags = {name: "--" + name.removeprefix("imap_").replace("_", "-") for name in names}
    flags["imap_user"] = "--login"
    options.add_settings(parser, *names, "settle_days", "log_format", flags=flags)
    parser.add_argument("--once", action="store_true", help="make one pass, and exit")
    doc = "say what would be moved; learn and move nothing"
    parser.add_argument("--dry-run", action="store_true", help=doc)


def run(args: argparse.Namespace) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with options.engine_of(args) as engine, closing(Watcher(engine)) as watcher:
        logs.set_up(engine.settings.log_format)
        imap_connection.run(watcher, once=args.once or args.dry_run, dry_run=args.dry_run)
