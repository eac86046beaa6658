"""The `spamfilter` command. Each subcommand is a module with `add_arguments` and `run`."""

import sys


def main() -> int:
    arguments, raw = sys.argv[1:], None
    if arguments[:1] == ["check"]:
        from spamfilter.cli import handoff

        status, raw = handoff.attempt(arguments[1:])
        if status is not None:
            return status
    from spamfilter.cli import dispatch

    return dispatch.run(arguments, raw)
