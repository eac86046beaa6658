"""What `doctor` checks, from the config file to the next mail server."""

import asyncio
import errno
import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Sequence
from functools import partial

from spamfilter.config import running
from spamfilter.config.addresses import Address
from spamfilter.config.owners import EVERYONE
from spamfilter.daemon import sockets, supervisor
from spamfilter.engine import Engine, History, WatcherDatabase, wording
from spamfilter.engine.wording import counted
from spamfilter.errors import SpamfilterError
from spamfilter.listeners.proxy.proxy import Proxy
from spamfilter.listeners.proxy.relay import Relay
from spamfilter.mailboxes.folders import Folder
from spamfilter.setup import survey, unattended
from spamfilter.setup.site import chain
from spamfilter.setup.site.chain import Findings
from spamfilter.sorting import accounts, unfiled, unlearned
from spamfilter.sorting.patterns import Maildirs
from spamfilter.system import side_file
from spamfilter.system.data_folder import nearest

_LEAST_ROOM = 1 << 17  # bytes, for a lesson or a message


def findings(open_engine: Callable[[], Engine], address: str | None) -> Findings:
    """Each is "ok", "note" or "wrong", with its text. Test mail goes to `address`, if given."""
    try:
        engine = open_engine()
    except SpamfilterError as error:
        yield "wrong", str(error)
        return
    with engine:
        path = engine.settings.config
        yield "ok", f"the config file {path} is valid" if path else "no config file; using defaults"
        for check in (
            _permissions,
            _store,
            _files,
            _meaning,
            _lookups,
            _folders,
            _accounts,
            _unlearned,
            _listeners,
            _next_hop,
            partial(_chain, address=address),
        ):
            try:
                yield from check(engine)
            except (SpamfilterError, OSError) as error:
                yield "wrong", str(error)


def _is_public(path: str) -> bool:
    try:
        return bool(os.stat(path).st_mode & 0o004)
    except FileNotFoundError:
        return False


def _permissions(engine: Engine) -> Findings:
    settings, root = engine.settings, engine.settings.data_dir
    if not os.path.exists(root):
        yield "note", f"there is no store in {root} yet; `spamfilter init` or `train` makes one"
        return
    # A running daemon's journals and drafts come and go, and one that has gone is no fault.
    paths = [entry.path for entry in os.scandir(root)]
    denied = (path for path in (root, *paths) if not os.access(path, os.R_OK | os.W_OK))
    if closed := [*filter(os.path.exists, denied)]:
        remedy = f"run as its owner, or join its group and run `chmod -R g+rwX {root}`"
        yield "wrong", f"this user cannot write {closed[0]}; {remedy}"
    elif cause := _why_unwritable(root):
        yield "wrong", f"cannot write to {root}: {cause}"
    else:
        yield "ok", f"this user can read and write {root}"
    if os.stat(root).st_mode & 0o001 and any(map(_is_public, paths)):
        yield "note", f"everyone can read the store; run `chmod -R o= {root}`"
    secrets = [settings.relay_password_file, settings.tls_key]
    secrets += [account.password_file for account in settings.all_accounts()]
    for path in filter(None, secrets):
        if os.stat(path).st_mode & 0o004:
            yield "note", f"everyone can read {path}; run `chmod o= {path}`"


def _why_unwritable(folder: str) -> str | None:
    """Really write. Root could still use the blocks that are kept for it, so look at those too."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(_LEAST_ROOM))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return f"{error.strerror}; {'free some space' if is_full else 'check its path and owner'}"
    disk = shutil.disk_usage(folder)
    return "the disk is full; free some space" if disk.total and not disk.free else None


def _store(engine: Engine) -> Findings:
    engine.admin.follow()
    for path in engine.admin.verify():
        yield "wrong", f"the snapshot {path} was damaged, and is made anew; check the disk"
    status = engine.progress(engine.owner).status()  # which rebuilds the snapshot, if need be
    overview = engine.overview(EVERYONE)
    (users, theirs), total = overview.of_users(), sum(overview.by_label().values())
    personal = f", {sum(theirs.values()):,} of them from {counted(users, 'user')}" if users else ""
    yield "ok", f"the ledger {status['ledger']} has {counted(total, 'lesson')}{personal}"
    if meanwhile := wording.while_learning(status):
        if users and not (engine.settings.pool or status["user"]):
            yield "note", "new users start afresh; with pool = true, the others' lessons serve them"
        flags = " ".join(f"--{kind} PATH" for kind, count in status["needs"].items() if count)
        yield "note", f"{meanwhile}; run `spamfilter train {flags}`"


def _files(engine: Engine) -> Findings:
    remedies = {
        WatcherDatabase.FILE: f"rename it {WatcherDatabase.DAMAGED}",
        History.FILE: "delete it",
    }
    for name, remedy in remedies.items():
        if damage := side_file.damage_in(engine.folder, name):
            problem = f"{engine.folder.path(name)} is damaged ({damage})"
            yield "wrong", f"{problem}; {remedy} and restart the daemon, which loses no lesson"


def _meaning(engine: Engine) -> Findings:
    if engine.settings.meaning:
        engine.reader.verify_meaning()
        yield "ok", f"the sentence model {engine.settings.meaning} works"


def _lookups(engine: Engine) -> Findings:
    for name, trouble in engine.lookups.troubles().items():
        yield "wrong" if trouble else "ok", wording.of_source(name, trouble)


def _folders(engine: Engine) -> Findings:
    if maildirs := Maildirs(engine):
        yield from (("note", warning) for warning in maildirs.verify())
        if closed := maildirs.unreadable():
            yield from (("wrong", problem) for problem in closed)
            return
        there = [folder for folder in maildirs.current() if os.path.isdir(folder.name)]
        yield "ok", f"folders to learn from: {len(there)}"
        yield from _proposals(engine, there)


def _accounts(engine: Engine) -> Findings:
    for account in engine.settings.all_accounts():
        try:
            with accounts.opened(account, engine) as layout:
                yield "ok", f"the account {account.name} lets us in, and has its folders"
                yield from _proposals(engine, [layout.inbox])
            if trouble := unattended.trouble(account):
                yield "wrong" if unattended.is_enabled() else "note", trouble
        except SpamfilterError as error:
            yield "wrong", f"the account {account.name}: {error}"


def _unlearned(engine: Engine) -> Findings:
    if waiting := unlearned.in_words(unlearned.counts(engine), engine.settings.settle_days):
        yield "note", waiting
    yield from (("note", warning) for warning in unfiled.warnings(engine))


def _proposals(engine: Engine, folders: Sequence[Folder]) -> Findings:
    found = survey.Survey(survey.newest(folders)).about_authserv(engine.settings)
    yield from [("note", found)] if found else []


def _listeners(engine: Engine) -> Findings:
    wanted = sockets.configured(engine.settings)
    supervisor.check_listeners(engine.settings, wanted)
    found = running.find(engine.folder)
    live = {kind: Address.parse(at) for kind, at in found["listeners"].items()} if found else {}
    for kind, address in (wanted | live).items():
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                if address.path:
                    probe.connect(address.path)
                else:
                    socket.create_connection((address.host, address.port), 3).close()
                answers = True
            except OSError:
                answers = False
        if answers and kind in live:
            yield "ok", f"--{kind} {address} is listening"
        elif answers:
            yield "wrong", f"another program has --{kind} {address}; stop it, or choose another"
        else:
            remedy = "send the daemon SIGHUP" if found else "start `spamfilter serve`"
            yield "wrong" if found else "note", f"nothing listens on --{kind} {address}; {remedy}"


def _next_hop(engine: Engine) -> Findings:
    settings = engine.settings
    if settings.deliver:
        if cause := _why_unwritable(nearest(settings.deliver)):
            yield "wrong", f"cannot store mail in {settings.deliver}: {cause}"
        else:
            yield "ok", f"mail can be stored in {settings.deliver}"
    if route := Proxy(settings).route:
        relay, address = Relay(route), route.address

        async def greet() -> None:
            await relay.connect()
            relay.close()

        asyncio.run(greet())
        if relay.trouble:
            yield "wrong", f"the next hop {address} failed: {relay.trouble}; start or mend it"
        else:
            yield "ok", f"the next hop {address} answers"


def _chain(engine: Engine, address: str | None) -> Findings:
    if address:
        yield from chain.prove(engine, address)
    elif engine.settings.postfix:
        engine.directory.recipients(["postmaster"])
        yield "ok", f"the tables of Postfix in {engine.settings.postfix} can be read"
        yield "note", "no mail was sent; add --to ADDRESS to prove the whole chain"
