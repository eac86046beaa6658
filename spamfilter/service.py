"""What every listener in a worker shares: scoring off the event loop, and admission.

The error policy of them all: trouble with scoring never stops mail, which goes on as Unsure; any
other trouble gets the protocol's "try again", and the cause goes to the log, not to the client.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address, ip_network

from spamfilter import logs
from spamfilter.addresses import is_loopback
from spamfilter.judge import Case, Judge
from spamfilter.verdict import Envelope

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
_INLINE_BYTES = 32_768  # scoring this much takes about as long as handing it to a thread and back
_GRACE = 60  # seconds that a stop waits for messages under way


class Service:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.engine, self.counters = judge.engine, judge.counters
        self.settings = judge.engine.settings
        self.is_stopping = False
        self.connections: dict[object, Callable[[], None]] = {}  # and how to end each
        self._busy: set[object] = set()
        self._networks = [ip_network(network, strict=False) for network in self.settings.allow]

    async def hear(self, via: str, raw: bytes, *envelopes: Envelope) -> list[Case]:
        """A case for each envelope. The message is read once."""
        # Yielding before and after puts the scoring of messages that came together back to back,
        # while the processor's caches are warm.
        await asyncio.sleep(0)
        started, examine = time.perf_counter(), self.judge.examine
        mail = examine(raw) if len(raw) <= _INLINE_BYTES else await asyncio.to_thread(examine, raw)
        cases = [self.judge.hear(via, mail, envelope, started) for envelope in envelopes]
        await asyncio.sleep(0)
        return cases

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
        """Add admission and clean-up to a stream handler. Its trouble ends its connection alone."""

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
            except Exception:
                logs.error("a connection failed", is_bug=True)
            finally:
                self.connections.pop(writer, None)
                self.set_busy(writer, False)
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
        if self.judge.recorder:
            await asyncio.to_thread(self.judge.recorder.close)
