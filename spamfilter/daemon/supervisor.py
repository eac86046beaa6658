"""The supervisor: it opens the sockets, and has children.py run what is in jobs.py.

It has no threads and no open database, so it is safe to fork. SIGHUP starts a new set of processes
with the new settings, and lets the old ones finish their mail; the sockets stay open throughout.
"""

import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from spamfilter.config import running
from spamfilter.config.addresses import Address
from spamfilter.config.places import is_pattern
from spamfilter.config.settings import LISTENERS, Settings
from spamfilter.daemon import jobs, sockets
from spamfilter.daemon.children import SIGNALS, Children, Job
from spamfilter.engine import Engine
from spamfilter.errors import ConfigError, SpamfilterError, TemporaryError, UsageError
from spamfilter.listeners.handoff import SOCKET_NAME
from spamfilter.listeners.proxy.proxy import Proxy
from spamfilter.mailboxes import delivering
from spamfilter.sorting.patterns import Maildirs
from spamfilter.system import logs
from spamfilter.system.counters import Counters
from spamfilter.system.data_folder import DataFolder

_UNSERVED = 3  # seconds that clients may wait for a worker to be replaced
_CATCHING_UP = 5  # seconds of copying a shared ledger before the start; the keeper does the rest
_FETCHING = 20  # and of fetching the sentence model


class Daemon:
    def __init__(self, load_settings: Callable[[], Settings], user: str | None) -> None:
        self._load_settings = load_settings
        self._user = user
        self._counters = Counters()
        self._children = Children(self._counters)
        self._listeners: jobs.Listeners = {}
        self._served = 0.0  # when a worker last showed that it was serving
        self._inherited: dict[str, socket.socket] | None = None
        self._opened: dict[Address, socket.socket] = {}
        self._claim = ExitStack()
        self._claimed = ""
        self._announced = ExitStack()
        self._is_announced = False
        self._settings = Settings()  # those in force
        self._facts: dict[str, str] = {}  # each listener's address

    def run(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        signal.signal(signal.SIGCHLD, lambda *_: None)  # some systems drop a signal that is ignored
        try:
            self._start(self._load_settings())
            signal.setitimer(signal.ITIMER_REAL, 1, 1)
            while (received := signal.sigwait(SIGNALS)) not in (signal.SIGTERM, signal.SIGINT):
                if received == signal.SIGHUP:
                    self._reload(self._reloaded)
                elif not self._is_announced and self._announce(self._settings, self._facts):
                    self._reload(lambda: self._settings)  # the disk has room again
                self._children.tend()
                self._answer_for_the_workers()
            sockets.notify_systemd("STOPPING=1")
        finally:
            self._children.replace_all([], signal.SIGTERM)
            self._close_all_but(set())
            self._children.wait()
            self._claim.close()
            self._announced.close()
        logs.info("stopped")

    def _start(self, settings: Settings) -> None:
        wanted = sockets.configured(settings)
        if self._inherited is None:
            self._inherited = sockets.inherited(wanted)
        wanted |= {kind: sockets.address_of(each) for kind, each in self._inherited.items()}
        if not (wanted or settings.has_folders or settings.all_accounts()):
            raise UsageError("nothing to serve; give one of --" + ", --".join(LISTENERS))
        check_listeners(settings, wanted)
        proxy = Proxy(settings)
        logs.set_up(settings.log_format)
        mode = int(settings.socket_mode, 8)
        modes = {"sieve": 0o666}  # each account's deliveries use it, and it checks who is asking
        listeners = {
            kind: self._inherited.get(kind) or self._open(kind, address, modes.get(kind, mode))
            for kind, address in wanted.items()
        }
        facts = {kind: str(sockets.address_of(each)) for kind, each in listeners.items()}
        self._prepare_store(settings, listeners, facts)

        self._close_all_but(set(listeners.values()))
        self._settings, self._facts = settings, facts
        self._listeners, self._served = listeners, time.monotonic()
        shared = settings, self._user, self._counters
        worker = Job("worker", partial(jobs.worker, *shared, listeners, proxy))
        planned = [worker] * settings.workers
        planned.append(Job("keeper", partial(jobs.keeper, settings, self._user), patience=2))
        if settings.has_folders:
            planned.append(Job("watcher", partial(jobs.watcher, settings, self._user), patience=2))
        for account in settings.all_accounts():
            planned.append(Job("account", partial(jobs.account, *shared, account), patience=2))
        if "web" in listeners:
            planned.append(Job("page", partial(jobs.page, *shared, listeners)))
        self._children.replace_all(planned, jobs.RETIRE)
        logs.info("ready", **facts, store=settings.data_dir)
        if "web" in listeners:  # the link holds the token, so it stays out of the log
            logs.info("`spamfilter status` prints the link to the review page")
        sockets.notify_systemd("READY=1")

    def _answer_for_the_workers(self) -> None:
        """While no worker can be started, tell clients to try again."""
        self._served = max(self._served, time.monotonic() - self._counters.seconds_since_serving())
        if not self._children.has("worker") and time.monotonic() > self._served + _UNSERVED:
            for kind in self._listeners.keys() & jobs.REFUSALS.keys():
                sockets.turn_away(self._listeners[kind], jobs.REFUSALS[kind])

    def _reloaded(self) -> Settings:
        """A write that failed leaves a file that is empty or cut short, and yet is valid."""
        old, new = self._settings, self._load_settings()
        remedy = "mend the file or, if that is meant, restart the daemon"
        if old.in_file and not new.in_file:
            raise ConfigError(f"{old.config} has no settings left; {remedy}")
        if old.takes_mail and not new.takes_mail:
            raise ConfigError(f"{old.config} no longer names a listener for mail; {remedy}")
        for name in {"data_dir", "ledger"} & old.in_file - new.in_file:
            if getattr(new, name) != getattr(old, name):
                raise ConfigError(f"{old.config} no longer names {name}, the store; {remedy}")
        return new

    def _reload(self, settings: Callable[[], Settings]) -> None:
        sockets.notify_systemd(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1_000}")
        in_use = set(self._opened.values())
        try:
            self._start(settings())
        except (SpamfilterError, OSError) as error:
            self._close_all_but(in_use)
            logs.error("keeping the old settings", reason=error)
            sockets.notify_systemd("READY=1")

    def _prepare_store(
        self, settings: Settings, listeners: jobs.Listeners, facts: dict[str, str]
    ) -> None:
        """Wrong settings stop the daemon. A store in trouble does not: mail must flow."""
        with Engine(settings, self._user) as engine:
            if settings.deliver and not is_pattern(settings.deliver):
                try:
                    delivering.create(settings.deliver)
                except OSError as error:
                    problem = f"cannot make the maildir {settings.deliver}: {error.strerror}"
                    raise ConfigError(f"{problem}; check the path and its permissions") from None
            try:
                maildirs = Maildirs(engine)
                warnings = [*maildirs.verify(), *maildirs.unreadable()]
            except TemporaryError as error:
                warnings = [str(error)]
            for warning in filter(None, [*warnings, engine.reader.fetch_meaning(_FETCHING)]):
                logs.warning(warning)
            if "web" in listeners:
                running.token(engine.folder)
            self._announce(settings, facts)
            try:
                if not (settings.ledger or engine.admin.ledger_id()):
                    engine.admin.create()
                engine.admin.catch_up(_CATCHING_UP)
                self._take_over(engine.folder, listeners)
                engine.admin.update_model()
            except (SpamfilterError, OSError) as error:
                logs.error("the store is in trouble; mail still flows", reason=error)

    def _announce(self, settings: Settings, facts: dict[str, str]) -> bool:
        """Make the daemon show in `status`. False if the store's disk cannot be written."""
        self._announced.close()
        try:
            running.announce(DataFolder(settings.data_dir), facts, settings, self._announced)
            self._is_announced = True
        except OSError:
            self._announced.close()
            self._is_announced = False
        return self._is_announced

    def _take_over(self, folder: DataFolder, listeners: jobs.Listeners) -> None:
        """The first daemon on a store is the one that `check` finds."""
        if self._claimed != folder.root:
            self._claim.close()
            self._claimed = ""
            if not running.claim(folder, self._claim):
                return
            self._claimed = folder.root
        address = Address(path=folder.path(SOCKET_NAME))
        with suppress(SpamfilterError):  # if the path is too long for a socket, `check` works alone
            listeners["check"] = self._open("data-dir", address, 0o600)
            folder.adopt(address.path)

    def _open(self, kind: str, address: Address, mode: int) -> socket.socket:
        """Port 0 means any free port, so there the kind tells two sockets apart."""
        key = address if address.path or address.port else Address(f"{kind} {address.host}")
        if key not in self._opened:
            self._opened[key] = sockets.open_listener(kind, address, mode)
        return self._opened[key]

    def _close_all_but(self, kept: set[socket.socket]) -> None:
        for address, listener in list(self._opened.items()):
            if listener not in kept:
                self._opened.pop(address).close()
                with suppress(OSError):
                    os.unlink(address.path)


def check_listeners(settings: Settings, wanted: dict[str, Address]) -> None:
    proxied = {"listen", "lmtp"} & wanted.keys()
    if settings.relay and settings.deliver:
        raise UsageError("give --relay or --deliver, not both")
    if proxied and not (settings.relay or settings.deliver):
        raise UsageError("mail needs somewhere to go; add --relay ADDRESS or --deliver MAILDIR")
    if not proxied and (settings.relay or settings.deliver):
        raise UsageError("nothing would receive mail; add --listen ADDRESS or --lmtp ADDRESS")
    fixed = [address for address in wanted.values() if address.path or address.port]
    if len(set(fixed)) < len(fixed):
        raise ConfigError("two listeners have the same address; give each its own")
    if settings.relay and Address.parse(settings.relay)._replace(lmtp=False) in fixed:
        raise ConfigError(f"--relay {settings.relay} is our own listener; name the next server")
    if "sieve" in wanted and not wanted["sieve"].path:
        raise ConfigError("--sieve must know who is asking; give it a unix:PATH")
    for kind, address in wanted.items():
        if not settings.allow:
            sockets.require_loopback(kind, address)
