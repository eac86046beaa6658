"""Errors that a user can mend. Each message is one line that names the cause and the remedy."""

import os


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
