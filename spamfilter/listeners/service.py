"""What every listener in a worker shares: scoring that holds up no other client, and admission.

The loop reads the store only when that needs no wait for a lock. Otherwise one thread does it. To
leave all scoring to that thread would cost a third of the speed.

The error policy of them all: trouble with scoring never stops mail, which goes on as Unsure; any
other trouble gets the protocol's "try again", and the cause goes to the log, not to the client.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from ipaddress import ip_address, ip_network
from typing import TypeVar

from xxhash import xxh32_intdigest

from spamfilter.config.addresses import is_loopback
from spamfilter.config.owners import Owner
from spamfilter.engine import Mail, MailParser, MessageBytes, Purpose, Scan
from spamfilter.engine.reporter import Reporter
from spamfilter.errors import SHORTAGE, SpamfilterError, TemporaryError, is_bug, is_shortage
from spamfilter.system import heartbeat, logs, threads
from spamfilter.verdict import Envelope

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
_T = TypeVar("_T")
_INLINE_BYTES = 16_384  # reading this much takes about as long as handing it to a helper and back
_INLINE_TAGS = 300
_NAMED = re.compile(rb";\s*+(?:file)?name[*\d\s]*+=")  # a parameter, and not HTML's attribute
_HELPERS = 3
_THREADS = _HELPERS + 4  # to wait for the helpers, and for the disk
_STUCK = 65  # seconds on one job, by which SQLite would have given up waiting
_GRACE = 60  # seconds that a stop waits for messages under way


class Service:
    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.engine, self.counters = reporter.engine, reporter.counters
        self.settings = reporter.engine.settings
        self.is_stopping = False
        self.connections: dict[object, Callable[[], None]] = {}  # and how to end each
        self._busy: set[object] = set()
        self._networks = [ip_network(network, strict=False) for network in self.settings.allow]
        self.is_open_to_all = any(network.prefixlen == 0 for network in self._networks)
        self._held: dict[object, int] = {}  # bytes of mail, by connection
        self._held_in_all = 0
        self._helpers = asyncio.Semaphore(_HELPERS)
        self._chores: set[asyncio.Task[None]] = set()
        self._store_thread, self._postfix_thread = threads.SerialThread(), threads.SerialThread()

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(threads.started(_THREADS))
        loop.set_exception_handler(_Complaints())

    async def beat(self, *, is_worker: bool) -> None:
        while self._store_thread.seconds_on_one_job() < _STUCK:
            heartbeat.beat()
            if is_worker:
                self.counters.note_serving()
            await asyncio.sleep(0.2)

    async def scan(self, message: bytes | MessageBytes, *envelopes: Envelope) -> list[Scan]:
        """`Scanner.scan` for each envelope, with each slow step where it holds up no other mail."""
        text = message if isinstance(message, MessageBytes) else MessageBytes([message])
        raw = text.pieces[0]
        # Yielding before and after puts the scoring of messages that came together back to back,
        # while the processor's caches are warm.
        await asyncio.sleep(0)
        started, mark = time.perf_counter(), xxh32_intdigest(raw[-4_096:]) + 1
        try:
            mail = await self.examine(raw, self.reporter.purpose, mark)
            await self.engine.lookups.add(mail, text, envelopes[0])
        except Exception as error:
            return [self.reporter.give_up(error, envelope) for envelope in envelopes]
        reading = time.perf_counter() - started
        scans = [await self._scan(mail, envelope, mark) for envelope in envelopes]
        return [scan._replace(seconds=reading + scan.seconds) for scan in scans]

    async def _scan(self, mail: Mail, envelope: Envelope, mark: int) -> Scan:
        scanner, each = self.engine.scanner, []
        is_long = len(mail.text) > 2 * _INLINE_BYTES
        for own in await self._for_each_person(envelope):
            job = partial(scanner.scan, mail, own)
            try:
                each.append(
                    await (self._store_thread.run(job) if is_long else self.read(job, mark))
                )
            except Exception as error:  # the others would fare no better
                return self.reporter.give_up(error, own)._replace(envelope=envelope)
            await asyncio.sleep(0)
        return scanner.together(each, envelope)

    async def _for_each_person(self, envelope: Envelope) -> list[Envelope]:
        if envelope.owner is not None:
            return [envelope]
        try:
            return await self.ask(partial(self.engine.scanner.for_each_person, envelope))
        except SpamfilterError as error:
            logs.warning("cannot tell whose mail it is, so it is the site's", reason=error)
            return [replace(envelope, owner=self.engine.owner)]

    async def read(self, job: Callable[[], _T], mark: int = 0) -> _T:
        """Run a job that reads the store: here if it need not wait for a lock, else in a thread."""
        with self.engine.admin.without_waiting() as can_read_now, self._scoring(mark):
            if can_read_now:
                return job()
        return await self._store_thread.run(job)

    async def ask(self, job: Callable[[], _T]) -> _T:
        """Run a job that looks up users, in a thread if that may run Postfix's programs."""
        return await self._postfix_thread.run(job) if self.settings.postfix else job()

    async def examine(self, raw: bytes, purpose: Purpose, mark: int = 0) -> Mail:
        """Parse large mail in a helper. If small mail hangs the worker, the supervisor kills it."""
        if mark and self.counters.was_stuck_on(mark):
            raise TemporaryError("this message stopped a worker before; report it")
        parser = await self.read(partial(self.engine.reader.parser, purpose))
        is_light = len(raw) <= _INLINE_BYTES and raw.count(b"<") < _INLINE_TAGS
        if is_light and not parser.meaning and not _may_have_files(raw):
            with self._scoring(mark):
                return parser.examine([raw])[0]
        return await asyncio.shield(self._in_helper(parser, raw))  # a client may leave meanwhile

    async def _in_helper(self, parser: MailParser, raw: bytes) -> Mail:
        async with self._helpers:
            (mail,) = await asyncio.to_thread(self.engine.reader.reserve(parser, raw))
        return mail

    async def teach(self, raw: bytes, label: str | None, owner: Owner) -> str:
        mail = await self.examine(raw, Purpose.TEACH)
        return await asyncio.to_thread(self.engine.teaching(owner).teach, mail, label)

    def note_sent(self, raw: bytes, envelope: Envelope, login: str) -> None:
        """Note whom a user who logged in wrote to. Their mail does not wait for it."""

        def write(mail: Mail, sender: str) -> None:
            teaching = self.engine.teaching(self.engine.directory.author(login, sender))
            teaching.note_sent(teaching.notes_of_sent(mail, envelope.recipients))

        async def note(sender: str) -> None:
            try:
                await asyncio.to_thread(write, await self.examine(raw, Purpose.SCORE), sender)
            except SpamfilterError as error:
                logs.warning("cannot note sent mail", reason=error)

        if envelope.sender and len(self._chores) < 100:
            self._chores.add(task := asyncio.create_task(note(envelope.sender)))
            task.add_done_callback(self._chores.discard)

    def hold(self, connection: object, size: int) -> bool:
        """Whether the connection may hold so many bytes. Small mail may, and so may a lone one."""
        self._held_in_all += size - self._held.pop(connection, 0)
        if size:
            self._held[connection] = size
        if (
            size < 1 << 20
            or size == self._held_in_all
            or self._held_in_all <= self.settings.max_memory
        ):
            return True
        self.hold(connection, 0)
        return False

    @contextmanager
    def _scoring(self, mark: int) -> Iterator[None]:
        self.counters.set_scoring(mark)
        try:
            yield
        finally:
            self.counters.set_scoring(0)

    def refused(self, via: str, reason: str, **more: object) -> None:
        """The log line of a message that was never scored."""
        logs.warning("refused", door=via, reason=reason, **more)

    def allows(self, peer: object) -> bool:
        if not isinstance(peer, tuple) or is_loopback(peer[0]):
            return True  # a Unix socket is guarded by its permissions
        address = ip_address(peer[0].removeprefix("::ffff:").partition("%")[0])
        return any(address in network for network in self._networks)

    def has_room(self) -> bool:
        return len(self.connections) < self.settings.max_connections and not self.is_stopping

    def set_busy(self, connection: object, is_busy: bool) -> None:
        """A stop waits for busy connections."""
        if is_busy:
            self._busy.add(connection)
        else:
            self._busy.discard(connection)

    @contextmanager
    def busy(self, connection: object) -> Iterator[None]:
        self.set_busy(connection, True)
        try:
            yield
        finally:
            self.set_busy(connection, False)

    def guarded(self, handler: Handler, refusal: bytes) -> Handler:
        """Add admission and clean-up to a stream handler. An error ends only its own connection."""

        async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            try:
                if self.has_room() and self.allows(writer.get_extra_info("peername")):
                    self.connections[writer] = writer.close
                    await handler(reader, writer)
                else:
                    writer.write(refusal)
                async with asyncio.timeout(self.settings.idle_timeout):
                    writer.transport.set_write_buffer_limits(0)
                    await writer.drain()
            except (OSError, EOFError):
                writer.transport.abort()  # the client went away or fell silent
            except Exception as error:
                logs.error("a connection failed", is_bug=is_bug(error), reason=repr(error))
                writer.write(refusal)
            finally:
                self.connections.pop(writer, None)
                self.set_busy(writer, False)
                self.hold(writer, 0)
                writer.close()

        return handle

    async def linger(self, stop: asyncio.Event) -> None:
        """Give open connections time to end by themselves, as after a reload."""
        deadline = time.monotonic() + _GRACE
        await asyncio.sleep(0.05)  # for connections that are accepted and not yet counted
        while self.connections and not stop.is_set() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    async def stop(self) -> None:
        """End idle connections at once, and the others when their message is through."""
        self.is_stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE):
                while self.connections:
                    for connection, end in list(self.connections.items()):
                        if connection not in self._busy:
                            end()
                    await asyncio.sleep(0.02)
                await asyncio.gather(*self._chores)
        if self.reporter.recorder:
            await asyncio.to_thread(self.reporter.recorder.close)


class _Complaints:
    """When file descriptors run out, asyncio would log a thousand tracebacks a second."""

    def __init__(self) -> None:
        self._quiet_until = 0.0

    def __call__(self, loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
        error = context.get("exception")
        if not (isinstance(error, Exception) and is_shortage(error)):
            loop.default_exception_handler(context)
        elif time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + 10
            logs.error(f"clients have to wait; {SHORTAGE}", reason=repr(error))


def _may_have_files(raw: bytes) -> bool:
    """Attached files are read by a helper, and the event loop must not wait for one."""
    lower = raw.lower()
    return (
        b"PDF" in raw or b"JVBER" in raw or b"application/" in lower or bool(_NAMED.search(lower))
    )
