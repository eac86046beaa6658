"""The site's are in the config file, whose comments are kept. A user's own, with
--user, are in the store. Either change counts at once, with no reload.
`spamfilter status` says what other values would have caught and lost.

examples:
  spamfilter thresholds
  spamfilter thresholds --spam 99.9%
  spamfilter thresholds --user ada@example.org --spam 0.999 --ham 0.5
  spamfilter thresholds --user ada@example.org --reset
"""

import argparse

from spamfilter import config
from spamfilter.cli import options
from spamfilter.config import kinds
from spamfilter.config.settings import THRESHOLDS, Settings
from spamfilter.engine import Engine, thresholds
from spamfilter.system.terminal import safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, "--spam", "--ham", "--reset")


def add_flags(group: "argparse._ActionsContainer", spam: str, ham: str, reset: str) -> None:
    for flag, name in zip((spam, ham), THRESHOLDS, strict=True):
        doc = config.FIELDS[name].metadata["doc"]
        group.add_argument(flag, dest=f"new_{name}", type=_probability, metavar="P", help=doc)
    doc = "go back to the site's or, for the site, to the defaults"
    group.add_argument(reset, dest="reset", action="store_true", help=doc)


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        set_and_show(engine, args)


def given(args: argparse.Namespace) -> dict[str, float]:
    return {name: value for name in THRESHOLDS if (value := getattr(args, f"new_{name}"))}


def set_and_show(engine: Engine, args: argparse.Namespace) -> None:
    owner, values = engine.owner, given(args)
    if values and not owner.is_site:
        options.demand_user(engine, args.user)
    if values or args.reset:
        usual = {name: getattr(Settings, name) for name in THRESHOLDS if owner.is_site}
        thresholds.change(
            engine, owner, (usual if args.reset else thresholds.of(engine, owner)) | values
        )
    spam, ham = engine.thresholds(owner)
    print(f"For {safe(owner.shown)}, mail is spam from {spam}, and ham up to {min(ham, spam)}.")
    if owner.is_site and (values or args.reset):
        print(f"That is in {safe(config.file_for(engine.settings))}, and needs no reload.")


def _probability(text: str) -> float:
    try:
        return kinds.probability(text)
    except ValueError as problem:
        raise argparse.ArgumentTypeError(problem) from None
