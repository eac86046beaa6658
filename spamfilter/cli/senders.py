"""A rule names an address or an @domain, and is for the site unless --user is
given. The more specific rule wins, and a user's beats the site's.

examples:
  spamfilter senders --allow ada@example.org @example.net --block @pest.example
  spamfilter senders --user kim@example.org --remove ada@example.org
  spamfilter senders --import ~/.spamassassin/user_prefs contacts.vcf
  spamfilter senders --import pests.txt --as block
"""

import argparse
import json
import os
from typing import Any

from spamfilter.cli import options, sender_lists
from spamfilter.cli.terminal import complain, counted, safe
from spamfilter.engine import Engine, pattern_of
from spamfilter.errors import UsageError

_ACTIONS = {
    "allow": "their mail is never spam",
    "block": "their mail is always spam",
    "remove": "take their rules away",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, doc in _ACTIONS.items():
        how: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
        parser.add_argument(f"--{name}", dest=f"to_{name}", metavar="SENDER", help=doc, **how)
    doc = "SpamAssassin's settings, vCards, or a list of addresses"
    options.add_paths(parser, "--import", doc, dest="files", metavar="FILE", **how)
    doc = "what vCards and lists mean (default: allow)"
    parser.add_argument(
        "--as", dest="action", choices=("allow", "block"), default="allow", help=doc
    )
    parser.add_argument("--json", action="store_true", help="list the rules as JSON")


def run(args: argparse.Namespace) -> int:
    given = {name: {*map(pattern_of, getattr(args, f"to_{name}"))} for name in _ACTIONS}
    if len(set().union(*given.values())) < sum(map(len, given.values())):
        raise UsageError("a sender is named under two flags; choose one")
    actions: list[tuple[str, str | None]] = []
    for path in args.files:
        found, problems = sender_lists.read(path, args.action)
        actions += found
        for problem in problems:
            complain(f"skipped in {path}: {problem}")
    actions += [(x, None if name == "remove" else name) for name in given for x in given[name]]
    with options.engine_of(args) as engine:
        if not (actions or args.files):
            _list(engine, args.json)
            return 0
        changed = engine.rules(engine.owner).set_senders(actions) if actions else 0
    same = len(dict(actions)) - changed
    rest = f"; {same:,} needed no change" if same else ""
    print(f"Changed {counted(changed, 'rule')} for {safe(engine.owner.shown)}{rest}.")
    return 0 if actions else os.EX_DATAERR


def _list(engine: Engine, as_json: bool) -> None:
    rules = engine.rules(engine.owner).senders()
    if as_json:
        print(json.dumps({"rules": rules}))
        return
    for pattern, action in rules.items():
        print(f"{action}  {safe(pattern)}")
    if not rules:
        print(f"There are no rules for {safe(engine.owner.shown)}. --allow and --block add some.")
