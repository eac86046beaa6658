"""While it runs, `spamfilter check` is answered by it, several times sooner.

examples:
  spamfilter watch --spam ~/Maildir/.Junk --ham ~/Maildir/.Ham --inbox ~/Maildir
  spamfilter watch --once --spam '/var/vmail/{domain}/{user}/Maildir/.Junk'
"""

import argparse
import os
from contextlib import closing

from spamfilter.cli import options
from spamfilter.daemon.supervisor import Daemon
from spamfilter.engine import Engine
from spamfilter.engine.wording import counted
from spamfilter.errors import UsageError
from spamfilter.sorting.patterns import Maildirs
from spamfilter.sorting.watcher import Watcher
from spamfilter.system import logs
from spamfilter.system.terminal import complain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="catch up, and exit")
    options.add_settings(parser, "log_format")
    options.add_watcher(parser)


def run(args: argparse.Namespace) -> int:
    with options.engine_of(args) as engine:
        maildirs = Maildirs(engine)
        if not maildirs:
            raise UsageError("nothing to watch; give --spam DIR, --ham DIR or --inbox DIR")
        if args.once:
            return _catch_up(engine, maildirs)
    Daemon(lambda: options.only_for(args, accounts=False), args.user).run()
    return 0


def _catch_up(engine: Engine, maildirs: Maildirs) -> int:
    warnings, closed = maildirs.verify(), maildirs.unreadable()
    for warning in filter(None, [*warnings, *closed, engine.reader.fetch_meaning()]):
        complain(warning)
    logs.set_up(engine.settings.log_format)
    with closing(Watcher(engine)) as watcher:
        outcomes = watcher.catch_up(maildirs.current())
    print(f"Learned {counted(outcomes['learned'] + outcomes['relabelled'], 'message')}.")
    return os.EX_NOINPUT if closed or watcher.unreadable else 0
