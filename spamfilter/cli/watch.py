"""While it runs, `spamfilter check` is answered by it, several times sooner.

examples:
  spamfilter watch --spam ~/Maildir/.Junk --ham ~/Maildir/.Ham --inbox ~/Maildir
  spamfilter watch --once --spam '/var/vmail/{domain}/{user}/Maildir/.Junk'
"""

import argparse
from contextlib import closing
from dataclasses import replace
from typing import Any

from spamfilter import logs
from spamfilter.cli import options
from spamfilter.cli.terminal import counted
from spamfilter.daemon.supervisor import Daemon
from spamfilter.errors import UsageError
from spamfilter.mailboxes.maildir import Maildirs
from spamfilter.mailboxes.watcher import Watcher
from spamfilter.settings import LISTENERS, Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="catch up, and exit")
    options.add_settings(parser, "log_format")
    options.add_watcher(parser)


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        maildirs = Maildirs(engine)
        if not maildirs:
            raise UsageError("nothing to watch; give --spam DIR, --ham DIR or --inbox DIR")
        if args.once:
            maildirs.verify()
            logs.set_up(engine.settings.log_format)
            with closing(Watcher(engine)) as watcher:
                outcomes = watcher.look(maildirs.current())
            print(f"Learned {counted(outcomes['learned'] + outcomes['relabelled'], 'message')}.")
            return

    def without_listeners() -> Settings:
        off: dict[str, Any] = dict.fromkeys((*LISTENERS, "relay", "deliver"), "")
        return replace(options.settings_of(args), **off, workers=1)

    Daemon(without_listeners, args.user).run()
