"""A PATH is a message, a folder of them, a maildir, an mbox or - (standard input),
compressed or not. Where one lies within another, the more specific one wins.

examples:
  spamfilter train --spam ~/Maildir/.Junk --ham ~/Maildir/.Archive
  spamfilter train --spam - < msg.eml
  spamfilter train --label receipts ~/mail/receipts.mbox
  spamfilter train --sent ~/Maildir/.Sent
  spamfilter train --unwrap --spam ~/Maildir/.Reports
"""

import argparse
import os
from contextlib import suppress

from spamfilter.cli import options
from spamfilter.engine import whose
from spamfilter.engine.wording import counted
from spamfilter.errors import TemporaryError, UsageError
from spamfilter.mailboxes.folders import SENT
from spamfilter.mailboxes.training import teach_paths
from spamfilter.system.terminal import complain

_KINDS = {
    "spam": "mail that you do not want",
    "ham": "good mail",
    "sent": "mail that you wrote, so that answers to it are known",
}
_REMARKS = {
    "relabelled": "with a new label",
    "known": "already known",
    "sent": "noted as sent",
    "not to a person": "passed over as automatic or redirected",
    "skipped": "skipped",
    "deleted": "skipped, since a mail reader has marked them as deleted",
    "unwanted": "skipped, since they lie in a spam or trash folder that you did not name",
    "Gmail's spam": "skipped, since Gmail labelled them Spam",
    "Gmail's trash": "skipped, since Gmail labelled them Trash, Drafts or Chat",
    "Gmail's ham": "skipped, since Gmail did not label them Spam",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for label, doc in _KINDS.items():
        options.add_paths(
            parser, f"--{label}", doc, action="extend", nargs="+", dest=f"{label}_paths"
        )
    options.add_label(parser, "good mail of one category")
    doc = "teach the messages that are attached to each, in its place"
    parser.add_argument("--unwrap", action="store_true", help=doc)


def run(args: argparse.Namespace) -> int:
    paths: dict[str | None, list[str]] = {}
    given = [("spam", args.spam_paths), ("ham", args.ham_paths), *options.labelled(args).items()]
    for label, some in [*given, (SENT, args.sent_paths)]:
        if some:
            paths.setdefault(label, []).extend(some)
    if not paths:
        raise UsageError("nothing to teach; give --spam PATH, --ham PATH or --label NAME PATH")
    with options.engine_of(args) as engine:
        with suppress(TemporaryError):  # a history in trouble stops no lesson
            if doubt := whose.doubt(engine, args.user, engine.owner):
                complain(f"{doubt.partition(';')[0]}, so this teaches a new user")
        outcomes = teach_paths(engine, paths, unwrap=args.unwrap)
    reports = outcomes.pop("report", 0)
    outcomes["known"] += outcomes.pop("refreshed", 0)
    if not args.unwrap and 2 * reports > outcomes.total():
        problem = "most of this spam looks like reports, with the spam attached"
        complain(f"{problem}; if so, `forget` it and train again with --unwrap")
    parts = [f"Learned {counted(outcomes['learned'] + outcomes['relabelled'], 'message')}"]
    parts += [f"{outcomes[name]:,} {note}" for name, note in _REMARKS.items() if outcomes[name]]
    print("; ".join(parts) + ".")
    return os.EX_DATAERR if outcomes["skipped"] == outcomes.total() > 0 else 0
