"""Opening the daemon's listening sockets, or taking them over from systemd."""

import errno
import os
import socket
import stat
from contextlib import suppress

from spamfilter.config.addresses import Address, is_loopback
from spamfilter.config.settings import LISTENERS, Settings
from spamfilter.errors import ConfigError, TemporaryError

RUNTIME = "/run/spamfilter"
_FIRST_INHERITED = 3


def configured(settings: Settings) -> dict[str, Address]:
    return {kind: Address.parse(text) for kind in LISTENERS if (text := getattr(settings, kind))}


def open_listener(kind: str, address: Address, mode: int) -> socket.socket:
    try:
        if address.path:
            return _open_unix(address.path, mode)
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        family, _, protocol, _, place = min(found, key=lambda each: each[0] != socket.AF_INET)
        is_dual = place[0] == "::" and socket.has_dualstack_ipv6()
        listener = socket.create_server(place, family=family, backlog=1_024, dualstack_ipv6=is_dual)
        # asyncio turns Nagle's delay off only on sockets that name their protocol.
        return socket.socket(family, socket.SOCK_STREAM, protocol, listener.detach())
    except OSError as error:
        problem = f"cannot listen on {address} (--{kind})"
        if error.errno == errno.EADDRINUSE:
            remedy = "stop the program that has it, or choose another"
            raise TemporaryError(f"{problem}: the address is already in use; {remedy}") from None
        cause = str(error.strerror or error).partition(" (while")[0]
        if error.errno in (errno.EADDRNOTAVAIL, socket.EAI_AGAIN):  # as early in a boot
            raise TemporaryError(f"{problem}: {cause}; bring it up, or choose another") from None
        raise ConfigError(f"{problem}: {cause}; choose another address") from None


def _open_unix(path: str, mode: int) -> socket.socket:
    with suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as probe:
        if stat.S_ISSOCK(os.lstat(path).st_mode) and probe.connect_ex(path) == errno.ECONNREFUSED:
            os.unlink(path)  # left by a daemon that was killed
    if os.path.dirname(path) == RUNTIME and not os.path.isdir(RUNTIME):  # as systemd would
        os.mkdir(RUNTIME)
        os.chmod(RUNTIME, 0o755)
    listener = socket.socket(socket.AF_UNIX)
    mask = os.umask(0o777 & ~mode)
    try:
        listener.bind(path)
        listener.listen(1_024)
    except OSError:
        listener.close()
        raise
    finally:
        os.umask(mask)
    return listener


def turn_away(listener: socket.socket, refusal: bytes) -> None:
    """Refuse the waiting clients, which would otherwise wait until they time out."""
    listener.setblocking(False)
    with suppress(OSError):
        for _ in range(1_024):
            with listener.accept()[0] as client, suppress(OSError):
                client.send(refusal)
                client.recv(1 << 16, socket.MSG_DONTWAIT)  # closing with input unread would reset


def address_of(listener: socket.socket) -> Address:
    place = listener.getsockname()
    return Address(*place[:2]) if isinstance(place, tuple) else Address(path=os.fsdecode(place))


def require_loopback(kind: str, address: Address) -> None:
    if not address.path and not is_loopback(address.host):
        remedy = "name the clients that may use it with --allow, or listen on 127.0.0.1"
        raise ConfigError(f"--{kind} {address} is open to the network; {remedy}")


def inherited(wanted: dict[str, Address]) -> dict[str, socket.socket]:
    """sd_listen_fds(3). A socket's kind is its FileDescriptorName, or the one with its address."""
    if os.environ.pop("LISTEN_PID", "") != str(os.getpid()):
        return {}
    names = os.environ.pop("LISTEN_FDNAMES", "").split(":")
    listeners: dict[str, socket.socket] = {}
    for index in range(int(os.environ.pop("LISTEN_FDS", "0"))):
        listener = socket.socket(fileno=_FIRST_INHERITED + index)
        named = [name for name in names[index : index + 1] if name in LISTENERS]
        same = [kind for kind, address in wanted.items() if address == address_of(listener)]
        kind = [*named, *same, "listen"][0]
        if kind in listeners:
            remedy = f"give each its own FileDescriptorName, from {', '.join(LISTENERS)}"
            raise ConfigError(f"systemd passed two sockets for {kind}; {remedy}")
        listeners[kind] = listener
    return listeners


def notify_systemd(state: str) -> None:
    """sd_notify(3)."""
    if place := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(state.encode(), "\0" + place[1:] if place[0] == "@" else place)
