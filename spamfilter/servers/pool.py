"""Connections to the next hop, kept for a moment after their client leaves.

The next client is then spared a connection, a greeting, and perhaps TLS and a login.
"""

import asyncio

from spamfilter.servers.metrics import Counters
from spamfilter.servers.relay import Relay, Route

_KEPT = 2  # seconds, as in Postfix's connection cache: each holds a process at the next hop


class Pool:
    def __init__(self, route: Route) -> None:
        self.route = route
        self._idle: dict[Relay, asyncio.TimerHandle] = {}

    def take(self, counters: Counters) -> Relay:
        """The one used last, so that a surplus expires."""
        if not self._idle:
            return Relay(self.route, counters)
        relay, expiry = self._idle.popitem()
        expiry.cancel()
        return relay

    def give_back(self, relay: Relay) -> None:
        if relay.is_reusable:
            self._idle[relay] = asyncio.get_running_loop().call_later(_KEPT, self._drop, relay)
        else:
            relay.close()

    def close(self) -> None:
        for relay in list(self._idle):
            self._drop(relay)

    def _drop(self, relay: Relay) -> None:
        self._idle.pop(relay).cancel()
        relay.close()
