"""It reads the verdicts of SpamAssassin, Rspamd and bogofilter, or where a provider
filed the mail. With no flags it goes by the history, as the Trial page does, or
if that has no other filter's verdict, by the folders in the config file.

In folders, a message is what a person marked it as, or else what its folder
says. Our verdict is the one that a trial stamped. With no trial, the mail is
replayed as `eval` does it.

examples:
  spamfilter compare
  spamfilter compare --spam ~/Maildir/.Junk --inbox ~/Maildir --ham ~/Maildir/.Archive
"""

import argparse
import json

from spamfilter.cli import options
from spamfilter.config.settings import THRESHOLDS
from spamfilter.engine.wording import counted
from spamfilter.errors import InputError
from spamfilter.evaluation import comparison, corpus
from spamfilter.evaluation.comparison import Comparison
from spamfilter.system.terminal import complain, safe, with_progress

_TRUTHS = {False: "good", True: "spam", None: "unjudged"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_sorted(parser)
    doc = "in folders, the newest N messages of each kind (10,000)"
    parser.add_argument("--newest", type=int, default=10_000, metavar="N", help=doc)
    parser.add_argument("--limit", type=int, default=20, metavar="N", help="messages to list (20)")
    parser.add_argument("--json", action="store_true", help="print JSON")
    options.add_settings(parser, *THRESHOLDS)


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        given = options.sorted_paths(args)
        is_what_if = any(getattr(args, name) for name in THRESHOLDS)
        found = None if given or is_what_if else comparison.of_history(engine, engine.owner)
        source = "the history"
        if found and found.peer and engine.settings.has_folders:
            complain("this is the history; for older mail, name folders with --spam and --inbox")
        if not (found and found.peer):
            samples = corpus.from_folders(
                engine, given or corpus.watched(engine), max(args.newest, 1)
            )
            shown = with_progress(samples, len(samples), "scoring")
            found, source = comparison.of_samples(engine, samples, shown), "the folders"
    if not found.peer:
        remedy = "give folders of mail that it stamped, with --spam and --ham, or run a trial"
        raise InputError(f"found no verdict of another filter; {remedy}")
    if args.json:
        errors = {"lost": found.lost._asdict(), "missed": found.missed._asdict()}
        differing = [dict(zip(x._fields[:-1], x, strict=False)) for x in found.disagreements]
        print(json.dumps({**found._asdict(), **errors, "disagreements": differing}))
    else:
        _print(found, source, args.limit)


def _print(found: Comparison, source: str, limit: int) -> None:
    print(
        f"On {counted(found.lost.of, 'good message')} and {found.missed.of:,} spam, in {source}:\n"
    )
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
    for remark in found.remarks:
        print(remark)
    print(f"\nThey disagree on {counted(len(found.disagreements), 'message')}.")
    for pair in found.disagreements[:limit]:
        who = "spamfilter" if pair.ours else found.peer
        print(
            safe(f"  {_TRUTHS[pair.is_spam]}, called spam by {who}:  {pair.sender}  {pair.subject}")
        )
