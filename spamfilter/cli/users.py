"""Erasing also reaches every host that shares the ledger, though not their
histories. A link opens the review page for one user's own mail.

examples:
  spamfilter users
  spamfilter users --add kim@example.org
  spamfilter users --erase ada@example.org
  spamfilter users --link ada@example.org
  spamfilter users --user ada@example.org --spam-threshold 0.999
"""

import argparse
import json

from spamfilter.cli import options, thresholds
from spamfilter.config import running
from spamfilter.config.owners import EVERYONE, Owner
from spamfilter.engine import Engine, whose
from spamfilter.engine.wording import counted
from spamfilter.errors import InputError, UsageError
from spamfilter.system.terminal import safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    one = parser.add_mutually_exclusive_group()
    one.add_argument("--add", metavar="NAME", help="make a user who has had no mail yet")
    one.add_argument("--erase", metavar="NAME", help="remove all that is kept of this user")
    one.add_argument("--link", metavar="NAME", help="issue them a link, in place of any other")
    one.add_argument("--revoke", metavar="NAME", help="make their link stop working")
    one.add_argument("--json", action="store_true", help="list the users as JSON")
    own = parser.add_argument_group("thresholds of the --user's own")
    thresholds.add_flags(own, "--spam-threshold", "--ham-threshold", "--reset-thresholds")


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        for name, action in _ACTIONS.items():
            if (user := getattr(args, name)) is not None:
                if not user:
                    raise UsageError(f"--{name} needs a user's name; `spamfilter users` lists them")
                owner = _named(engine, user)
                if name == "link":
                    whose.demand_mail(engine, user, owner)
                return action(engine, owner)
        if args.reset or thresholds.given(args):
            if engine.owner.is_site:
                raise UsageError("say whose, with --user; `spamfilter thresholds` sets the site's")
            return thresholds.set_and_show(engine, args)
        _list(engine, args.json)


def _named(engine: Engine, name: str) -> Owner:
    """A name that `users` lists means that user, even if an alias now leads elsewhere."""
    listed = Owner(name.casefold())
    return listed if listed in engine.overview(EVERYONE).users() else engine.directory.holder(name)


def _add(engine: Engine, owner: Owner) -> None:
    print(f"{'Added' if engine.roster.add(owner) else 'Already added:'} {safe(owner)}.")


def _erase(engine: Engine, owner: Owner) -> None:
    lessons, others = engine.admin.erase(owner)
    if not lessons + others + engine.history(owner).erase():
        raise InputError(f"nothing is kept of {owner}; `spamfilter users` lists the users")
    print(f"Erased {safe(owner)} and their {counted(lessons, 'lesson')}.")
    print("Of their mail, only what arrives or is moved from now on can be learned.")


def _link(engine: Engine, owner: Owner) -> None:
    if not (address := running.public_address(engine.folder, engine.settings)):
        raise UsageError("there is no page to link to; start `spamfilter serve --web ADDRESS`")
    print(f"{address}/?token={engine.rules(owner).issue_link()}")


def _revoke(engine: Engine, owner: Owner) -> None:
    if not engine.rules(owner).revoke_link():
        raise InputError(f"{owner} has no link; `spamfilter users` shows who has")
    print(f"Revoked the link of {safe(owner)}.")


_ACTIONS = {"add": _add, "erase": _erase, "link": _link, "revoke": _revoke}


def _list(engine: Engine, as_json: bool) -> None:
    overview = engine.overview(EVERYONE)
    users = {x: counts for x, counts in sorted(overview.by_owner().items()) if not x.is_site}
    if as_json:
        print(json.dumps({"users": {name: {"spam": 0, "ham": 0} | n for name, n in users.items()}}))
        return
    facts = {name: [f"{n:,} {label}" for label, n in users[name].items()] for name in users}
    for name, others in overview.preferences().items():
        if not name.is_site:
            facts.setdefault(name, []).extend(others)
    for name, some in sorted(facts.items()):
        print(safe(f"{name}  {', '.join(some)}"))
    if not facts:
        print("No user has lessons of their own. `spamfilter train --user NAME` gives them some.")
