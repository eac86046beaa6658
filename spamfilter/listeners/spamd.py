"""SpamAssassin's spamd protocol, for spamc and Exim. Each connection carries one request."""

import asyncio
import os
import pwd
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from spamfilter.engine import CHANGES, Scan
from spamfilter.engine.wording.names import name_of
from spamfilter.errors import SpamfilterError
from spamfilter.listeners.service import Service
from spamfilter.mail import headers, stamp
from spamfilter.verdict import REQUIRED_POINTS, Envelope, Verdict

BUSY = b"SPAMD/1.1 75 EX_TEMPFAIL\r\n\r\n"
_REQUEST = re.compile(rb"([A-Z_]+) SPAMC/(\d+\.\d+)\r?\n")
_SCORING = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS")
_MOST_HEADERS = 50
_REPORTED_FEATURES = 10
Pieces = list[bytes | memoryview]


class RequestError(Exception):
    """A bad request. The arguments are a sysexits code and a line for the client."""


@dataclass(frozen=True)
class Request:
    command: str
    fields: dict[str, str]
    message: bytes = b""
    version: str = "1.5"


async def read_request(
    reader: asyncio.StreamReader, max_size: int, hold: Callable[[int], bool] = bool
) -> Request:
    try:
        line = _REQUEST.fullmatch(await reader.readline())
        if line is None or line[1].decode() not in (*_SCORING, "PING", "SKIP", "TELL"):
            raise RequestError(os.EX_PROTOCOL, "Bad header line")
        command, fields = line[1].decode(), {}
        if command in ("PING", "SKIP"):
            return Request(command, {})
        for _ in range(_MOST_HEADERS if line[2] != b"1.0" else 0):
            name, colon, value = (await reader.readline()).decode(errors="replace").partition(":")
            if not colon and not name.strip():
                break
            if not colon:
                raise RequestError(os.EX_PROTOCOL, "Bad header line")
            fields[name.lower()] = value.strip()
        else:
            if line[2] != b"1.0":
                raise RequestError(os.EX_PROTOCOL, "Too many headers")
    except ValueError:
        raise RequestError(os.EX_PROTOCOL, "Line too long") from None
    length = fields.get("content-length", "")
    is_stated = length.isascii() and length.isdecimal() and len(length) < 20
    if not hold(
        min(int(length) + 1, max_size) if is_stated and "compress" not in fields else max_size
    ):
        raise RequestError(os.EX_TEMPFAIL, "Busy; try again")
    message = await _read_message(reader, fields.get("content-length"), max_size)
    if "compress" in fields:
        message = await asyncio.to_thread(_inflate, message, max_size)
    if stamp.has_too_many_headers(message):
        raise RequestError(os.EX_DATAERR, "Headers too large")
    return Request(command, fields, message, line[2].decode())


async def _read_message(reader: asyncio.StreamReader, length: str | None, max_size: int) -> bytes:
    if length is not None and not (length.isascii() and length.isdecimal() and len(length) < 20):
        raise RequestError(os.EX_PROTOCOL, "Bad Content-length")
    if length is not None and int(length) > max_size:
        raise RequestError(os.EX_DATAERR, "Message too large")
    try:
        message = await reader.readexactly(max_size + 1 if length is None else int(length))
    except asyncio.IncompleteReadError as short:
        if length is None:
            return short.partial
        raise RequestError(os.EX_PROTOCOL, "Content-length mismatch") from None
    if length is None:
        raise RequestError(os.EX_DATAERR, "Message too large")
    return message


def _inflate(data: bytes, max_size: int) -> bytes:
    inflater = zlib.decompressobj()
    with suppress(zlib.error):
        message = inflater.decompress(data, max_size)
        if inflater.eof:
            return message
    raise RequestError(os.EX_DATAERR, "Compressed message is damaged or too large")


def reply(request: Request, verdict: Verdict, body: Pieces) -> Pieces:
    # Exim wants the Spam line first, and compares its two numbers itself.
    is_spam = verdict.to_act_on == "spam"
    points = 0 if verdict.is_trial else verdict.points
    head = f"SPAMD/1.1 0 EX_OK\r\nSpam: {is_spam} ; {points:.1f} / {REQUIRED_POINTS}\r\n"
    # Exim speaks version 1.2, and would take a length header as part of the report.
    is_exim = request.command == "REPORT" and request.version == "1.2"
    if request.command != "CHECK" and not is_exim:
        head += f"Content-length: {sum(map(len, body))}\r\n"
    return [head.encode() + b"\r\n", *body]


class Spamd:
    door = "spamd"

    def __init__(self, service: Service) -> None:
        self._service = service
        # spamc always names the account that runs it. These two act for the site.
        self._site_accounts = {"root"}
        with suppress(KeyError):
            self._site_accounts.add(pwd.getpwuid(os.geteuid()).pw_name)

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        settings, hold = self._service.settings, partial(self._service.hold, writer)
        try:
            async with asyncio.timeout(settings.idle_timeout):
                request = await read_request(reader, settings.max_size, hold)
            with self._service.busy(writer):
                writer.writelines(await self._answer(request, writer))
        except RequestError as error:
            self._service.refused(self.door, error.args[1])
            writer.write(b"SPAMD/1.1 %d %s\r\n\r\n" % (error.args[0], error.args[1].encode()))
            writer.write_eof()
            # Closing with input unread would reset the connection before the reply is read.
            async with asyncio.timeout(5):
                while await reader.read(1 << 16):
                    pass

    async def _answer(self, request: Request, writer: asyncio.StreamWriter) -> Pieces:
        if request.command in ("PING", "SKIP"):
            return [b"SPAMD/1.5 0 PONG\r\n" if request.command == "PING" else b""]
        name = request.fields.get("user", "")
        user = None if name in self._site_accounts else name
        if request.command == "TELL":
            is_local = not isinstance(writer.get_extra_info("peername"), tuple)
            if not (is_local or self._service.settings.spamd_teach):
                raise RequestError(os.EX_NOPERM, "TELL needs a Unix socket, or spamd_teach = true")
            return [await self._tell(request, user)]
        (scan,) = await self._service.scan(request.message, Envelope((user or "",)))
        body = await self._body(request, scan)
        self._service.reporter.report(self.door, scan, "scored")
        return reply(request, scan.verdict, body)

    async def _body(self, request: Request, scan: Scan) -> Pieces:
        verdict = scan.verdict
        if request.command in ("PROCESS", "HEADERS"):
            block, rest = stamp.pieces(request.message, verdict.headers)
            if request.command == "PROCESS":
                return [block, rest]
            end = headers.end_of(request.message, headers.start_of(request.message))
            return [block, rest[: request.message.find(b"\n", end) + 1 - end] if rest else b""]
        if request.command == "SYMBOLS":
            return [f"SPAMFILTER_{verdict.verdict.upper()}".encode()]
        if request.command == "CHECK" or (
            request.command != "REPORT" and verdict.verdict != "spam"
        ):
            return []
        lines = [f"spamfilter: {verdict.verdict}, probability {verdict.probability:.4f}"]
        why = await asyncio.to_thread(scan.explanation, _REPORTED_FEATURES)
        lines += [f"{x.amount:+6.2f} {name_of(x)!a}" for x in why.evidence[:_REPORTED_FEATURES]]
        # Exim puts the report in a header, where "yes" would trip Sieve rules on good mail.
        return ["".join(f"{line}\n" for line in lines if "yes" not in line.lower()).encode()]

    async def _tell(self, request: Request, user: str | None) -> bytes:
        """Handle TELL. `remote` means reporting to outside services, which we never do."""
        label = request.fields.get("message-class")
        sets, removes = ("local" in request.fields.get(name, "") for name in ("set", "remove"))
        if sets and (removes or label not in ("spam", "ham")):
            raise RequestError(os.EX_USAGE, "Set needs a Message-class of spam or ham")
        did = ""
        if sets or removes:
            try:
                engine, ask = self._service.engine, self._service.ask
                owner = await ask(partial(engine.directory.holder, user)) if user else engine.owner
                outcome = await self._service.teach(request.message, label if sets else None, owner)
            except SpamfilterError as error:
                self._service.refused(self.door, str(error))
                raise RequestError(error.exit_code, "Cannot learn; see the server's log") from None
            if outcome in CHANGES:
                did = "DidSet: local\r\n" if sets else "DidRemove: local\r\n"
        return f"SPAMD/1.1 0 EX_OK\r\n{did}\r\n".encode()
