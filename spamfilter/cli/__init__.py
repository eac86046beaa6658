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
    try:
        from spamfilter.cli import dispatch

        return dispatch.run(arguments, raw)
    except Exception as error:  # Python would exit with 1, which means ham
        from spamfilter.errors import SHORTAGE, is_shortage

        if is_shortage(error):
            cause = getattr(error, "strerror", None) or "no more memory or threads are to be had"
            print(f"spamfilter: {cause}; {SHORTAGE}", file=sys.stderr)
            return os.EX_TEMPFAIL
        sys.excepthook(type(error), error, error.__traceback__)
        return os.EX_SOFTWARE
