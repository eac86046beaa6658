"""The supervisor: it opens the sockets, forks what is in processes.py, and replaces any that die
or stop answering.

It has no threads and no open database, so it is safe to fork. SIGHUP starts a new set of processes
with the new settings, and lets the old ones finish their mail; the sockets stay open throughout.
"""

import ctypes
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from typing import NamedTuple

from spamfilter import logs, running
from spamfilter.addresses import Address
from spamfilter.daemon import processes, sockets
from spamfilter.data_folder import DataFolder
from spamfilter.engine import Engine
from spamfilter.errors import ConfigError, SpamfilterError, UsageError
from spamfilter.history.counters import ROWS, Counters
from spamfilter.listeners.handoff import SOCKET_NAME
from spamfilter.mailboxes import delivering
from spamfilter.mailboxes.patterns import Maildirs
from spamfilter.settings import Settings
from spamfilter.smtp.proxy import Proxy

_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD, signal.SIGALRM}
_SILENCE = 15  # seconds. A worker's loop beats five times in each.
_LAST_CALL = 70  # seconds after SIGTERM, by which a worker that is well has ended
_CATCHING_UP = 5  # seconds of copying a shared ledger before the start; the keeper does the rest
_FETCHING = 20  # and of fetching the sentence model


class _Child(NamedTuple):
    run: Callable[[], None]
    row: int  # of the counters
    started: float


class Daemon:
    def __init__(self, load_settings: Callable[[], Settings], user: str | None) -> None:
        self._load_settings = load_settings
        self._user = user
        self._counters = Counters()
        self._lifeline = os.pipe()
        self._inherited: dict[str, socket.socket] | None = None
        self._opened: dict[Address, socket.socket] = {}
        self._children: dict[int, _Child] = {}
        self._leaving: dict[int, _Child] = {}
        self._claim = ExitStack()
        self._claimed = ""
        self._announced = ExitStack()

    def run(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        signal.signal(signal.SIGCHLD, lambda *_: None)  # some systems drop a signal that is ignored
        try:
            self._start()
            signal.setitimer(signal.ITIMER_REAL, 1, 1)
            while (received := signal.sigwait(_SIGNALS)) not in (signal.SIGTERM, signal.SIGINT):
                if received == signal.SIGHUP:
                    self._reload()
                self._kill_the_stuck()
                self._replace_the_dead()
            sockets.notify_systemd("STOPPING=1")
        finally:
            self._dismiss_children(signal.SIGTERM)
            self._close_all_but(set())
            deadline = time.monotonic() + _LAST_CALL
            while self._leaving:
                self._kill_the_stuck(is_last_call=time.monotonic() > deadline)
                self._replace_the_dead()
                time.sleep(0.01)
            self._claim.close()
            self._announced.close()
        logs.info("stopped")

    def _start(self) -> None:
        settings = self._load_settings()
        wanted = sockets.configured(settings)
        if self._inherited is None:
            self._inherited = sockets.inherited(wanted)
        wanted |= {kind: sockets.address_of(each) for kind, each in self._inherited.items()}
        check_listeners(settings, wanted)
        proxy = Proxy(settings)
        logs.set_up(settings.log_format)
        mode = int(settings.socket_mode, 8)
        listeners = {
            kind: self._inherited.get(kind) or self._open(kind, address, mode)
            for kind, address in wanted.items()
        }
        facts = {kind: str(sockets.address_of(each)) for kind, each in listeners.items()}
        self._prepare_store(settings, listeners, facts)

        self._dismiss_children(processes.RETIRE)
        self._close_all_but(set(listeners.values()))
        shared = settings, self._user, self._counters
        for _ in range(settings.workers):
            self._fork(partial(processes.worker, *shared, listeners, proxy))
        self._fork(partial(processes.keeper, settings, self._user))
        for account in settings.all_accounts():
            self._fork(partial(processes.account, *shared, account))
        if "web" in listeners:
            self._fork(partial(processes.page, *shared, listeners))
        logs.info("ready", **facts, store=settings.data_dir)
        if "web" in listeners:  # the link holds the token, so it stays out of the log
            logs.info("`spamfilter status` prints the link to the review page")
        sockets.notify_systemd("READY=1")

    def _reload(self) -> None:
        sockets.notify_systemd(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1_000}")
        in_use = set(self._opened.values())
        try:
            self._start()
        except (SpamfilterError, OSError) as error:
            self._close_all_but(in_use)
            logs.error("keeping the old settings", reason=error)
            sockets.notify_systemd("READY=1")

    def _prepare_store(
        self, settings: Settings, listeners: processes.Listeners, facts: dict[str, str]
    ) -> None:
        """Wrong settings stop the daemon. A store in trouble does not: mail must flow."""
        with Engine(settings, self._user) as engine:
            if settings.deliver:
                try:
                    delivering.create(settings.deliver)
                except OSError as error:
                    problem = f"cannot make the maildir {settings.deliver}: {error.strerror}"
                    raise ConfigError(f"{problem}; check the path and its permissions") from None
            maildirs = Maildirs(engine)
            for warning in [
                *maildirs.verify(),
                *maildirs.unreadable(),
                engine.fetch_meaning(_FETCHING),
            ]:
                if warning:
                    logs.warning(warning)
            if "web" in listeners:
                running.token(engine.folder)
            try:
                engine.catch_up(_CATCHING_UP)
                self._take_over(engine.folder, listeners, facts)
                engine.tidy()
            except (SpamfilterError, OSError) as error:
                logs.error("the store is in trouble; mail still flows", reason=error)

    def _take_over(
        self, folder: DataFolder, listeners: processes.Listeners, facts: dict[str, str]
    ) -> None:
        """Every daemon on a store shows in `status`. The first is the one that `check` finds."""
        self._announced.close()
        running.announce(folder, facts, self._announced)
        if self._claimed != folder.root:
            self._claim.close()
            self._claimed = ""
            if not running.claim(folder, self._claim):
                return
            self._claimed = folder.root
        address = Address(path=folder.path(SOCKET_NAME))
        with suppress(SpamfilterError):  # the path may be too long for a socket; `check` manages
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

    def _dismiss_children(self, how: int) -> None:
        self._leaving |= self._children
        for pid in self._leaving:
            os.kill(pid, how)
        self._children = {}

    def _kill_the_stuck(self, *, is_last_call: bool = False) -> None:
        for pid, child in (self._children | self._leaving).items():
            if is_last_call or self._counters.silence_of(child.row) > _SILENCE:
                logs.error("a process is stuck and is killed", pid=pid)
                os.kill(pid, signal.SIGKILL)
                self._counters.retire(child.row)

    def _replace_the_dead(self) -> None:
        for pid in [*self._children, *self._leaving]:
            ended, status = os.waitpid(pid, os.WNOHANG)
            if ended:
                self._counters.retire((self._children | self._leaving)[pid].row)
            if ended and not self._leaving.pop(pid, None):
                child = self._children.pop(pid)
                facts = {"pid": pid, "status": os.waitstatus_to_exitcode(status)}
                logs.error("a process died and is replaced", **facts)
                time.sleep(max(child.started + 1 - time.monotonic(), 0))  # in case it dies again
                self._fork(child.run)

    def _fork(self, run: Callable[[], None]) -> None:
        taken = {child.row for child in (self._children | self._leaving).values()}
        row = next(row for row in count() if row not in taken) % ROWS
        if pid := os.fork():
            self._children[pid] = _Child(run, row, time.monotonic())
            return
        try:
            self._counters.row = row
            os.close(self._lifeline[1])
            _ask_to_die_with_parent()
            threading.Thread(target=self._die_with_supervisor, daemon=True).start()
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to everyone
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
            sys.setswitchinterval(0.001)  # so that a thread at work seldom keeps the loop waiting
            run()
            os._exit(0)
        except BaseException:
            logs.error("a process failed", is_bug=True)
        os._exit(os.EX_SOFTWARE)

    def _die_with_supervisor(self) -> None:
        """After `kill -9`, no orphan may keep the ports. Nothing that got 250 is in memory."""
        os.read(self._lifeline[0], 1)
        os._exit(os.EX_SOFTWARE)


def _ask_to_die_with_parent() -> None:
    """On Linux the kernel sees to it, even for a process that is stuck inside a C call."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG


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
    for kind, address in wanted.items():
        if not settings.allow:
            sockets.require_loopback(kind, address)
