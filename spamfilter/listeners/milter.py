"""The milter protocol, version 6, as Sendmail's `mfdef.h` defines it and Postfix speaks it.

A packet is a 32-bit length, a command byte and data. `Conversation` does no I/O. It is our own
because libmilter's bindings need a compiler and bring their own threads and main loop.
"""

import asyncio
import struct
from collections import Counter

from spamfilter.engine import Mail, MessageBytes
from spamfilter.listeners.service import Service
from spamfilter.mail import authentication, limits, reports, stamp
from spamfilter.verdict import Envelope, Verdict

_MOST_PACKET = 2 << 20
# Commands, SMFIC_* in mfdef.h. The protocol has no RFC.
_NEGOTIATE, _MACROS, _CONNECT, _HELO, _MAIL, _RCPT = b"O", b"D", b"C", b"H", b"M", b"R"
_DATA, _HEADER, _END_OF_HEADERS, _BODY, _END_OF_BODY = b"T", b"L", b"N", b"B", b"E"
_UNKNOWN, _ABORT, _NEXT_CONNECTION, _QUIT = b"U", b"A", b"K", b"Q"
# Replies, SMFIR_*.
_GO_ON, _TAKE, _TEMPFAIL, _REPLY_CODE = b"c", b"a", b"t", b"y"
_CHANGE_HEADER, _INSERT_HEADER = b"m", b"i"
# Actions, SMFIF_*, and options, SMFIP_*.
_ADD_AND_CHANGE_HEADERS = 0x01 | 0x10
_NO_UNKNOWN_OR_DATA = 0x100 | 0x200
_NO_REPLY_TO = {_CONNECT: 0x1000, _HELO: 0x2000, _HEADER: 0x80, _BODY: 0x80000}
_LEADING_SPACE = 0x100000
_MAY_BE_RENAMED = b"x-spam", authentication.NAME
_WANTED = _LOGIN, _QUEUE_ID = b"{auth_authen}", b"i"  # macros


def packet(command: bytes, data: bytes = b"") -> bytes:
    return struct.pack(">I", len(data) + 1) + command + data


_CONTINUE, _ACCEPT, TRY_AGAIN = packet(_GO_ON), packet(_TAKE), packet(_TEMPFAIL)
_REJECT = packet(_REPLY_CODE, b"550 5.7.1 This message was judged to be spam\0")  # RFC 3463 3.8
_TOO_MANY_HEADERS = packet(_REPLY_CODE, b"552 5.3.4 The headers are larger than 1 MiB\0")


class ProtocolError(Exception):
    """The MTA sent something that is not the milter protocol."""


async def read_packet(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    (length,) = struct.unpack(">I", await reader.readexactly(4))
    if not 0 < length <= _MOST_PACKET:
        raise ProtocolError(f"a packet of {length} bytes")
    data = await reader.readexactly(length)
    return data[:1], data[1:]


class Conversation:
    def __init__(self, most: int = limits.MESSAGE_BYTES) -> None:
        """`most` is the bytes of a message that are wanted. The MTA keeps all of it."""
        self._most = most
        self._options = 0
        self._client = self._helo = ""
        self._macros: dict[bytes, bytes] = {}
        self.reset()

    def reset(self) -> None:
        self._sender = ""
        self._recipients: list[str] = []
        self._head = bytearray()  # what is scored
        self._rest: list[bytes] = []  # what only DKIM needs
        self.size = 0  # of what is kept
        self._header_bytes = 0
        self._verdicts: list[tuple[bytes, bytes, int]] = []
        self._names = Counter[bytes]()

    @property
    def envelope(self) -> Envelope:
        known = tuple(self._recipients), self._sender, self._client, self._macro(_QUEUE_ID)
        return Envelope(*known, hides_hop=True, helo=self._helo)

    @property
    def text(self) -> MessageBytes:
        return MessageBytes([bytes(self._head), *self._rest], is_whole=self.size < self._most)

    @property
    def login(self) -> str:
        return self._macro(_LOGIN)

    @property
    def has_too_many_headers(self) -> bool:
        return self._header_bytes > limits.HEADER_BYTES

    def receive(self, command: bytes, data: bytes) -> bytes:
        """The reply to any command except the end of a message. Macros and aborts get none."""
        if command == _NEGOTIATE:
            return self._negotiate(data)
        if command == _MACROS:
            words = data[1:].split(b"\0")
            given = dict(zip(words[::2], words[1::2], strict=False))
            self._macros = {} if data[:1] == _MAIL else self._macros
            self._macros |= {name: given[name][:254] for name in _WANTED if name in given}
            return b""
        if command in (_ABORT, _NEXT_CONNECTION):
            self.reset()
            self._macros = {}
            return b""
        if command == _CONNECT:  # a host name, a family, a port of two bytes, and the address
            self._client = _address(data.partition(b"\0")[2][3:]).removeprefix("IPv6:")
        elif command == _HELO:
            self._helo = _address(data[:255])
        elif command == _MAIL:
            self.reset()
            self._sender = _address(data)
        elif command == _RCPT:
            if len(self._recipients) < 10_000:
                self._recipients.append(_address(data))
        elif command == _HEADER:
            self._header(data)
        elif command in (_END_OF_HEADERS, _BODY):
            self.keep(data if command == _BODY else b"\r\n")
        elif command not in (_DATA, _UNKNOWN):
            raise ProtocolError(f"the command {command!r}")
        return b"" if self._options & _NO_REPLY_TO.get(command, 0) else _CONTINUE

    def keep(self, data: bytes) -> None:
        data = data[: self._most - self.size]
        self.size += len(data)
        if len(self._head) < limits.MESSAGE_BYTES:
            self._head += data
        elif data:
            self._rest.append(data)

    def changes(self, verdict: Verdict, *, on_top: bool = False) -> bytes:
        """A milter cannot rename a header, so each incoming verdict is deleted and added anew."""
        space = b" " if self._options & _LEADING_SPACE else b""
        fields, incoming = verdict.headers, []
        for name, value, index in self._verdicts:
            if (line := stamp.renamed(name + b":" + value, fields)).partition(b":")[0] != name:
                incoming.append((name, (line.partition(b":")[0], value), index))
        # Indexes count from 1 for each name, and shift on a delete, so the last goes first.
        packets = [
            packet(_CHANGE_HEADER, struct.pack(">I", index) + name + b"\0\0")
            for name, _, index in reversed(incoming)
        ]
        ours = [(name.encode(), space + value.encode()) for name, value in fields]
        theirs = [renamed for _, renamed, _ in incoming]
        # Index 0 is above the MTA's own Received field, which a milter is not shown. Going in
        # below it marks that hop as one that came after scoring.
        index = 0 if on_top else 1
        for name, value in reversed(ours + theirs):
            packets.append(
                packet(_INSERT_HEADER, struct.pack(">I", index) + name + b"\0" + value + b"\0")
            )
        return b"".join(packets) + _CONTINUE

    def _macro(self, name: bytes) -> str:
        return self._macros.get(name, b"").decode(errors="replace")

    def _negotiate(self, data: bytes) -> bytes:
        if len(data) < 12:
            raise ProtocolError("a short negotiation")
        version, actions, offered = struct.unpack_from(">III", data)
        if actions & _ADD_AND_CHANGE_HEADERS != _ADD_AND_CHANGE_HEADERS:
            raise ProtocolError("no leave to change headers")
        wanted = _NO_UNKNOWN_OR_DATA | _LEADING_SPACE | sum(_NO_REPLY_TO.values())
        self._options = offered & wanted
        agreed = struct.pack(">III", min(version, 6), _ADD_AND_CHANGE_HEADERS, self._options)
        return packet(_NEGOTIATE, agreed)

    def _header(self, data: bytes) -> None:
        name, _, value = data.removesuffix(b"\0").partition(b"\0")
        self._header_bytes += len(data)
        if name.lower().startswith(_MAY_BE_RENAMED) and not self.has_too_many_headers:
            self._names[name.lower()] += 1
            self._verdicts.append((name, value, self._names[name.lower()]))
        colon = b":" if self._options & _LEADING_SPACE else b": "
        self.keep(name + colon + value + b"\r\n")


def _address(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace").strip("<>")


class Milter:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        settings = self._service.settings
        most = max(settings.max_size if settings.dns else 0, limits.MESSAGE_BYTES)
        conversation = Conversation(most)
        try:
            while True:
                # The MTA holds this connection for as long as its own client takes to send.
                async with asyncio.timeout(max(settings.idle_timeout * 12, 1)):
                    await writer.drain()
                    command, data = await read_packet(reader)
                if command == _QUIT:
                    return
                if command == _END_OF_BODY:
                    conversation.keep(data)
                    writer.write(await self._finish(conversation))
                    conversation.reset()
                else:
                    writer.write(conversation.receive(command, data))
                self._service.set_busy(writer, bool(conversation.size))
                if not self._service.hold(writer, conversation.size):
                    raise ProtocolError("more mail than max_memory allows")
        except ProtocolError as error:
            self._service.refused("milter", f"the client sent {error}")
            writer.write(TRY_AGAIN)

    async def _finish(self, conversation: Conversation) -> bytes:
        text = conversation.text
        if conversation.login:
            self._service.note_sent(text.pieces[0], conversation.envelope, conversation.login)
            return _ACCEPT
        if conversation.has_too_many_headers and not self._service.settings.trial:
            self._service.refused("milter", "its headers are too large")
            return _TOO_MANY_HEADERS
        (scan,) = await self._service.scan(text, conversation.envelope)
        rejects = self._service.reporter.rejects(scan)
        self._service.reporter.report("milter", scan, "refused" if rejects else "stamped")
        if rejects:
            return _REJECT
        return conversation.changes(scan.verdict, on_top=self._was_checked(scan.mail))

    def _was_checked(self, mail: Mail | Exception) -> bool:
        """Whether a trusted result is on top. Left above our stamp, lessons would lose it."""
        trusted = reports.names_in(self._service.settings.trusted_authserv)
        found = mail.author.reports if trusted and isinstance(mail, Mail) else []
        return any(not report.above for report in reports.believed(found, trusted, hides_hop=True))
