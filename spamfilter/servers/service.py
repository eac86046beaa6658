"""What every listener in a worker shares: scoring off the event loop, admission, and the log."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address, ip_network

from spamfilter.addresses import is_loopback
from spamfilter.engine import Engine
from spamfilter.errors import SpamfilterError
from spamfilter.servers.metrics import Counters
from spamfilter.servers.recorder import Recorder
from spamfilter.verdict import UNSCORED, Verdict

log = logging.getLogger("spamfilter")

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
_INLINE_BYTES = 32_768  # scoring this much takes about as long as handing it to a thread and back
_GRACE = 60  # seconds that a stop waits for messages under way


class Service:
    def __init__(self, engine: Engine, counters: Counters, recorder: Recorder | None) -> None:
        self.engine = engine
        self.settings = engine.settings
        self.counters = counters
        self.is_stopping = False
        self.connections: dict[object, Callable[[], None]] = {}  # and how to end each
        self._busy: set[object] = set()
        self._recorder = recorder
        self._networks = [ip_network(network, strict=False) for network in self.settings.allow]

    async def score(self, raw: bytes, user: str | None = None) -> Verdict:
        # Yielding before and after puts the scoring of messages that came together back to back,
        # while the processor's caches are warm.
        await asyncio.sleep(0)
        started = time.perf_counter()
        if len(raw) <= _INLINE_BYTES:
            verdict = self.engine.classify(raw, user=user)
        else:
            verdict = await asyncio.to_thread(self.engine.classify, raw, user=user)
        self.counters.count_verdict(verdict.verdict, time.perf_counter() - started)
        await asyncio.sleep(0)
        return verdict

    async def judge(self, raw: bytes, user: str | None = None) -> Verdict:
        """Never raises."""
        try:
            return await self.score(raw, user)
        except Exception as error:
            is_bug = not isinstance(error, SpamfilterError)
            log.error("cannot score", extra={"facts": {"reason": error}}, exc_info=is_bug)
            self.counters.count("scoring_failures")
            return UNSCORED

    def rejects(self, verdict: Verdict) -> bool:
        threshold = self.settings.reject_threshold
        is_spam = verdict.verdict == "spam"
        return is_spam and threshold is not None and verdict.probability >= threshold

    def report(
        self,
        door: str,
        raw: bytes,
        verdict: Verdict,
        user: str | None,
        outcome: str,
        **more: object,
    ) -> None:
        """The one log line of a message, and its row in the history."""
        facts = {"door": door, "verdict": verdict.verdict, "score": round(verdict.score, 2), **more}
        log.info(outcome, extra={"facts": {**facts, "user": user} if user else facts})
        if self._recorder:
            self._recorder.add(raw, verdict, user, door, outcome)

    def refused(self, door: str, reason: str, **more: object) -> None:
        """The log line of a message that was never scored."""
        log.warning("refused", extra={"facts": {"door": door, "reason": reason, **more}})

    def user_for(self, name: str) -> str | None:
        """The user that a client's word stands for. What is no name gets the site's model."""
        try:
            return self.engine.owner(name) or None
        except SpamfilterError:
            return None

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
                log.exception("a connection failed")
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
        if self._recorder:
            await asyncio.to_thread(self._recorder.close)
