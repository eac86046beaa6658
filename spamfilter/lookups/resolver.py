"""Asking the one resolver that the settings name. Whatever goes wrong is `NoAnswerError`.

dnspython writes and reads the messages. Its own resolver opens a socket for each question, and a
few hundred messages with many links would use up a worker's files. So each message gets one socket,
which also gives it a fresh port, and one deadline for all its questions.
"""

import asyncio
import os
import re
import socket
import struct
import time
from contextlib import closing, suppress
from functools import cache, lru_cache
from typing import Any, Self

import dns.exception
import dns.message
import dns.name
import dns.rcode
import dns.resolver
from dns.rdatatype import CNAME, NS

from spamfilter.config.addresses import Address

SECONDS = 1.5  # for all of a message's look-ups
_AGAIN = 0.5  # seconds, after which a question is sent again, to the next server if there is one
_LONGEST_KEPT = 600  # seconds. That a name has no record is not kept: the resolver does that.
_MOST_KEPT, _LARGEST_KEPT = 5_000, 2_048  # answers, and bytes of each
_MOST_RECORDS, _MOST_OF_A_KEY, _LARGEST = 150, 40, 16_384  # in one reply; and its bytes
_REST = 10  # seconds in which a resolver that was silent is not asked, so that no mail waits
_DATAGRAM = 1_232  # bytes that cross any network whole
_HEADER = 12  # bytes (RFC 1035 4.1.1)
_NO_SUCH_NAME = re.compile(rb"..[\x80\x81\x84\x85][\x03\x23\x83\xa3]\0\x01\0\0", re.S)
Question = tuple[str, str]  # a name and a type
ALWAYS_KNOWN = "localhost", "A"  # RFC 6761 6.3
Records = list[Any]  # dnspython's; none if there is no such name, or it has none of that type
_Reply = asyncio.Future[bytes | None]  # None if it is time to ask again, and empty for a refusal


class NoAnswerError(Exception):
    """A timeout, a server's failure or nonsense. It is evidence of nothing."""


class SilenceError(NoAnswerError):
    """No server replied at all."""


class Resolver:
    """Threads may share one."""

    def __init__(self, setting: str) -> None:
        self._setting = setting
        self.rests_until = 0.0
        self._kept: dict[Question, tuple[float, Records]] = {}

    def servers(self) -> list[Address]:
        if time.monotonic() < self.rests_until:
            return []
        if self._setting == "system":
            return _of_the_system(int(time.time() // 60))  # a laptop changes networks
        return [Address.parse(self._setting)]

    def known(self, question: Question) -> Records | None:
        until, records = self._kept.get(question, (0, []))
        return records if until > time.monotonic() else None

    def keep(self, question: Question, records: Records, seconds: float) -> None:
        if len(self._kept) >= _MOST_KEPT:
            self._kept = dict([*self._kept.items()][_MOST_KEPT // 2 :])
        self._kept[question] = time.monotonic() + min(seconds, _LONGEST_KEPT), records


class Inquiry:
    """One message's questions. None is asked twice, and none after the deadline."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._loop = asyncio.get_running_loop()
        self._deadline = self._loop.time() + SECONDS
        self._has_heard = False
        self._asked: dict[Question, asyncio.Task[Records]] = {}
        self._sockets: dict[Address, socket.socket] = {}
        self._awaited: dict[tuple[Address, bytes], _Reply] = {}  # by server and message ID

    @property
    def seconds_left(self) -> float:
        return self._deadline - self._loop.time()

    def known(self, name: str, kind: str) -> Records | None:
        return self._resolver.known((name.lower().removesuffix("."), kind))

    async def ask(self, name: str, kind: str) -> Records:
        question = name.lower().removesuffix("."), kind
        records = self._resolver.known(question)
        return await self._task(question) if records is None else records

    async def texts(self, name: str) -> list[bytes]:
        return [b"".join(record.strings) for record in await self.ask(name, "TXT")]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if ALWAYS_KNOWN in self._asked and self.seconds_left <= 0.01 and not self._has_heard:
            self._resolver.rests_until = time.monotonic() + _REST
        for task in self._asked.values():
            if not (task.cancel() or task.cancelled()):
                task.exception()  # or asyncio would log one that nobody waited for
        for link in self._sockets.values():
            self._loop.remove_reader(link)
            link.close()

    def _task(self, question: Question) -> asyncio.Task[Records]:
        if question not in self._asked:
            self._asked[question] = self._loop.create_task(self._answer(question))
        return self._asked[question]

    async def _answer(self, question: Question) -> Records:
        try:
            name = dns.name.Name([*question[0].encode(errors="replace").split(b"."), b""])
        except dns.exception.DNSException:  # no such name can exist
            return []
        while (number := os.urandom(2)) in (each for _, each in self._awaited):
            pass
        header, kind = _blank(question[1])
        asked = name.to_digestable() + kind[:4]
        wire, servers = number + header + asked + kind[4:], self._resolver.servers()[:]
        failure: NoAnswerError = SilenceError()
        while servers and self.seconds_left > 0:
            server = servers.pop(0)
            if (reply := await self._exchange(server, wire)) is None:
                servers.append(server)
                if not self._has_heard:  # is it the resolver that is silent, or a sender's domain?
                    self._task(ALWAYS_KNOWN)
            elif reply.startswith(asked, _HEADER) and _NO_SUCH_NAME.match(reply):
                return []  # most answers are this, and reading one whole would double its cost
            elif reply:
                try:
                    return await self._read(question, server, dns.message.from_wire(wire), reply)
                except (NoAnswerError, dns.exception.DNSException, OSError, EOFError, ValueError):
                    failure = NoAnswerError()
        raise failure

    async def _read(
        self, question: Question, server: Address, query: dns.message.Message, reply: bytes
    ) -> Records:
        try:
            response = self._parsed(question, reply)
        except dns.message.Truncated:
            async with asyncio.timeout(self.seconds_left):
                reply = await _by_tcp(server, query.to_wire(prepend_length=True))
            response = self._parsed(question, reply)
        is_final = response.rcode() in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN)
        if not (
            isinstance(response, dns.message.QueryMessage)
            and is_final
            and query.is_response(response)
        ):
            raise NoAnswerError
        chain = response.resolve_chaining()
        if chain.answer is not None:
            if len(reply) <= _LARGEST_KEPT:
                self._resolver.keep(question, [*chain.answer], chain.minimum_ttl)
            return [*chain.answer]
        is_referral = {each.rdtype for each in response.authority} == {NS}
        if is_referral or (response.answer and CNAME not in (x.rdtype for x in response.answer)):
            raise NoAnswerError
        return []

    def _parsed(self, question: Question, reply: bytes) -> dns.message.Message:
        """A sender chooses what their domain answers, and thousands of records are slow to read."""
        records = sum(struct.unpack_from(">4H", reply.ljust(_HEADER), 4))
        most = _MOST_OF_A_KEY if "._domainkey." in question[0] else _MOST_RECORDS
        if records > most or len(reply) > _LARGEST or self.seconds_left < 0:
            raise NoAnswerError
        return dns.message.from_wire(reply, raise_on_truncation=True)

    async def _exchange(self, server: Address, wire: bytes) -> bytes | None:
        reply: _Reply = self._loop.create_future()
        self._awaited[server, wire[:2]] = reply
        timer = self._loop.call_later(min(_AGAIN, self.seconds_left), _settle, reply, None)
        try:
            (self._sockets.get(server) or self._open(server)).send(wire)
        except OSError:
            self._refused(server)
        try:
            return await reply
        finally:
            timer.cancel()
            del self._awaited[server, wire[:2]]

    def _open(self, server: Address) -> socket.socket:
        family = socket.AF_INET6 if ":" in server.host else socket.AF_INET
        link = self._sockets[server] = socket.socket(family, socket.SOCK_DGRAM)
        link.setblocking(False)
        link.connect((server.host, server.port))
        self._loop.add_reader(link, self._receive, server)
        return link

    def _receive(self, server: Address) -> None:
        try:
            data = self._sockets[server].recv(65_535)
        except BlockingIOError:
            return
        except OSError:
            return self._refused(server)
        self._has_heard = True
        if reply := self._awaited.get((server, data[:2])):
            _settle(reply, data)

    def _refused(self, server: Address) -> None:
        for (whose, _), reply in self._awaited.items():
            if whose == server:
                _settle(reply, b"")


@cache
def _blank(kind: str) -> tuple[bytes, bytes]:
    """A query's bytes between its ID and its name, and after that name."""
    wire = dns.message.make_query(".", kind, use_edns=0, payload=_DATAGRAM).to_wire()
    return wire[2:_HEADER], wire[_HEADER + 1 :]


async def _by_tcp(server: Address, query: bytes) -> bytes:
    reader, writer = await asyncio.open_connection(server.host, server.port)
    with closing(writer):
        writer.write(query)
        return await reader.readexactly(int.from_bytes(await reader.readexactly(2)))


def _settle(reply: _Reply, result: bytes | None) -> None:
    if not reply.done():
        reply.set_result(result)


@lru_cache(maxsize=1)
def _of_the_system(_minute: int) -> list[Address]:
    with suppress(dns.exception.DNSException, OSError, ValueError):
        return [Address(str(host), 53) for host in dns.resolver.Resolver().nameservers]
    return []
