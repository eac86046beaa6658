"""It reads the headers of SpamAssassin, Rspamd and bogofilter. A message is what
its folder says: spam in a spam folder, and good once it is read in the inbox
or kept in another. Our verdict is the one that a trial stamped. With no trial,
each message is scored before it is learned, in a store that is thrown away.

With no flags, it takes the folders in the config file, or else the history.

examples:
  spamfilter compare
  spamfilter compare --spam ~/Maildir/.Junk --inbox ~/Maildir --ham ~/Maildir/.Archive
"""

import argparse
import json

from spamfilter.cli import options
from spamfilter.config.owners import seen_by
from spamfilter.engine.wording import counted
from spamfilter.errors import InputError
from spamfilter.evaluation import comparison, corpus
from spamfilter.evaluation.comparison import Comparison
from spamfilter.system.terminal import safe, with_progress

_KINDS = {"spam": "where spam ends up", "ham": "good mail", "inbox": "an inbox; read mail counts"}
_TRUTHS = {False: "good", True: "spam", None: "unjudged"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, doc in _KINDS.items():
        how = {"action": "extend", "nargs": "+", "dest": f"{name}_paths", "default": []}
        options.add_paths(parser, f"--{name}", doc, **how)
    doc = "the newest N messages of each kind (10,000)"
    parser.add_argument("--newest", type=int, default=10_000, metavar="N", help=doc)
    parser.add_argument("--limit", type=int, default=20, metavar="N", help="messages to list (20)")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_settings(parser, *options.THRESHOLDS)


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        given = {name: getattr(args, f"{name}_paths") for name in _KINDS}
        if folders := corpus.sorted_by_people(engine, given):
            samples = corpus.from_folders(engine, folders, max(args.newest, 1))
            shown = with_progress(samples, len(samples), "scoring")
            found = comparison.of_samples(engine, samples, shown)
        else:
            found = comparison.of_history(engine, seen_by(engine.owner))
    if not found.peer:
        remedy = "give folders of mail that it stamped, with --spam and --ham, or run a trial"
        raise InputError(f"found no verdict of another filter; {remedy}")
    if args.json:
        errors = {"lost": found.lost._asdict(), "missed": found.missed._asdict()}
        differing = [dict(zip(x._fields[:-1], x, strict=False)) for x in found.disagreements]
        print(json.dumps({**found._asdict(), **errors, "disagreements": differing}))
    else:
        _print(found, args.limit)


def _print(found: Comparison, limit: int) -> None:
    print(f"On {counted(found.lost.of, 'good message')} and {found.missed.of:,} spam:\n")
    print(f"{'':16}{'spamfilter':22}{found.peer}")
    for name, errors in (("good mail lost", found.lost), ("spam missed", found.missed)):
        cells = (
            "{:,} ({:,} to {:,})".format(n, *errors.likely(n)) for n in (errors.ours, errors.theirs)
        )
        print(f"{name:16}{''.join(f'{cell:22}' for cell in cells)}{errors.finding}")
    print(f"\n{found.advice}\n")
    print("Each range has 95% confidence, and is for one filter alone. The last column goes by the")
    print("mail that only one got wrong, so it can be sure where the ranges overlap.")
    print("Mail that was judged only by staying where it was favours the filter that filed it.")
    if found.left_out:
        print(f"Left out: {found.left_out:,} that one of the two did not judge, as in the warm-up.")
    if found.unjudged:
        print(f"Not yet judged by a person, and so not counted: {found.unjudged:,}.")
    print(f"\nThey disagree on {counted(len(found.disagreements), 'message')}.")
    for pair in found.disagreements[:limit]:
        who = "spamfilter" if pair.ours else found.peer
        print(
            safe(f"  {_TRUTHS[pair.is_spam]}, called spam by {who}:  {pair.sender}  {pair.subject}")
        )
