"""Mail is remembered only while `spamfilter serve --web` runs, or a trial.

examples:
  spamfilter log --from shop@example.com
  spamfilter log --verdict spam invoice
"""

import argparse
import json
import time

from spamfilter.cli import options
from spamfilter.cli.terminal import coloured, complain, safe
from spamfilter.errors import InputError
from spamfilter.history.recent import History, Search


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="in the sender, subject or recipient"
    )
    parser.add_argument("--from", dest="sender", default="", metavar="TEXT", help="in the sender")
    parser.add_argument(
        "--verdict", choices=("spam", "ham", "unsure"), default="", help="only these"
    )
    parser.add_argument("--limit", type=int, default=50, metavar="N", help="the newest N (50)")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each message")
    parser.add_argument("--delete", action="store_true", help="delete the history, or the --user's")


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        history = History(engine)
        if not history.exists():
            raise InputError("there is no history; it is kept while `spamfilter serve --web` runs")
        if args.delete:
            if args.user:
                history.erase(engine.owner(None))
            else:
                history.delete()
            print("Deleted the history.")
            return
        history.expire()
        text, sender = safe(" ".join(args.text)), safe(args.sender)
        rows = history.recent(Search(text, sender, args.verdict, engine.owner(None), 0, args.limit))
    for mail in reversed(rows):
        if args.json:
            print(json.dumps(mail.as_json()))
            continue
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(mail.time))
        judged = (
            f"{coloured(mail.verdict, 6)} {mail.probability:.3f}  {mail.reason:8} {mail.outcome:9}"
        )
        print(f"{when}  {judged}  {safe(mail.sender)}  {safe(mail.subject)}")
    if not rows:
        complain("no mail in the history matches")
