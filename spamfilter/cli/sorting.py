"""What `sort`, `imap` and `init` share: a judge for a command that files mail and exits."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from spamfilter.cli import options
from spamfilter.history.counters import Counters
from spamfilter.history.recorder import Recorder
from spamfilter.processes import logs
from spamfilter.scanning.scanner import Scanner

_LAST_ROWS = 120  # seconds to wait for the history's writer, which lags on a busy machine


@contextmanager
def scanner_of(args: argparse.Namespace, *, dry_run: bool) -> Iterator[Scanner]:
    with options.engine_of(args) as engine:
        logs.set_up(engine.settings.log_format)
        rows, seconds = Recorder(engine.settings), _LAST_ROWS
        try:
            yield Scanner(engine, Counters(), None if dry_run else rows)
        except KeyboardInterrupt:
            seconds = 2
            raise
        finally:
            rows.close(seconds)
