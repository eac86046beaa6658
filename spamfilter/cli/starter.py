"""The file holds weights for hashes of words that at least three senders used,
and no text. Others use it with `starter = "FILE"`.

examples:
  spamfilter starter our-site.starter
  spamfilter starter --user ada@example.org ada.starter
"""

import argparse

from spamfilter.cli import options
from spamfilter.engine.wording import counted
from spamfilter.system.terminal import safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser, "file", "the file to write, which must not exist", metavar="FILE")


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        count = engine.teaching(engine.owner).write_starter(args.file)
    print(f"Wrote {safe(args.file)}, from {counted(count, 'lesson')}.")
