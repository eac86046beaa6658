"""What each of the daemon's child processes does until it is told to stop.

Workers handle mail. The keeper does what is slow or can wait: it follows a shared ledger and
replays models. The page has a process to itself, and so have the watcher and each IMAP account.
"""

import asyncio
import os
import signal
import socket
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from spamfilter.config.owners import EVERYONE
from spamfilter.config.settings import Account, Settings
from spamfilter.engine import Engine, Purpose, wording
from spamfilter.engine.recorder import Recorder
from spamfilter.engine.reporter import Reporter
from spamfilter.errors import SpamfilterError
from spamfilter.listeners import milter, spamd
from spamfilter.listeners.handoff import Handoff
from spamfilter.listeners.proxy.proxy import Proxy
from spamfilter.listeners.proxy.session import Session
from spamfilter.listeners.service import Service
from spamfilter.listeners.sieve import Sieve
from spamfilter.sorting import accounts
from spamfilter.sorting.patterns import Maildirs
from spamfilter.sorting.watcher import Watcher
from spamfilter.system import heartbeat, logs
from spamfilter.system.counters import Counters

RETIRE = signal.SIGUSR1  # take no new connections, but leave the open ones be for a while
Listeners = dict[str, socket.socket]
Chores = dict[str, Callable[[], object]]  # by what each does
REFUSALS = {"milter": milter.TRY_AGAIN, "spamd": spamd.BUSY, "sieve": spamd.BUSY, "check": b""}
REFUSALS |= dict.fromkeys(("listen", "lmtp"), b"421 4.3.2 No worker is running; try later\r\n")
_TICK, _AFTER_A_FAILURE = 0.25, 1.0  # the least seconds between rounds of a chore
_FOLLOWING = 30  # seconds of copying a shared ledger, between other chores
_EXPIRE, _FETCH = "expire the history", "download the sentence model"
_EVERY = {_EXPIRE: 600, _FETCH: 3_600}  # seconds; other chores are done in every round
_COMPLAINT_EVERY = 60
_FIRST = b"Content-Type: text/html\nContent-Disposition: inline\n\n<p>"


def worker(
    settings: Settings, user: str | None, counters: Counters, listeners: Listeners, proxy: Proxy
) -> None:
    with Engine(settings, user, has_keeper=True) as engine:
        service = Service(Reporter(engine, counters, Recorder(settings)))
        asyncio.run(_serve_mail(service, listeners, proxy))


async def _serve_mail(service: Service, listeners: Listeners, proxy: Proxy) -> None:
    loop, engine = asyncio.get_running_loop(), service.engine
    await service.start()
    beating = asyncio.create_task(service.beat(is_worker=True))
    probing = asyncio.create_task(_probe(engine))
    with suppress(SpamfilterError):  # loads the parsers before the first message needs them
        first = await service.examine(_FIRST, Purpose.STAMP)
        await service.read(partial(engine.scanner.scan, first))
    doors = {"spamd": spamd.Spamd(service).handle, "milter": milter.Milter(service).handle}
    doors |= {"sieve": Sieve(service).handle, "check": Handoff(service).handle}
    handlers = {kind: service.guarded(door, REFUSALS[kind]) for kind, door in doors.items()}
    servers = []
    for kind, listener in listeners.items():
        if kind in handlers:
            servers.append(await asyncio.start_server(handlers[kind], sock=listener, backlog=1_024))
        elif kind != "web":
            sessions = partial(Session, proxy, service, kind == "lmtp")
            servers.append(await loop.create_server(sessions, sock=listener, backlog=1_024))
    stop, retire = _on(signal.SIGTERM), _on(RETIRE)
    while not (stop.is_set() or retire.is_set()):
        await asyncio.sleep(0.05)
    if not stop.is_set():  # others take the new connections; at a stop, they are told 421
        for listener in listeners.values():  # asyncio drops what it has accepted if a server closes
            loop.remove_reader(listener)
        await service.linger(stop)
    await service.stop()
    beating.cancel()
    probing.cancel()
    proxy.close()
    for server in servers:
        server.close()


async def _probe(engine: Engine) -> None:
    """At the start. After that, mail has the lists probed hourly."""
    for name, trouble in (await engine.lookups.probe()).items():
        if trouble:
            logs.warning(wording.of_source(name, trouble))


def account(settings: Settings, user: str | None, counters: Counters, which: Account) -> None:
    """Filter one IMAP account. It can stop at any point, once its history is written."""
    recorder = Recorder(settings)

    def stop(*_: object) -> None:
        recorder.close()
        os._exit(0)

    for number in (signal.SIGTERM, RETIRE):
        signal.signal(number, stop)
    with Engine(settings, user, has_keeper=True) as engine:
        accounts.AccountFilter(which, Reporter(engine, counters, recorder)).run_forever()


def _on(*signals: int) -> asyncio.Event:
    event = asyncio.Event()
    for number in signals:
        asyncio.get_running_loop().add_signal_handler(number, event.set)
    return event


def page(settings: Settings, user: str | None, counters: Counters, listeners: Listeners) -> None:
    from spamfilter.web import app  # imported here to keep the workers small

    async def serve(service: Service) -> None:
        await service.start()
        beating = asyncio.create_task(service.beat(is_worker=False))
        await app.serve(service, listeners["web"], _on(signal.SIGTERM, RETIRE))
        beating.cancel()

    with Engine(settings, user) as engine:
        asyncio.run(serve(Service(Reporter(engine, counters, None))))


def watcher(settings: Settings, user: str | None) -> None:
    """Learn from the folders. It leaves replays to the keeper, so no move waits for one."""
    with Engine(settings, user, has_keeper=True) as engine, closing(Watcher(engine)) as watching:
        _repeat(
            {"watch the folders": partial(watching.look, Maildirs(engine).current)}, watching.pause
        )


def keeper(settings: Settings, user: str | None) -> None:
    """Do the daemon's slow work."""
    with Engine(settings, user) as engine:

        def follow() -> None:
            heartbeat.beat(_FOLLOWING if settings.ledger else 0)
            engine.admin.follow(_FOLLOWING)

        chores: Chores = {
            "follow the shared ledger": follow,
            "update the models": engine.admin.keep_models,
            _EXPIRE: engine.history(EVERYONE).expire,
            _FETCH: engine.reader.fetch_meaning,  # in case that did not finish at the start
        }
        _repeat(chores)


def _repeat(chores: Chores, pause: Callable[[], float] = lambda: 0) -> None:
    """Do each in turn, for ever. A signal may end this at any point without harm."""
    os.nice(5)
    due, complain_at = dict.fromkeys(chores, 0.0), dict.fromkeys(chores, 0.0)
    while True:
        for name in (name for name in chores if time.monotonic() >= due[name]):
            heartbeat.beat()
            started = time.monotonic()
            due[name] = started + _EVERY.get(name, 0)
            try:
                chores[name]()
            except (SpamfilterError, OSError, sqlite3.Error) as error:
                now = time.monotonic()
                due[name] = max(
                    due[name], now + min(max(_AFTER_A_FAILURE, 10 * (now - started)), 30)
                )
                if now >= complain_at[name]:
                    complain_at[name] = now + _COMPLAINT_EVERY
                    logs.error(f"cannot {name}; will retry", reason=error)
        time.sleep(max(_TICK, pause()))
