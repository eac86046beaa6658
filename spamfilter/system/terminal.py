"""Writing for a person at a terminal. What a sender wrote can never act as an escape sequence."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")
_COLOURS = {"spam": "31", "ham": "32", "unsure": "33", "ok": "32", "note": "33", "wrong": "31"}


def safe(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def coloured(word: str, width: int = 0) -> str:
    is_wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if is_wanted and word in _COLOURS and os.environ.get("TERM") != "dumb":
        return f"\x1b[{_COLOURS[word]}m{word:{width or 1}}\x1b[0m"
    return f"{word:{width or 1}}"


def complain(text: str) -> None:
    if sys.stderr:
        with suppress(OSError):
            print(f"spamfilter: {safe(text)}", file=sys.stderr)


def with_progress(items: Iterable[T], total: int | None, doing: str) -> Iterable[T]:
    """A bar appears on a terminal once the work has taken half a second."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # no thread, since we fork
    bar: Iterable[T] = tqdm(items, doing, total, leave=False, unit=" messages", delay=0.5)
    return bar
