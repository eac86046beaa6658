"""This happens by itself after bulk training and now and then. Hosts that share a
ledger give the very same scores once each has rebuilt.

example:
  spamfilter rebuild
"""

import argparse

from spamfilter.cli import options
from spamfilter.engine.wording import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command takes only the flags that every command has."""


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        engine.teaching(engine.owner).rebuild()
        learned = engine.progress(engine.owner).status()["messages"]
    print(f"Rebuilt the model from {counted(sum(learned.values()), 'lesson')}.")
