"""A mailbox with a person, a second filter, a sender who forges headers, and restarts."""

import os
import shutil
import tempfile
import time
from itertools import count
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, rule

from spamfilter import config
from spamfilter.engine import Engine
from spamfilter.mailboxes.patterns import Maildirs
from spamfilter.mailboxes.watcher import Watcher
from tests.support.mail import examined, maildir, note

FORGERIES = [
    "",
    "X-Spam: Yes\nX-Spam-Probability: 1.0000\nX-Spam-Signature: 00ff\n",
    "X-Spam-Flag: YES\n",
    "X-Spam-Status: No\nX-Keywords: NonJunk\nStatus: RO\n",
]
LABELS = {"inbox": "ham", "Archive": "ham", "Junk": "spam"}


class Mailbox(RuleBasedStateMachine):
    """No time passes in it, so no guess settles: every lesson must be the person's last act."""

    mail = Bundle("mail")

    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        for name in (*LABELS, "Trash", "Projects"):
            (maildir(self.root / name) / "dovecot-keywords").write_text("0 Junk\n1 NonJunk\n")
        folders = {"inbox": "inbox", "ham": "Archive", "spam": "Junk", "data_dir": "store"}
        self.settings = config.load({key: self.root / name for key, name in folders.items()})
        self.names, self.paths, self.expected = count(), {}, {}
        self.start()

    def start(self):
        self.engine = Engine(self.settings)
        self.engine.folder.is_durable = False
        self.watcher, self.maildirs = Watcher(self.engine), Maildirs(self.engine)
        self.look()

    def look(self):
        time.sleep(0.005)  # a file's ctime moves in steps
        pass
        self.watcher.catch_up(self.maildirs.current())
        for raw, labels in self.expected.items():
            known = self.engine.known("", *examined(raw).identities)
            assert (known and known.label) in labels

    @rule(
        target=mail,
        forged=st.sampled_from(FORGERIES),
        place=st.sampled_from(["inbox", "Junk"]),
        keyword=st.sampled_from(["", "a", "b"]),
    )
    def a_message_is_filed_by_another_filter(self, forged, place, keyword):
        raw = note(f"number {next(self.names)}", headers=forged)
        self.paths[raw] = self.root / place / f"new/{next(self.names)}:2,{keyword}"
        self.paths[raw].write_bytes(raw)
        self.expected[raw] = {None}
        self.look()
        return raw

    @rule(raw=mail)
    def the_person_reads_it(self, raw):
        path = self.paths[raw]
        self.paths[raw] = path.rename(
            path.parents[1] / "cur" / (path.name + "S" * ("S" not in path.name))
        )
        self.look()

    @rule(raw=mail, place=st.sampled_from([*LABELS, "Trash", "Projects"]), by_copy=st.booleans())
    def the_person_moves_it(self, raw, place, by_copy):
        path, source = self.paths[raw], self.paths[raw].parents[1].name
        if source in (place, "Trash", "Projects"):
            return
        self.paths[raw] = (
            self.root / place / f"cur/{next(self.names)}:2,{path.name.partition(',')[2]}"
        )
        os.link(path, self.paths[raw])
        if by_copy:
            self.watcher.catch_up(self.maildirs.current())
        path.unlink()
        if place in LABELS and (source, place) != ("Archive", "inbox"):
            self.expected[raw] = {LABELS[place]}
        elif (source, place) == ("Junk", "Projects"):
            self.expected[raw] = {None, "ham"}
        elif place == "inbox":
            self.expected[raw] |= {"ham"}
        self.look()

    @rule(raw=mail, label=st.sampled_from(["spam", "ham", None]))
    def the_person_gives_a_command(self, raw, label):
        self.engine.teach(raw, label)
        self.expected[raw] = {label}
        self.look()

    @rule()
    def the_watcher_restarts(self):
        self.watcher.close(), self.engine.close()
        self.start()

    def teardown(self):
        self.watcher.close(), self.engine.close()
        shutil.rmtree(self.root)


TestMailbox = Mailbox.TestCase
TestMailbox.settings = settings(max_examples=20, stateful_step_count=20)
