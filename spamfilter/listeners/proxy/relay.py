"""Passing mail on to an SMTP or LMTP server.

The client is our own because aiosmtplib has no LMTP, rewrites addresses and parameters, and copies
a message several times.
"""

import asyncio
import base64
import re
import ssl
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field

from spamfilter.config.addresses import Address
from spamfilter.listeners.proxy import data as smtp_data
from spamfilter.listeners.proxy.next_hop import Party, Pieces, Reply
from spamfilter.system import logs
from spamfilter.system.counters import Counters

_CONNECT_TIMEOUT = 30
_ASKING_TIMEOUT = 5
_LIFETIME = 300  # seconds of reuse, so that a next hop's new address or settings take effect
_REPLY_LINE = re.compile(rb"([2-5]\d\d)(?:([ -])(.*?))?\r?\n", re.S)  # RFC 5321 4.2
_MOST_REPLY_LINES = 100
# Parameters that we offer, and the extension that each belongs to.
_EXTENSIONS = {"SIZE": "SIZE", "BODY": "8BITMIME", "SMTPUTF8": "SMTPUTF8", "AUTH": "AUTH"}
_EXTENSIONS |= dict.fromkeys(("RET", "ENVID", "NOTIFY", "ORCPT"), "DSN")


@dataclass(frozen=True)
class Route:
    address: Address
    hostname: str
    mark: str  # in our own greeting, so that a relay to ourselves is noticed
    timeout: float
    tls: ssl.SSLContext | None = None
    starttls: bool = False
    login: tuple[str, str] | None = None
    last_offers: dict[str, list[str]] = field(default_factory=dict)  # from the latest connection


class RelayError(Exception):
    """The next hop did something that makes the connection unusable."""


_TROUBLE = (OSError, EOFError, ValueError, RelayError, asyncio.LimitOverrunError)
_TRY_AGAIN = Reply(451, b"4.4.1 The next mail server is not available; try again later")


class Relay:
    def __init__(self, route: Route, counters: Counters | None = None) -> None:
        self.trouble = ""  # why the last 451 was given
        self._route = route
        self._counters = counters
        self._link: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._offers: dict[str, list[str]] = {}
        self._recipients = 0
        self._is_in_data = False
        self._is_at_rest = False  # the connection's last exchange was an accepted message
        self._opened = 0.0

    @property
    def is_reusable(self) -> bool:
        """Whether another client can use the connection, with no state left from this one."""
        return self._is_at_rest and time.monotonic() - self._opened < _LIFETIME

    async def connect(self) -> bool:
        return await self._guarded(self._connect()) is not None

    async def offers_dsn(self) -> bool:
        """Whether the next hop last offered DSN. The first client to ask connects to find out."""
        if not self._route.last_offers and not self._link:
            try:
                async with asyncio.timeout(_ASKING_TIMEOUT):
                    await self._connect()
                self._is_at_rest = True
            except _TROUBLE:  # MAIL will hit the same error, and report it
                self.close()
        return "DSN" in self._route.last_offers

    async def start(self, sender: Party, client: dict[str, str]) -> Reply:
        """`client` holds XFORWARD attributes, in xtext."""
        self._recipients = 0
        if self._link:  # kept from the last message; it may since have reached a server's limit
            try:
                reply = await self._start(sender, client)
                if reply.is_ok:
                    return reply
            except _TROUBLE:
                pass
            self.close()
        if not await self.connect():
            return _TRY_AGAIN
        return await self._guarded(self._start(sender, client)) or _TRY_AGAIN

    async def add_recipient(self, recipient: Party) -> Reply:
        reply = await self._guarded(self._envelope("RCPT TO", recipient)) or _TRY_AGAIN
        self._recipients += reply.is_ok
        return reply

    async def send(self, pieces: Pieces) -> list[Reply]:
        """A reply for each recipient that was accepted."""
        replies: list[Reply] = []
        await self._guarded(self._send(pieces, replies))
        return replies + [_TRY_AGAIN] * (self._recipients - len(replies))

    async def reset(self) -> None:
        try:
            if not (await self._ask("RSET")).is_ok:
                self.close()
        except _TROUBLE:
            self.close()

    def close(self) -> None:
        if self._link and self._is_in_data:
            self._link[1].transport.abort()  # with no final dot, the next hop drops what it has
        elif self._link:
            if not self._link[1].is_closing():
                self._link[1].write(b"QUIT\r\n")
            self._link[1].close()
        self._link, self._is_in_data, self._is_at_rest = None, False, False

    async def _guarded(self, step: Awaitable[Reply]) -> Reply | None:
        try:
            return await step
        except _TROUBLE as error:
            self.close()
            self.trouble = "it took too long" if isinstance(error, TimeoutError) else str(error)
            if self._counters:
                self._counters.count("relay_failures")
                logs.warning("the next hop failed", relay=self._route.address, reason=self.trouble)
            return None

    async def _connect(self) -> Reply:
        route, self._opened = self._route, time.monotonic()
        address, name = route.address, route.address.host or "localhost"
        async with asyncio.timeout(min(_CONNECT_TIMEOUT, route.timeout)):
            if address.path:
                self._link = await asyncio.open_unix_connection(address.path)
            else:
                self._link = await asyncio.open_connection(address.host, address.port)
            if route.tls and not route.starttls:
                await self._link[1].start_tls(route.tls, server_hostname=name)
            if route.mark.encode() in _expect(await self._reply(), "its greeting").text:
                raise RelayError("it is this daemon itself; mend the relay setting")
            reply = await self._hello()
            if route.tls and route.starttls:
                _expect(await self._ask("STARTTLS"), "STARTTLS")
                # RFC 3207 4.2: nothing that came before the handshake may count after it.
                self._link[0]._buffer.clear()  # type: ignore[attr-defined]
                await self._link[1].start_tls(route.tls, server_hostname=name)
                reply = await self._hello()
            if route.login:
                await self._log_in(*route.login)
        return reply

    async def _hello(self) -> Reply:
        is_lmtp = self._route.address.lmtp
        reply = await self._ask(f"{'LHLO' if is_lmtp else 'EHLO'} {self._route.hostname}")
        if reply.code >= 500 and not is_lmtp:  # RFC 5321 3.2
            reply = await self._ask(f"HELO {self._route.hostname}")
        lines = _expect(reply, "our greeting").text.decode("latin-1").upper().split("\n")[1:]
        self._offers = {words[0]: words[1:] for line in lines if (words := line.split())}
        self._route.last_offers.clear()
        self._route.last_offers.update({"": [], **self._offers})
        return reply

    async def _log_in(self, name: str, password: str) -> None:
        if "PLAIN" in self._offers.get("AUTH", ()):  # RFC 4954 4, RFC 4616 2
            reply = await self._ask("AUTH PLAIN " + _base64(f"\0{name}\0{password}"))
        else:
            reply = await self._ask("AUTH LOGIN")
            for answer in (name, password):
                reply = await self._ask(_base64(answer)) if reply.code == 334 else reply
        _expect(reply, "the login")

    async def _start(self, sender: Party, client: dict[str, str]) -> Reply:
        for name, value in client.items():
            if name in self._offers.get("XFORWARD", ()):
                await self._ask(f"XFORWARD {name}={value}")
        return await self._envelope("MAIL FROM", sender)

    async def _envelope(self, command: str, path: Party) -> Reply:
        """Send MAIL or RCPT. Parameters that were not offered are dropped only if refused.

        RFC 5321 4.1.1.11 says 555 for that; older servers give the other codes.
        """
        line = f"{command}:<{path.address}>"
        reply = await self._ask(" ".join([line, *path.parameters]))
        extensions = {p: _EXTENSIONS.get(p.partition("=")[0].upper()) for p in path.parameters}
        offered = [p for p, name in extensions.items() if name is None or name in self._offers]
        if reply.code in (500, 501, 502, 504, 555) and len(offered) < len(extensions):
            reply = await self._ask(" ".join([line, *offered]))
        if reply.code // 100 == 3:
            raise RelayError(f"it answered {reply.code} to {command}")
        return reply

    async def _send(self, pieces: Pieces, replies: list[Reply]) -> Reply:
        reply = await self._ask("DATA")
        if reply.code >= 400:
            replies += [reply] * self._recipients
            await self.reset()
            return reply
        if reply.code != 354 or self._link is None:
            raise RelayError(f"it answered {reply.code} to DATA")
        self._is_in_data = True
        writer, batch = self._link[1], b""
        for piece in smtp_data.encode(pieces):
            batch += piece
            if len(batch) >= smtp_data.PIECE:
                writer.write(batch)
                batch = b""
                async with asyncio.timeout(self._route.timeout):
                    await writer.drain()
                await asyncio.sleep(0)  # `drain` need not yield
        writer.write(batch)
        while len(replies) < self._recipients:  # RFC 2033 4.2: LMTP answers for each in turn
            reply = await self._reply()
            if reply.code // 100 == 3:
                raise RelayError(f"it answered {reply.code} to the message")
            replies += [reply] * (1 if self._route.address.lmtp else self._recipients)
        self._is_in_data, self._is_at_rest = False, all(each.is_ok for each in replies)
        return reply

    async def _ask(self, command: str) -> Reply:
        if self._link is None:
            raise RelayError("the connection was lost")
        self._is_at_rest = False
        self._link[1].write(command.encode(errors="surrogateescape") + b"\r\n")
        return await self._reply()

    async def _reply(self) -> Reply:
        lines: list[bytes] = []
        async with asyncio.timeout(self._route.timeout):
            while self._link and len(lines) < _MOST_REPLY_LINES:
                line = await self._link[0].readline()
                parts = _REPLY_LINE.fullmatch(line)
                if parts is None:
                    raise RelayError(f"it said {line[:80]!r}" if line else "it hung up")
                lines.append((parts[3] or b"").replace(b"\r", b" "))
                if parts[2] != b"-":
                    return Reply(int(parts[1]), b"\n".join(lines))
        raise RelayError("its reply had no end")


def _expect(reply: Reply, what: str) -> Reply:
    """Check a reply. A refused session is not the message's fault, so it is not passed on."""
    if not reply.is_ok:
        raise RelayError(f"{what} got {reply.code} {reply.text.decode('latin-1')}")
    return reply


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
