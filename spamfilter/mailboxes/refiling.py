"""Moving a message that we filed, when a person says on the page that it belongs elsewhere."""

import os
import time
from contextlib import ExitStack, closing

from spamfilter.engine import Engine, Purpose
from spamfilter.mailboxes import accounts, delivering, finding, sorter
from spamfilter.mailboxes.folders import INBOX, SENT, Folder
from spamfilter.mailboxes.maildir import Maildir
from spamfilter.mailboxes.patterns import Maildirs
from spamfilter.mailboxes.seen import Row
from spamfilter.mailboxes.sorter import Layout
from spamfilter.mailboxes.watcher import Watcher

_MOST_READ = 500


def maildir_layout(engine: Engine, root: str, owner: str) -> Layout:
    """Folders of this mailbox that the settings name have the roles that those give them."""
    found = finding.find(root)
    inbox = found.inbox or root
    is_beside = os.path.basename(inbox).lower() == "inbox"  # as mbsync lays them out
    home = os.path.dirname(inbox) if is_beside else inbox
    named = {
        os.fsdecode(folder.name): folder.role
        for folder in Maildirs(engine).current()
        if os.fsdecode(folder.name).startswith(f"{home}/") and folder.role != INBOX
    }
    usual = {"spam": found.spam, "ham": found.ham, SENT: found.sent}
    roles = named | {x: role for role, some in usual.items() for x in some if x not in named}
    new = f"{home}/Junk" if is_beside else f"{home}/{delivering.JUNK}"
    junk = next((path for path, role in roles.items() if role == "spam"), new)
    others = [Maildir(x, roles[x], owner, is_delivered_to=True) for x in roles if x != junk]
    junk_folder = Maildir(junk, "spam", owner, is_delivered_to=True)
    return Layout(root, Maildir(inbox, INBOX, owner), junk_folder, [*others])


def refile(engine: Engine, place: str, owner: str, identity: bytes, *, to_junk: bool) -> bool:
    """False if it is no longer where we left it. One that is in the right place stays."""
    with ExitStack() as stack:
        watcher = stack.enter_context(closing(Watcher(engine)))
        layout = _layout(engine, place, owner, stack)
        target = layout.junk if to_junk else layout.inbox
        sources = [layout.inbox, *layout.categories.values()] if to_junk else [layout.junk]
        for folder in [*sources, *filter(None, [layout.unsure]), target]:
            if row := _find(watcher, folder, identity):
                return folder is target or sorter.move(watcher, row, folder, target)
    return False


def _layout(engine: Engine, place: str, owner: str, stack: ExitStack) -> Layout:
    for account in engine.settings.all_accounts():
        if place == f"imap:{account.name}":
            return stack.enter_context(accounts.opened(account, engine))
    return maildir_layout(engine, place, owner)


def _find(watcher: Watcher, folder: Folder, identity: bytes) -> Row | None:
    """Where the watcher saw it, or else among the folder's newest."""
    seen, engine = watcher.seen, watcher.engine
    state = "" if isinstance(folder, Maildir) else seen.fact(folder.name)
    changes = folder.changes(state, lambda: seen.keys(folder.name))
    rows = [
        x for x in seen.copies(folder.owner, identity) if x.folder == folder.name and not x.gone
    ]
    keys = [row.key for row in rows] + list(changes.entries if changes else ())[:_MOST_READ]
    for key in keys:
        row = seen.at(folder.name, key) or Row(folder.name, key, folder.owner, folder.role)
        if row.identity in (b"", identity) and (fetched := folder.fetch(key, is_urgent=True)):
            mail = engine.examine(fetched.raw, Purpose.RECORD)
            if identity in mail.identities:
                return row._replace(
                    identity=identity, delivery=mail.arrival or 0, moved=time.time()
                )
    return None
