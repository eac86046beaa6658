"""An ADDRESS is `HOST:PORT` or `unix:PATH`. A next hop may have `lmtp:` before it."""

from collections.abc import Sequence
from ipaddress import ip_address, ip_network
from typing import NamedTuple


class Address(NamedTuple):
    host: str = ""
    port: int = 0
    path: str = ""
    lmtp: bool = False

    @classmethod
    def parse(cls, text: str) -> "Address":
        lmtp = text.startswith("lmtp:") and not text[5:].isdecimal()
        rest = text[5:] if lmtp else text
        if rest.startswith("unix:") and rest[5:]:
            return cls(path=rest[5:], lmtp=lmtp)
        host, _, port = rest.rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65_535:
            raise ValueError("must be HOST:PORT or unix:PATH, such as 127.0.0.1:10025")
        return cls(host.strip("[]"), int(port), lmtp=lmtp)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        place = f"unix:{self.path}" if self.path else f"{host}:{self.port}"
        return f"lmtp:{place}" if self.lmtp else place


def is_in(host: str, networks: Sequence[str]) -> bool:
    """False for a host that is no IP address."""
    try:
        address = ip_address(host.lower().removeprefix("::ffff:"))
    except ValueError:
        return False
    return any(address in ip_network(each, strict=False) for each in networks)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"
