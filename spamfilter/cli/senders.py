"""A rule names an address, a @domain, a @.domain with all below it, or a mailing
list as list:ID. It is for the site unless --user is given. A user's rule beats
the site's, and then the more specific one wins.

examples:
  spamfilter senders --allow ada@example.org list:dev.example.org
  spamfilter senders --block @pest.example @.pests.example
  spamfilter senders --user kim@example.org --remove ada@example.org
  spamfilter senders --test ada@example.org
  spamfilter senders --import ~/.spamassassin/user_prefs contacts.vcf
  spamfilter senders --import pests.txt --as block
"""

import argparse
import json
import os
from collections.abc import Mapping
from typing import Any

from spamfilter.cli import options
from spamfilter.engine import Engine
from spamfilter.engine.senders import patterns, sender_lists
from spamfilter.engine.wording import counted
from spamfilter.errors import UsageError
from spamfilter.mailboxes import reading
from spamfilter.system.terminal import complain, safe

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
    doc = "say which rule would decide for mail from there"
    parser.add_argument("--test", metavar="ADDRESS", help=doc)
    parser.add_argument("--json", action="store_true", help="list or test the rules as JSON")


def run(args: argparse.Namespace) -> int:
    tested = None if args.test is None else patterns.pattern_of(args.test)
    with options.engine_of(args) as engine:
        if is_changing := args.files or any(getattr(args, f"to_{name}") for name in _ACTIONS):
            actions = _imported(args) | _given(args, engine)
            if any(actions.values()):
                options.demand_user(engine, args.user)
            _change(engine, actions)
            if not actions:
                return os.EX_DATAERR
        if tested:
            _test(engine, tested, args.json)
        elif not is_changing:
            _list(engine, args.json)
    return 0


def _imported(args: argparse.Namespace) -> dict[str, str | None]:
    actions: dict[str, str | None] = {}
    for path in args.files:
        found, problems = sender_lists.read(path, reading.whole(path), args.action)
        actions.update(found)
        for problem in problems:
            complain(f"skipped in {path}: {problem}")
    return actions


def _given(args: argparse.Namespace, engine: Engine) -> dict[str, str | None]:
    actions: dict[str, str | None] = {}
    mended = []
    for name in _ACTIONS:
        action = None if name == "remove" else name
        for text in getattr(args, f"to_{name}"):
            pattern = engine.rules(engine.owner).pattern(text, action)
            if actions.setdefault(pattern, action) != action:
                raise UsageError("a sender is named under two flags; choose one")
            if text.casefold() not in (pattern, patterns.shown(pattern)):
                mended.append(f"Taking {text} as {patterns.shown(pattern)}.")
    for line in mended:
        print(safe(line))
    return actions


def _change(engine: Engine, actions: Mapping[str, str | None]) -> None:
    rules = engine.rules(engine.owner)
    changed = rules.set_senders(actions.items()) if actions else 0
    rest = f"; {same:,} needed no change" if (same := len(actions) - changed) else ""
    print(f"Changed {counted(changed, 'rule')} for {safe(engine.owner.shown)}{rest}.")
    for caveat in rules.caveats.of(actions) + rules.caveats.unknown(actions):
        print(safe(caveat))


def _list(engine: Engine, as_json: bool) -> None:
    rules = engine.rules(engine.owner).senders()
    if as_json:
        print(json.dumps({"rules": rules}))
        return
    for pattern, action in rules.items():
        print(f"{action}  {safe(patterns.shown(pattern))}")
    if not rules:
        print(f"There are no rules for {safe(engine.owner.shown)}. --allow and --block add some.")
    for caveat in engine.rules(engine.owner).caveats.of_stored(rules):
        complain(caveat)


def _test(engine: Engine, sender: str, as_json: bool) -> None:
    rules = engine.rules(engine.owner)
    rule = rules.deciding(sender)
    caveats = rules.caveats.for_sender(sender, rule.pattern, rule.action) if rule else []
    if as_json:
        found = rule and {"pattern": rule.pattern, "action": rule.action, "user": rule.owner.user}
        print(json.dumps({"rule": found, "caveats": caveats}))
    elif rule:
        print(f"{rule.action}  {safe(rule.shown)}  (a rule of {safe(rule.owner.shown)})")
        for caveat in caveats:
            print(safe(caveat))
    else:
        print(f"No rule covers {safe(patterns.shown(sender))} for {safe(engine.owner.shown)}.")
