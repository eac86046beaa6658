"""The daemon remembers mail if `history` is set, the page is on, or in a trial.

examples:
  spamfilter log --from shop@example.com
  spamfilter log --user ada@example.org --from shop@example.com --why
  spamfilter log --verdict spam --since yesterday invoice
  spamfilter log 4F2A91C0E7
"""

import argparse
import json
import time

from spamfilter.cli import options, when
from spamfilter.config.owners import seen_by
from spamfilter.engine import Entry, Search, whose
from spamfilter.engine.remedies import why_and_remedy
from spamfilter.system.terminal import coloured, complain, safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="in the sender, subject, recipient or queue ID"
    )
    parser.add_argument("--from", dest="sender", default="", metavar="TEXT", help="in the sender")
    parser.add_argument(
        "--verdict", choices=("spam", "ham", "unsure"), default="", help="only these"
    )
    parser.add_argument("--since", metavar="WHEN", help=f"from then on: {when.FORMS}")
    doc = "give each verdict's reason, and the remedy for good mail that was called spam"
    parser.add_argument("--why", action="store_true", help=doc)
    parser.add_argument("--limit", type=int, default=50, metavar="N", help="the newest N (50)")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each message")
    parser.add_argument("--delete", action="store_true", help="delete the history, or the --user's")


def run(args: argparse.Namespace) -> None:
    since = when.moment(args.since, 0)
    with options.engine_of(args) as engine:
        history = engine.history(seen_by(engine.owner))
        exists = history.demand()
        if args.delete:
            history.erase()
            print("Deleted the history.")
            return
        rows = []
        if exists:
            text, sender = safe(" ".join(args.text)), safe(args.sender)
            rows = history.recent(Search(text, sender, args.verdict, 0, args.limit, True, since))
        doubt = None if rows else whose.doubt(engine, args.user, engine.owner)
        for mail in reversed(rows):
            _print(mail, why_and_remedy(engine, mail) if args.why else {}, args.json)
    if not rows:
        complain(doubt or "no mail in the history matches")
    elif not (args.why or args.json) and any(mail.verdict == "spam" for mail in rows):
        complain("add --why for the reasons, and their remedies")


def _print(mail: Entry, why: dict[str, str], as_json: bool) -> None:
    if as_json:
        print(json.dumps(mail.as_json() | why))
        return
    came = time.strftime("%Y-%m-%d %H:%M", time.localtime(mail.time))
    judged = f"{coloured(mail.verdict, 6)} {mail.probability:.3f}  {mail.reason:8} {mail.outcome:9}"
    to = f"  to {mail.recipient}" if mail.recipient else ""
    to += f"  queued as {mail.queue_ids}" if mail.queue_ids else ""
    print(f"{came}  {judged}  {safe(f'{mail.sender}  {mail.subject}{to}')}")
    for name, text in why.items():
        print(f"    {name.capitalize() + ':':8}{safe(text)}")
