"""How a process of the daemon shows its supervisor that it is getting on. Elsewhere it is nothing.

Only the main thread counts, since another could hide that it is stuck.
"""

import threading
from collections.abc import Callable

_listeners: list[Callable[[float], None]] = []


def report_to(listener: Callable[[float], None]) -> None:
    _listeners[:] = [listener]


def beat(pause: float = 0) -> None:
    """`pause` is the seconds of a wait that is about to begin."""
    if _listeners and threading.current_thread() is threading.main_thread():
        _listeners[0](pause)
