"""The `spamfilter` command. Each subcommand is a module with `add_arguments` and `run`."""

import os
import sys


def main() -> int:
    arguments, raw = sys.argv[1:], None
    if arguments[:1] == ["check"]:
        from spamfilter.cli import quick_check

        status, raw = quick_check.attempt(arguments[1:])
        if status is not None:
            os._exit(status)  # nothing is buffered, and Python's own exit would add a tenth
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no array is worth its threads' slow start
    try:
        import gc

        gc.disable()  # modules live until the end, so looking among them for garbage is wasted
        from spamfilter.cli import dispatch

        gc.freeze()
        gc.enable()
        status = dispatch.run(arguments, raw)
        if arguments[:1] == ["check"] and status in (0, 1, 2):
            os._exit(status)  # as above; `run` has flushed the output
        return status
    except Exception as error:  # Python would exit with 1, which means ham
        from spamfilter.errors import SHORTAGE, is_shortage

        if is_shortage(error):
            cause = getattr(error, "strerror", None) or "no more memory or threads are to be had"
            print(f"spamfilter: {cause}; {SHORTAGE}", file=sys.stderr)
            return os.EX_TEMPFAIL
        sys.excepthook(type(error), error, error.__traceback__)
        return os.EX_SOFTWARE
