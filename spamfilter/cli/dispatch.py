"""From the command line to one command's module, and from errors to one line and an exit code."""

import argparse
import os
import sys
from importlib import import_module
from typing import NoReturn

from spamfilter import __version__
from spamfilter.cli import options
from spamfilter.errors import SpamfilterError, UsageError, is_shortage
from spamfilter.system.terminal import complain

COMMANDS = {
    "init": "set up a maildir, an account at a provider, or a site",
    "check": "score a message, and pass it on with X-Spam headers",
    "train": "teach messages as spam, ham or a category",
    "forget": "take lessons back",
    "lessons": "list lessons, or forget a selection of them",
    "senders": "allow or block senders, or list the rules",
    "thresholds": "show or change where spam begins, and where good mail ends",
    "explain": "show what decided a message's score",
    "status": "show where the store is, what is learned and what is running",
    "serve": "run the daemon: SMTP or LMTP proxy, milter, spamd, review page",
    "watch": "learn from folders as people sort their mail",
    "imap": "filter a mailbox at a mail provider",
    "sort": "move new spam in a synced maildir to Junk",
    "compare": "say where this filter and your old one differ, and which was right",
    "eval": "measure accuracy on labelled mail",
    "log": "show what happened to recent mail, and why",
    "digest": "write a mail that lists what was junked since the last one",
    "users": "list users, or set their thresholds, issue their links or erase them",
    "rebuild": "replay the ledger into a new model now",
    "starter": "make a starter from your lessons, for others to begin with",
    "backup": "copy every lesson to a file",
    "restore": "take the lessons from a backup",
    "doctor": "check the set-up, and say how to mend it",
    "completion": "print a script that completes commands in your shell",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse would exit with 2, which is a verdict."""
        raise UsageError(f"{message}; see `{self.prog} --help`")


def build_parser(only: str | None = None) -> Parser:
    """With `only`, no other command's module is imported."""
    parser = Parser(
        prog="spamfilter",
        description="A mail filter that learns from how you sort your mail.",
        epilog="Start with `spamfilter init`. Each command has its own --help, with examples.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"spamfilter {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        if only not in (None, name):
            continue
        module = import_module(f"spamfilter.cli.{name}")
        command = commands.add_parser(
            name,
            help=summary,
            description=summary[0].upper() + summary[1:] + ".",
            epilog=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        options.add_common(command)
        command.set_defaults(run=module.run)
    return parser


def run(arguments: list[str], stdin: bytes | None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        parser = build_parser(arguments[0] if arguments[:1] and arguments[0] in COMMANDS else None)
        if not arguments:
            parser.print_help(sys.stderr)
            return os.EX_USAGE
        parsed = parser.parse_args(arguments, argparse.Namespace(stdin=stdin))
        status: int = parsed.run(parsed) or 0
        if sys.stdout:
            sys.stdout.flush()
        return status
    except SpamfilterError as error:
        complain(str(error))
        return error.exit_code
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        if is_shortage(error):
            raise
        if not isinstance(error, BrokenPipeError):
            where = f"{error.filename}: " if error.filename else ""
            complain(
                f"{where}{error.strerror or error}; check the path, permissions and free space"
            )
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python complains again as it exits
        return os.EX_TEMPFAIL
