"""Where the proxy's mail goes: a maildir, here, or another server, in relay.py.

A delivery is `start`, `add_recipient` for each, then `send` or `reset`. None of them raises:
trouble is a 4xx reply.
"""

import asyncio
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Protocol

from spamfilter import logs
from spamfilter.history.counters import Counters
from spamfilter.mailboxes import delivering
from spamfilter.smtp import data as smtp_data

Pieces = Sequence[bytes | memoryview]


class Reply(NamedTuple):
    code: int
    text: bytes  # lines, with LF between

    @property
    def is_ok(self) -> bool:
        return self.code // 100 == 2

    def wire(self) -> bytes:
        *first, last = self.text.split(b"\n")
        return b"".join(b"%d-%s\r\n" % (self.code, x) for x in first) + b"%d %s" % (self.code, last)


class Party(NamedTuple):
    """The argument of MAIL or RCPT, as the client wrote it."""

    address: str  # without its angle brackets
    parameters: list[str]


class Delivery(Protocol):
    async def offers_dsn(self) -> bool: ...

    async def start(self, sender: Party, client: dict[str, str]) -> Reply:
        """`client` holds XFORWARD attributes, in xtext."""

    async def add_recipient(self, recipient: Party) -> Reply: ...

    async def send(self, pieces: Pieces, *, is_spam: bool) -> list[Reply]:
        """A reply for each recipient that was accepted."""

    async def reset(self) -> None: ...

    def close(self) -> None: ...


class MaildirDelivery:
    """Every recipient shares the one maildir, so one copy is stored."""

    def __init__(self, maildir: str, counters: Counters) -> None:
        self._maildir = maildir
        self._counters = counters
        self._return_path = b""
        self._recipients = 0

    async def offers_dsn(self) -> bool:
        return False

    async def start(self, sender: Party, client: dict[str, str]) -> Reply:
        # RFC 5321 4.4: final delivery records the sender.
        self._return_path = f"Return-Path: <{sender.address}>\n".encode(errors="surrogateescape")
        self._recipients = 0
        return Reply(250, b"2.1.0 OK")

    async def add_recipient(self, recipient: Party) -> Reply:
        self._recipients += 1
        return Reply(250, b"2.1.5 OK")

    async def send(self, pieces: Pieces, *, is_spam: bool) -> list[Reply]:
        content = chain([self._return_path], smtp_data.with_lf(pieces))
        try:
            await asyncio.to_thread(delivering.deliver, self._maildir, content, is_spam=is_spam)
        except OSError as error:
            self._counters.count("relay_failures")
            logs.error("cannot deliver", maildir=self._maildir, reason=error.strerror)
            return [Reply(451, b"4.3.0 Cannot store the message; try later")] * self._recipients
        return [Reply(250, b"2.0.0 Stored")] * self._recipients

    async def reset(self) -> None:
        self._recipients = 0

    def close(self) -> None:
        self._recipients = 0
