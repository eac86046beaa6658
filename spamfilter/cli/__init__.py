"""The `spamfilter` command. Each subcommand is a module with `add_arguments` and `run`."""

import os
import sys


def main() -> int:
    arguments, raw = sys.argv[1:], None
    if arguments[:1] == ["check"]:
        from spamfilter.cli import quick_check

        status, raw = quick_check.attempt(arguments[1:])
        if status is not None:
            return status
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no array is worth its threads' slow start
    from spamfilter.cli import dispatch

    return dispatch.run(arguments, raw)
