"""Filtering one IMAP account, either in a single pass or continuously."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from spamfilter.config.settings import Account
from spamfilter.engine import Engine, check_label
from spamfilter.engine.reporter import Reporter
from spamfilter.errors import ConfigError, SpamfilterError, TemporaryError
from spamfilter.mailboxes.folders import INBOX, SENT, UNSURE, Folder
from spamfilter.mailboxes.imap import ImapFolder
from spamfilter.mailboxes.imap_connection import TROUBLE, Connection
from spamfilter.sorting.sorter import Layout, Sorter
from spamfilter.sorting.watcher import Watcher
from spamfilter.system import heartbeat, logs

_PAUSE = 60  # seconds between passes; IDLE reports new mail sooner, but only in the inbox
_AFTER_A_FAILURE, _MID_MOVE = 30, 3
_LONGEST_RETRY = 300
_RETRY_WHEN_REFUSED = 900  # providers lock an account after many wrong passwords
_TRIES = 4  # connection attempts in a single pass


def layout_of(connection: Connection, engine: Engine, *, creates: bool = False) -> Layout:
    account, owner = connection.account, engine.directory.person(connection.account.owner)

    def folder(path: str, role: str, is_ours: bool = False) -> Folder:
        if not connection.has(path) and not is_ours:
            raise ConfigError(f"the server has no folder {path!r}; create it, or mend the name")
        if not connection.has(path) and creates:
            connection.client.create_folder(path)
            connection.client.subscribe_folder(path)
        return ImapFolder(connection, path, role, owner)

    ours = {account.junk, account.unsure, *account.ham, *account.categories.values()}
    spam = [account.junk] if account.junk else []
    spam += [path for path in connection.used_for("spam") if path not in ours]
    if not spam:
        raise ConfigError("the server marks no folder as Junk; name one with --junk")
    for path in (path for path in account.ham if not connection.has(path)):
        logs.warning("the server has no such folder; take it out of ham", folder=path)
    # Gmail's All Mail holds the inbox too, so what is in it is good only once it is read and kept.
    everything, ham = connection.used_for("all"), filter(connection.has, account.ham)
    others = [folder(path, INBOX if path in everything else "ham") for path in ham]
    sent = [account.sent] if account.sent else connection.used_for("sent")
    return Layout(
        account.place,
        folder("INBOX", INBOX),
        folder(spam[0], "spam"),
        [*(folder(x, "spam") for x in spam[1:]), *others, *(folder(x, SENT) for x in sent)],
        folder(account.unsure, UNSURE, True) if account.unsure else None,
        {x: folder(path, check_label(x), True) for x, path in account.categories.items()},
        account.rescue,
    )


class AccountFilter:
    def __init__(self, account: Account, reporter: Reporter, *, dry_run: bool = False) -> None:
        self._connection = Connection(account)
        self._reporter = reporter
        self._dry_run = dry_run
        self._watcher = Watcher(reporter.engine)
        self._sorter: Sorter | None = None
        self._budget_name = f"downloaded:{account.name}".encode()
        self._kept_budget = ""

    def close(self) -> None:
        with suppress(TemporaryError):  # the cause has already been reported
            self._keep_budget()
        self._connection.close()
        self._watcher.close()

    def once(self, job: Callable[[Sorter], None] = Sorter.catch_up) -> Sorter:
        """Run `job`, reconnecting a few times in case one message makes the server hang up."""
        for tries_left in reversed(range(_TRIES)):
            try:
                job(sorter := self._connect())
                break
            except TROUBLE as error:
                if not tries_left:
                    raise self._connection.trouble(error) from None
                logs.warning(
                    "will connect again", account=self._connection.account.name, reason=error
                )

        return sorter

    def run_forever(self) -> None:
        retry = 1
        while True:
            try:
                sorter = self._connect()
                while True:
                    self._pass(sorter)
                    retry = 1
            except (*TROUBLE, SpamfilterError) as error:
                is_refused = isinstance(error, ConfigError) and retry > 4
                pause = _RETRY_WHEN_REFUSED if is_refused else retry
                name = self._connection.account.name
                logs.warning("will connect again", account=name, reason=error, seconds=pause)
            self._connection.close()
            heartbeat.beat(pause)
            time.sleep(pause)
            retry = min(2 * retry, _LONGEST_RETRY)

    def _pass(self, sorter: Sorter) -> None:
        failures, has_more = sorter.failures, sorter.step()
        self._keep_budget()
        if not has_more:
            inbox = sorter.layout.inbox
            assert isinstance(inbox, ImapFolder)
            pause = _AFTER_A_FAILURE if sorter.failures > failures else _PAUSE
            pause = _MID_MOVE if self._watcher.awaits_a_move else pause
            self._watcher.awaits_a_move = False
            heartbeat.beat(pause)
            self._connection.wait(pause, inbox.next_uid)

    def _connect(self) -> Sorter:
        heartbeat.beat()
        self._connection.connect()
        if self._sorter is None:
            database = self._watcher.database
            self._kept_budget = database.run(lambda: database.fact(self._budget_name)) or "[0, 0]"
            day, size = json.loads(self._kept_budget)
            self._connection.downloaded = day, size
            creates = not (self._dry_run or self._reporter.engine.settings.trial)
            layout = layout_of(self._connection, self._reporter.engine, creates=creates)
            self._sorter = Sorter(
                "imap", layout, self._watcher, self._reporter, dry_run=self._dry_run
            )
        return self._sorter

    def _keep_budget(self) -> None:
        database, spent = self._watcher.database, json.dumps(self._connection.downloaded)
        if self._sorter and spent != self._kept_budget:
            database.run(lambda: database.set_fact(self._budget_name, spent))
            self._kept_budget = spent


@contextmanager
def opened(account: Account, engine: Engine) -> Iterator[Layout]:
    """Log in, and find the folders."""
    with closing(Connection(account)) as connection:
        connection.connect()
        try:
            yield layout_of(connection, engine)
        except TROUBLE as error:
            raise connection.trouble(error) from None
