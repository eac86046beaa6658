"""For a maildir that mbsync or offlineimap fills: run it after each sync. It scores
each new message once, and changes none. It learns from how you sort the mail,
as the watcher does, and never from its own moves.

examples:
  spamfilter sort ~/Mail/work
  spamfilter sort --dry-run ~/Maildir --spam ~/Maildir/.Bulk
"""

import argparse
import os
from contextlib import closing

from spamfilter.cli import options
from spamfilter.config.settings import THRESHOLDS
from spamfilter.engine.reporter import for_command
from spamfilter.engine.wording import counted
from spamfilter.errors import InputError
from spamfilter.mailboxes import finding
from spamfilter.sorting import patterns
from spamfilter.sorting.sorter import Sorter
from spamfilter.sorting.watcher import Watcher
from spamfilter.system.terminal import safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    doc = "the inbox, or the folder that holds INBOX and Junk"
    options.add_paths(parser, "maildir", doc, metavar="MAILDIR")
    doc = "say what would be moved; learn and move nothing"
    parser.add_argument("--dry-run", action="store_true", help=doc)
    names = ("spam", "ham", "sent", "settle_days", "learn_guesses", "log_format")
    options.add_settings(parser, *names, *THRESHOLDS)


def run(args: argparse.Namespace) -> int:
    root = os.path.abspath(args.maildir)
    if not finding.find(root).inbox:
        raise InputError(f"{root} is no maildir, and holds none named INBOX; check the path")
    with for_command(options.engine_of(args), dry_run=args.dry_run) as reporter:
        layout = patterns.layout_of(reporter.engine, root, reporter.engine.owner)
        with closing(Watcher(reporter.engine)) as watcher:
            sorter = Sorter("sort", layout, watcher, reporter, dry_run=args.dry_run)
            sorter.catch_up()
    scored, spam = sorter.outcomes.total(), sorter.outcomes["moved"] + sorter.outcomes["would move"]
    did = "would move" if sorter.outcomes["would move"] else "moved"
    junk = safe(os.fsdecode(layout.junk.name))
    print(f"Scored {counted(scored, 'new message')}; {did} {spam:,} to {junk}.")
    return os.EX_TEMPFAIL if sorter.failures else 0
