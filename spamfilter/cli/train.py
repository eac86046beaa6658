"""A PATH is a message, a folder of them, a maildir, an mbox or - (standard input),
compressed or not.

examples:
  spamfilter train --spam ~/Maildir/.Junk --ham ~/Maildir/.Archive
  spamfilter train --spam - < msg.eml
  spamfilter train --label receipts ~/mail/receipts.mbox
"""

import argparse
import os

from spamfilter.cli import options
from spamfilter.cli.teaching import teach_paths
from spamfilter.cli.terminal import counted
from spamfilter.errors import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for label, doc in (("spam", "mail that you do not want"), ("ham", "good mail")):
        options.add_paths(
            parser, f"--{label}", doc, action="extend", nargs="+", dest=f"{label}_paths"
        )
    options.add_label(parser, "good mail of one category")


def run(args: argparse.Namespace) -> int:
    paths: dict[str | None, list[str]] = {}
    given = [("spam", args.spam_paths), ("ham", args.ham_paths), *options.labelled(args).items()]
    for label, some in given:
        if some:
            paths.setdefault(label, []).extend(some)
    if not paths:
        raise UsageError("nothing to teach; give --spam PATH, --ham PATH or --label NAME PATH")
    with options.engine_of(args) as engine:
        outcomes = teach_paths(engine, paths)
    parts = [f"Learned {counted(outcomes['learned'] + outcomes['relabelled'], 'message')}"]
    notes = {"relabelled": "with a new label", "known": "already known", "skipped": "skipped"}
    parts += [f"{outcomes[name]:,} {note}" for name, note in notes.items() if outcomes[name]]
    print("; ".join(parts) + ".")
    return os.EX_DATAERR if outcomes["skipped"] == outcomes.total() > 0 else 0
