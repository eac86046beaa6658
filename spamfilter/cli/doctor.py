"""Run it as root, or as the user that runs the daemon. It exits with 78 if anything
is wrong. It sends no mail without --to, and deletes what it sends.

examples:
  spamfilter doctor
  spamfilter doctor --to ada@example.org
"""

import argparse
import os
from functools import partial

from spamfilter.cli import options
from spamfilter.config.settings import LISTENERS
from spamfilter.setup import checks
from spamfilter.system.terminal import coloured, safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    doc = "send GTUBE and a good message to this user, and follow them through the server"
    parser.add_argument("--to", metavar="ADDRESS", help=doc)
    names = (*LISTENERS, "relay", "deliver", "spam", "ham", "inbox", "sent", "postfix", "dovecot")
    options.add_settings(parser.add_argument_group("if these are not in the config file"), *names)


def run(args: argparse.Namespace) -> int:
    levels = []
    for level, text in checks.findings(partial(options.engine_of, args), args.to):
        levels.append(level)
        print(f"{coloured(level, 5)}  {safe(text)}", flush=True)
    return os.EX_CONFIG if "wrong" in levels else 0
