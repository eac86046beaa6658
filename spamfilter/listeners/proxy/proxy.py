"""The state that the proxy's sessions share. Creating it reads the files that the settings name.

A connection to the next hop is kept for a moment after its client leaves. The next client is then
spared a connection, a greeting, and perhaps TLS and a login.
"""

import asyncio
import os
import socket

from spamfilter.config.addresses import Address, is_loopback
from spamfilter.config.credentials import client_tls, read_secret, server_tls
from spamfilter.config.settings import Settings
from spamfilter.errors import ConfigError
from spamfilter.listeners.proxy.maildirs import MaildirDelivery
from spamfilter.listeners.proxy.relay import Relay, Route
from spamfilter.listeners.service import Service

# Call `start`, then `add_recipient` for each recipient, and then hand over the message or `reset`.
# None of these raises: trouble becomes a 4xx reply.
Delivery = Relay | MaildirDelivery
MARK = os.urandom(4).hex()  # made before the workers fork, so they share it
_KEPT = 2  # seconds, as in Postfix's connection cache: each holds a process at the next hop


class Proxy:
    def __init__(self, settings: Settings) -> None:
        self.hostname = settings.hostname or socket.gethostname()
        self.tls = server_tls(settings.tls_cert, settings.tls_key) if settings.tls_cert else None
        self.route = _route(settings, self.hostname) if settings.relay else None
        self._idle: dict[Relay, asyncio.TimerHandle] = {}

    def take_delivery(self, service: Service) -> Delivery:
        if self.route is None:
            return MaildirDelivery(service)
        if not self._idle:
            return Relay(self.route, service.counters)
        relay, expiry = self._idle.popitem()  # the one used last, so that a surplus expires
        expiry.cancel()
        return relay

    def give_back(self, delivery: Delivery) -> None:
        if isinstance(delivery, Relay) and delivery.is_reusable:
            later = asyncio.get_running_loop().call_later
            self._idle[delivery] = later(_KEPT, self._drop, delivery)
        else:
            delivery.close()

    def close(self) -> None:
        for relay in list(self._idle):
            self._drop(relay)

    def _drop(self, relay: Relay) -> None:
        self._idle.pop(relay).cancel()
        relay.close()


def _route(settings: Settings, hostname: str) -> Route:
    address, login = Address.parse(settings.relay), None
    uses_tls = settings.relay_tls != "none"
    if settings.relay_user:
        if not settings.relay_password_file:
            raise ConfigError("relay_user needs a password; set relay_password_file")
        if not (uses_tls or address.path or is_loopback(address.host)):
            raise ConfigError("the relay's password would cross the network; set relay_tls")
        login = settings.relay_user, read_secret(settings.relay_password_file)
    context = client_tls(settings.relay_ca) if uses_tls else None
    starttls = settings.relay_tls == "starttls"
    return Route(address, hostname, MARK, settings.relay_timeout, context, starttls, login)
