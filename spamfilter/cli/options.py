"""Flags that stand for settings, and the settings that a command line comes to."""

import argparse
from contextlib import suppress
from dataclasses import replace
from typing import Any

from spamfilter import config
from spamfilter.config import kinds, running
from spamfilter.config.owners import EVERYONE
from spamfilter.config.settings import COMMON, LISTENERS, Settings
from spamfilter.engine import Engine
from spamfilter.errors import SpamfilterError, UsageError
from spamfilter.system.terminal import complain

WATCHER = ("spam", "ham", "inbox", "sent", "settle_days", "learn_guesses")
_SORTED = {"spam": "where spam ends up", "ham": "good mail", "inbox": "an inbox; read mail counts"}


def add_common(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("options of every command")
    completes_paths(group.add_argument("--config", metavar="FILE", help="the config file"))
    add_settings(group, *COMMON)
    if any(not action.option_strings for action in parser._actions):
        # A list would swallow the paths after it. Several names can be separated by commas.
        for name in (name for name in COMMON if config.FIELDS[name].default == ()):
            parser._option_string_actions["--" + name.replace("_", "-")].nargs = 1
    group.add_argument("--user", metavar="NAME", help="use this person's model, not the site's")


def add_settings(group: Any, *names: str, flags: dict[str, str] | None = None) -> None:
    """`flags` gives the flags that are not simply their setting's name."""
    for name in names:
        field = config.FIELDS[name]
        syntax, doc = kinds.syntax_of(field.type), field.metadata["doc"]
        how: dict[str, Any] = {"metavar": syntax.metavar}
        if isinstance(field.default, bool):
            how = {"action": argparse.BooleanOptionalAction if field.default else "store_true"}
        elif isinstance(field.default, tuple):
            how |= {"action": "extend", "nargs": "+"}
        elif field.default:
            doc += f" (default: {field.default})"
        flag = (flags or {}).get(name) or "--" + name.replace("_", "-")
        action = group.add_argument(flag, dest=name, default=None, help=doc, **how)
        if syntax.is_path:
            completes_paths(action)


def add_watcher(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("folders to learn from; a path may hold {user} and {domain}")
    add_settings(group, *WATCHER)
    add_label(group, "a category, and folders that people sort it into")


def add_account(group: Any, *names: str) -> None:
    """Flags for `imap_*` settings, less that prefix."""
    flags = {f"imap_{name}": "--" + name.replace("_", "-") for name in names}
    add_settings(group, *flags, flags=flags | {"imap_user": "--login"})


def add_label(group: Any, doc: str) -> None:
    group.add_argument("--label", action="append", nargs="+", metavar=("NAME", "PATH"), help=doc)


def add_paths(parser: Any, flag: str, doc: str, **how: Any) -> None:
    completes_paths(parser.add_argument(flag, help=doc, **{"metavar": "PATH", **how}))


def add_sorted(parser: argparse.ArgumentParser) -> None:
    """Flags for mail that people have sorted already."""
    for name, doc in _SORTED.items():
        add_paths(parser, f"--{name}", doc, action="extend", nargs="+", dest=f"{name}_paths")


def sorted_paths(args: argparse.Namespace) -> dict[str, list[str]]:
    return {name: paths for name in _SORTED if (paths := getattr(args, f"{name}_paths"))}


def completes_paths(action: Any) -> None:
    action.complete = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}


def labelled(args: argparse.Namespace) -> dict[str, list[str]]:
    labels: dict[str, list[str]] = {}
    for name, *paths in getattr(args, "label", None) or ():
        if not paths:
            raise UsageError(f"--label {name} needs a path: --label NAME PATH...")
        labels.setdefault(name, []).extend(paths)
    return labels


def settings_of(args: argparse.Namespace) -> Settings:
    return config.load({**vars(args), "labels": labelled(args) or None})


def only_for(args: argparse.Namespace, *, accounts: bool) -> Settings:
    """For a daemon that does one job: the accounts, or else the folders."""
    off: dict[str, Any] = dict.fromkeys((*LISTENERS, "relay", "deliver"), "")
    if accounts:
        off |= {"spam": (), "ham": (), "inbox": (), "sent": (), "labels": {}}
    else:
        off |= {"imap_server": "", "imap_user": "", "accounts": ()}
    return replace(settings_of(args), **off, workers=1)


def engine_of(args: argparse.Namespace) -> Engine:
    engine = Engine(running.naming_users_alike(settings_of(args)), args.user)
    engine.admin.catch_up()
    with suppress(SpamfilterError):  # `doctor` reports a history that is in trouble
        engine.history(EVERYONE, patience=0).expire()
    return engine


def demand_user(engine: Engine, name: str | None) -> None:
    """Before something is set for the --user. One who may be new is taken, and said to be."""
    from spamfilter.engine import whose

    whose.demand_user(engine, name, engine.owner)
    if name and not engine.roster.is_known(name, engine.owner, engine.history(EVERYONE).owners()):
        complain(
            f"no mail of {engine.owner} has been seen yet; this is for a user of just that name"
        )
