"""Two accounts that share a model, as a person handles them: in maildirs, or on Dovecot."""

import os
import time
from contextlib import closing
from itertools import count

from spamfilter import config
from spamfilter.config.owners import SITE
from spamfilter.engine import Engine
from spamfilter.engine.reporter import Reporter
from spamfilter.sorting import accounts, patterns, refiling
from spamfilter.sorting.locating import Locator, Sought
from spamfilter.sorting.sorter import Sorter
from spamfilter.sorting.watcher import Watcher
from spamfilter.system.counters import Counters
from tests.support.mail import crlf, examined, maildir

USERS = ("sam", "kim")
FOLDERS = ("INBOX", "Junk", "Spam", "Junk.Archive", "Archive", "Old", "Trash")
READ = "\\Seen"
_LETTERS = {READ: "S", "$Junk": "a", "Junk": "b", "NonJunk": "c"}


class Mailboxes:
    """Each `look` is by a program that starts afresh."""

    def __init__(self, store):
        self.flags = {"data_dir": store}

    def engine(self, **flags):
        engine = Engine(config.load(self.flags | flags))
        engine.folder.is_durable = False
        return engine

    def lesson(self, raw):
        with self.engine() as engine:
            known = engine.teaching(SITE).known(*examined(raw).identities)
        return known and known.label

    def where(self, raw, user="sam"):
        return [name for name in FOLDERS for each in self.holds(name, user) if each == raw]

    def refile(self, raw, wanted, user="sam"):
        """As the review page does: to where a label belongs, or back from an earlier result."""
        sought = Sought((SITE,), examined(raw).identities[0], self.place(user), time.time())
        with self.engine() as engine:
            if isinstance(wanted, str):
                return refiling.refile(Locator(engine), [sought], wanted)[sought]
            return refiling.move_back(Locator(engine), {sought: wanted.before})[sought]


class Sorted(Mailboxes):
    """Laid out as mbsync does, and sorted by `spamfilter sort`."""

    files = True

    def __init__(self, store, root):
        super().__init__(store)
        self.root, self._names = root, count()
        for path in (root / user / name for user in USERS for name in FOLDERS):
            (maildir(path) / "dovecot-keywords").write_text("0 $Junk\n1 Junk\n2 NonJunk\n")

    def place(self, user):
        return str(self.root / user)

    def look(self, **flags):
        with self.engine(**flags) as engine:
            for user in USERS:
                layout = patterns.layout_of(engine, self.place(user), SITE)
                with closing(Watcher(engine)) as watcher:
                    judge = Reporter(engine, Counters(), None)
                    Sorter("sort", layout, watcher, judge, dry_run=False).catch_up()

    def add(self, name, raw, *flags, user="sam"):
        path = self._new_path(name, "".join(map(_LETTERS.get, flags)), user, "new")
        path.write_bytes(raw)
        return path

    def holds(self, name, user="sam"):
        return [path.read_bytes() for path in self._files(name, user)]

    def mark(self, name, raw, flag, user="sam"):
        path = self._path(name, raw, user)
        key, _, letters = path.name.partition(":2,")
        letters = "".join(sorted({*letters, _LETTERS[flag]}))
        path.rename(path.parents[1] / f"cur/{key}:2,{letters}")

    def copy(self, source, target, raw, user="sam"):
        path = self._path(source, raw, user)
        os.link(path, self._new_path(target, path.name.partition(":2,")[2], user, "cur"))

    def delete(self, name, raw, user="sam"):
        self._path(name, raw, user).unlink()

    def move(self, source, target, raw, user="sam"):
        self.copy(source, target, raw, user), self.delete(source, raw, user)

    def _files(self, name, user):
        return sorted((self.root / user / name).glob("[cn][ue][rw]/*"))

    def _path(self, name, raw, user):
        return next(path for path in self._files(name, user) if path.read_bytes() == raw)

    def _new_path(self, name, letters, user, place):
        time.sleep(0.011)  # a file's ctime moves in steps
        return self.root / user / name / f"{place}/{next(self._names)}:2,{letters}"


class Watched(Sorted):
    """One watcher for both, and nothing that files mail."""

    files = False

    def __init__(self, store, root):
        super().__init__(store, root)
        roles = {"inbox": ["INBOX"], "spam": ["Junk", "Spam"], "ham": ["Archive"]}
        for role, names in roles.items():
            self.flags[role] = [root / user / name for user in USERS for name in names]

    def look(self, **flags):
        with self.engine(**flags) as engine, closing(Watcher(engine)) as watcher:
            watcher.catch_up(patterns.Maildirs(engine).current())


class OnDovecot(Mailboxes):
    files = True

    def __init__(self, store, dovecot, clients):
        """The folders are emptied."""
        super().__init__(store)
        self.clients, self.server = clients, f"127.0.0.1:{dovecot.plain_port}"
        for client in clients.values():
            for name in FOLDERS:
                client.folder_exists(name) or client.create_folder(name)
                client.select_folder(name)
                client.delete_messages(client.search()), client.expunge()

    def engine(self, **flags):
        login = f'server = "{self.server}"\ntls = "none"\npassword_command = "echo secret"'
        tables = "".join(f'[[accounts]]\n{login}\nham = ["Archive"]\nuser = "{x}"\n' for x in USERS)
        engine = Engine(config.combine("", tables.encode(), {}, self.flags | flags))
        engine.folder.is_durable = False
        return engine

    def place(self, user):
        return f"imap:{user}@{self.server}"

    def look(self, **flags):
        with self.engine(**flags) as engine:
            for account in engine.settings.accounts:
                with closing(
                    accounts.AccountFilter(account, Reporter(engine, Counters(), None))
                ) as running:
                    running.once()

    def add(self, name, raw, *flags, user="sam"):
        self.clients[user].append(name, crlf(raw), flags)

    def holds(self, name, user="sam"):
        return list(self._bodies(name, user).values())

    def mark(self, name, raw, flag, user="sam"):
        self.clients[user].add_flags(self._uid(name, raw, user), [flag])

    def copy(self, source, target, raw, user="sam"):
        self.clients[user].copy(self._uid(source, raw, user), target)

    def delete(self, name, raw, user="sam"):
        self.clients[user].delete_messages(self._uid(name, raw, user))
        self.clients[user].expunge()

    def move(self, source, target, raw, user="sam"):
        self.clients[user].move(self._uid(source, raw, user), target)

    def _bodies(self, name, user):
        client = self.clients[user]
        found = client.select_folder(name)[b"EXISTS"] and client.fetch(
            client.search(), "BODY.PEEK[]"
        )
        return {uid: data[b"BODY[]"].replace(b"\r", b"") for uid, data in (found or {}).items()}

    def _uid(self, name, raw, user):
        return [next(uid for uid, each in self._bodies(name, user).items() if each == raw)]
