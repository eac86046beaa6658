"""What `sort`, `imap` and `init` share: a judge for a command that files mail and exits."""

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager

from spamfilter import logs
from spamfilter.cli import options
from spamfilter.history.counters import Counters
from spamfilter.history.recorder import Recorder
from spamfilter.judge import Judge


@contextmanager
def judge_of(args: argparse.Namespace, *, dry_run: bool) -> Iterator[Judge]:
    with options.engine_of(args) as engine, closing(Recorder(engine.settings)) as rows:
        logs.set_up(engine.settings.log_format)
        yield Judge(engine, Counters(), None if dry_run else rows)
