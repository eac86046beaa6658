"""Errors that a user can fix. Each message is one line that names the cause and the remedy."""

import errno
import os

SHORTAGE = "raise the limits on processes, open files and memory, or try again later"
_OF_A_SHORTAGE = (
    "start new thread",
    "allocate lock",
    "failed to map segment",
    "Too many open files",
    "without exception set",  # Python 3.11, with no memory for another call
)


class SpamfilterError(Exception):
    """The base of every error that spamfilter raises on purpose."""

    exit_code = os.EX_SOFTWARE


class UsageError(SpamfilterError):
    """A wrong argument."""

    exit_code = os.EX_USAGE


class InputError(SpamfilterError):
    """A path that is missing or cannot be read."""

    exit_code = os.EX_NOINPUT


class NotMailError(SpamfilterError):
    """Bytes that are not a mail message."""

    exit_code = os.EX_DATAERR


class ConfigError(SpamfilterError):
    """A wrong setting."""

    exit_code = os.EX_CONFIG


class TemporaryError(SpamfilterError):
    """Something that may work later: a full disk, a busy port, a server that is down."""

    exit_code = os.EX_TEMPFAIL


class StoreError(TemporaryError):
    """A ledger that is damaged or from a newer release. It is left as it is."""


class DamageError(StoreError):
    """A ledger that is damaged."""


def is_shortage(error: BaseException) -> bool:
    """Whether the system had no more of something to give. Python has no one class for that."""
    if isinstance(error, OSError):
        return error.errno in (errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM)
    kinds = RuntimeError | ImportError | SystemError
    is_said = isinstance(error, kinds) and any(x in str(error) for x in _OF_A_SHORTAGE)
    cause = error.__cause__ if isinstance(error, ImportError) else None  # as numpy wraps it
    return is_said or isinstance(error, MemoryError) or bool(cause and is_shortage(cause))


def is_bug(error: BaseException) -> bool:
    return not (isinstance(error, SpamfilterError) or is_shortage(error))
