"""The proxy's SMTP and LMTP sessions.

aiosmtpd keeps the connection, the command loop and STARTTLS. Its MAIL, RCPT and DATA are replaced,
because they rewrite addresses, refuse DSN parameters and long lines, and give LMTP one reply.
"""

import asyncio
import math
import re
from collections import defaultdict

from aiosmtpd.smtp import SMTP

from spamfilter.errors import is_bug
from spamfilter.listeners.proxy import data as smtp_data
from spamfilter.listeners.proxy.next_hop import Party, Reply
from spamfilter.listeners.proxy.proxy import MARK, Proxy
from spamfilter.listeners.proxy.transaction import Transaction, worst_of
from spamfilter.listeners.service import Service
from spamfilter.system import logs

_PATH = re.compile(r'\s*(?:<((?:"(?:[^"\\]|\\.)*+"|[^>"])*+)>|([^\s<>]+))((?: .*)?)')
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_NOT_IN_A_NAME = re.compile(r"[^\w.:\[\]-]", re.A)
_XFORWARD = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "IDENT", "SOURCE")
_COMMANDS = ("DATA", "MAIL", "NOOP", "QUIT", "RCPT", "RSET", "STARTTLS", "VRFY", "XFORWARD")
_MOST_RECIPIENTS = 1_000  # RFC 5321 4.5.3.1.8 asks for 100; past it, 4.5.3.1.10 says 452
_TOO_BIG = Reply(552, b"5.3.4 The message is larger than this server accepts")  # RFC 1870 6
_TOO_MANY_HEADERS = Reply(552, b"5.3.4 The headers are larger than 1 MiB")
_NO_ROOM = Reply(452, b"4.3.1 Too much mail is under way; try again later")  # RFC 3463 3.4


class Session(SMTP):
    line_length_limit = smtp_data.PIECE
    command_size_limit = 4_096  # DSN parameters do not fit in the usual 512 (RFC 3461 5.4)
    command_size_limits: dict[str, int] = defaultdict(lambda: 4_096)  # noqa: RUF012

    def __init__(self, proxy: Proxy, service: Service, is_lmtp: bool) -> None:
        self._proxy = proxy
        self._service = service
        self._is_lmtp = is_lmtp
        self._transaction: Transaction | None = None
        self._client: dict[str, str] = {}
        self._deferral: Reply | None = None
        self._idle_since = math.inf
        self._is_in_data = False
        self._delivery = proxy.take_delivery(service)
        super().__init__(
            None,
            enable_SMTPUTF8=True,
            hostname=proxy.hostname,
            ident=f"{'LMTP' if is_lmtp else 'ESMTP'} spamfilter {MARK}",
            tls_context=proxy.tls,
            timeout=service.settings.idle_timeout,
            loop=asyncio.get_running_loop(),
        )

    def __dir__(self) -> list[str]:
        """aiosmtpd looks here for the commands to offer, on every connection."""
        greetings = ("LHLO",) if self._is_lmtp else ("EHLO", "HELO")
        return [f"smtp_{command}" for command in (*greetings, *_COMMANDS)]

    async def _handle_client(self) -> None:
        try:
            if not self._service.allows(self.session and self.session.peer):
                self._hang_up("421 4.7.1 This client is not allowed to connect")
            elif self._service.is_stopping:
                self._hang_up("421 4.3.2 Shutting down")
            elif not self._service.has_room():
                self._hang_up("421 4.3.2 Too many connections; try again later")
            else:
                self._service.connections[self] = lambda: self._hang_up("421 4.3.2 Shutting down")
                await super()._handle_client()
        except ConnectionError:
            pass  # the client went away
        finally:
            self._service.connections.pop(self, None)
            self._service.set_busy(self, False)
            self._service.hold(self, 0)
            self._proxy.give_back(self._delivery)

    async def handle_exception(self, error: Exception) -> str:
        if not isinstance(error, OSError | EOFError) and not error.__cause__:
            logs.error("an SMTP session failed", is_bug=is_bug(error), reason=repr(error))
        self._hang_up("421 4.3.0 Internal error; try again later")
        return ""

    def _reset_timeout(self, duration: float | None = None) -> None:
        """One timer for the whole session costs less than aiosmtpd's new one for each command."""
        self._idle_since = self.loop.time()
        if self._timeout_handle is None:
            super()._reset_timeout()

    def _timeout_cb(self) -> None:
        idle = max(self.loop.time() - self._idle_since, 0)
        if idle < self._timeout_duration:
            return super()._reset_timeout(self._timeout_duration - idle)
        self._hang_up("421 4.4.2 Idle for too long")  # RFC 5321 4.5.3.2.7
        if self.transport and self.transport.get_write_buffer_size():  # type: ignore[attr-defined]
            self.transport.abort()  # type: ignore[attr-defined]

    def _hang_up(self, reply: str) -> None:
        if self.transport and not self.transport.is_closing():
            self._writer.write(reply.encode() + b"\r\n")
            self.transport.close()

    def _set_rset_state(self) -> None:
        """aiosmtpd calls this on HELO (RFC 5321 4.1.4), and after STARTTLS (RFC 3207 4.2)."""
        super()._set_rset_state()  # type: ignore[no-untyped-call]
        if self._transaction:
            self._delivery.close()
        self._end_transaction()

    def _end_transaction(self) -> None:
        self._transaction, self._client, self._deferral = None, {}, None
        self._service.hold(self, 0)
        self._service.set_busy(self, False)

    def _stop_idle_timer(self) -> None:
        """Stop the idle timer. The wait for the next hop has its own limit."""
        self._idle_since = math.inf

    async def _answer(self, *replies: Reply) -> None:
        self._reset_timeout()
        if replies[-1].code // 100 == 4:
            self._deferral = replies[-1]
        await self.push(b"\r\n".join(reply.wire() for reply in replies))
        if replies[-1].code == 421 and self.transport:  # RFC 5321 3.8
            self.transport.close()

    async def smtp_EHLO(self, hostname: str) -> None:
        if not hostname or self.session is None:
            return await self._answer(Reply(501, b"5.5.4 Give your host name"))
        self._set_rset_state()
        self.session.host_name, self.session.extended_smtp = hostname, True
        offers = [self.hostname, "PIPELINING", f"SIZE {self._service.settings.max_size}"]
        offers += ["8BITMIME", "SMTPUTF8", " ".join(["XFORWARD", *_XFORWARD])]
        # Once we offer it, the client leaves delivery receipts to us (RFC 3461 5.2.1).
        offers += ["DSN"] if await self._delivery.offers_dsn() else []
        offers += ["STARTTLS"] if self.tls_context and not self.session.ssl else []  # RFC 3207 4.2
        await self._answer(Reply(250, "\n".join(offers).encode()))

    smtp_LHLO = smtp_EHLO

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        pairs = [word.partition("=") for word in (arg or "").split(" ") if word]
        if self._transaction:  # Postfix's XFORWARD_README
            return await self._answer(Reply(503, b"5.5.1 XFORWARD must come before MAIL"))
        is_known = all(name.upper() in _XFORWARD and equals for name, equals, _ in pairs)
        if not pairs or not is_known or _CONTROL.search(arg or ""):
            return await self._answer(Reply(501, b"5.5.4 Syntax: XFORWARD attribute=value"))
        self._client |= {name.upper(): value for name, _, value in pairs}
        await self.push("250 2.0.0 OK")

    async def smtp_MAIL(self, arg: str | None) -> None:
        if await self.check_helo_needed("LHLO" if self._is_lmtp else "HELO"):
            return
        if self._transaction:  # RFC 5321 4.1.4
            return await self._answer(Reply(503, b"5.5.1 A message is already under way"))
        sender = _party("FROM:", arg)
        if sender is None:
            return await self._answer(Reply(501, b"5.5.4 Syntax: MAIL FROM:<address>"))
        sizes = [p[5:] for p in sender.parameters if p.upper().startswith("SIZE=")]
        if any(size.isdecimal() and int(size) > self._service.settings.max_size for size in sizes):
            return await self._answer(_TOO_BIG)
        if self._service.is_stopping:
            return self._hang_up("421 4.3.2 Shutting down")
        self._deferral = None
        self._stop_idle_timer()
        reply = await self._delivery.start(sender, self._client)
        if reply.is_ok:
            parts = (self._service, self._delivery, sender, self._client, self._peer())
            helo = (self.session and self.session.host_name) or ""
            self._transaction = Transaction(*parts, helo, self._is_lmtp)
        await self._answer(reply)

    async def smtp_RCPT(self, arg: str | None) -> None:
        if self._transaction is None:
            return await self._answer(self._out_of_order("MAIL"))
        recipient = _party("TO:", arg)
        if recipient is None or not recipient.address:
            return await self._answer(Reply(501, b"5.5.4 Syntax: RCPT TO:<address>"))
        if len(self._transaction.recipients) >= _MOST_RECIPIENTS:
            return await self._answer(Reply(452, b"4.5.3 Too many recipients"))
        self._stop_idle_timer()
        reply = await self._delivery.add_recipient(recipient)
        if reply.is_ok:
            self._transaction.recipients.append(recipient)
        await self._answer(reply)

    async def smtp_RSET(self, arg: str) -> None:
        if self._transaction:
            await self._delivery.reset()
        self._end_transaction()
        await self.push("250 2.0.0 OK")

    async def smtp_DATA(self, arg: str) -> None:
        transaction = self._transaction
        if transaction is None or not transaction.recipients:
            return await self._answer(self._out_of_order("RCPT"))
        self._service.set_busy(self, True)
        await self.push("354 End the message with <CR><LF>.<CR><LF>")
        self._is_in_data = True
        decoder = await self._read_data()
        self._is_in_data = False
        self._stop_idle_timer()
        if decoder.is_too_big:
            await self._delivery.reset()
            reply = _TOO_BIG if decoder.size > self._service.settings.max_size else _NO_ROOM
            reply = _TOO_MANY_HEADERS if decoder.has_too_many_headers else reply
            reason = "too large" if reply is _TOO_BIG else reply.text[6:].decode()
            self._service.refused("smtp", reason, sender=transaction.sender.address)
            replies = [reply] * len(transaction.recipients)
        else:
            replies = await transaction.finish(*decoder.message(), self._trace())
        await self._answer(*replies if self._is_lmtp else [worst_of(replies)])  # RFC 2033 4.2
        self._end_transaction()

    def _out_of_order(self, needed: str) -> Reply:
        """After a 4xx, a 5xx to the commands pipelined behind it might make a client give up."""
        if self._deferral and (needed == "MAIL" or not self._is_lmtp):  # RFC 2033 4.2 wants 503
            return self._deferral
        return Reply(503, f"5.5.1 Need {needed} first".encode())

    async def _read_data(self) -> smtp_data.Decoder:
        decoder = smtp_data.Decoder(self._service.settings.max_size)
        since_yield = 0
        while not decoder.is_complete:
            try:
                data = await self._reader.readuntil(b".\r\n")
            except asyncio.LimitOverrunError as overrun:
                data = await self._reader.readexactly(overrun.consumed)
            decoder.feed(data)
            since_yield += len(data) + 500  # a short line costs more than its length
            if since_yield >= smtp_data.PIECE:
                since_yield = 0
                if not self._service.hold(self, decoder.held):
                    decoder.discard()
                await asyncio.sleep(0)
        return decoder

    def data_received(self, data: bytes) -> None:
        if self._idle_since < math.inf and self._is_in_data:
            self._reset_timeout()  # a slow upload is not idleness
        super().data_received(data)

    def _peer(self) -> str:
        peer = self.session and self.session.peer
        return peer[0].removeprefix("::ffff:") if isinstance(peer, tuple) else "127.0.0.1"

    def _trace(self) -> str:
        """Our `Received` field, up to its date (RFC 5321 4.4)."""
        assert self.session is not None
        host = self._peer()
        literal = f"[IPv6:{host}]" if ":" in host else f"[{host}]"
        helo = _NOT_IN_A_NAME.sub("?", (self.session.host_name or "")[:255])
        protocol = "LMTP" if self._is_lmtp else "ESMTP" if self.session.extended_smtp else "SMTP"
        protocol += "S" if self.session.ssl else ""
        return f"from {helo} ({literal})\r\n\tby {self.hostname} (spamfilter) with {protocol}"


def _party(prefix: str, arg: str | None) -> Party | None:
    """Parse a path (RFC 5321 4.1.2). Like other servers, we accept one without brackets."""
    if not arg or arg[: len(prefix)].upper() != prefix or _CONTROL.search(arg):
        return None
    parts = _PATH.fullmatch(arg, len(prefix))
    if parts is None:
        return None
    return Party(parts[1] or parts[2] or "", [word for word in parts[3].split(" ") if word])
