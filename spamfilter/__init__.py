"""A mail filter that learns from how you sort your mail.

The names in `__all__` are the whole public API; docs/python.md describes them. They load on first
use, so that `spamfilter check` can reach a running daemon without importing numpy.
"""

__version__ = "2.0.0"
__all__ = ["Filter", "SpamfilterError", "Verdict"]

TYPE_CHECKING = False  # importing `typing` would cost a third of the time that `check` takes
if TYPE_CHECKING:
    from spamfilter.errors import SpamfilterError
    from spamfilter.filter import Filter, Verdict


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'spamfilter' has no attribute {name!r}")
    from spamfilter import errors, filter

    return getattr(errors if name == "SpamfilterError" else filter, name)
