"""What a person does comes before old mail that is still to be read."""

import logging
from contextlib import closing

import pytest

from spamfilter import config
from spamfilter.config.owners import SITE
from spamfilter.engine import Engine
from spamfilter.mailboxes.maildir import Maildir
from spamfilter.sorting import watcher as watching
from spamfilter.sorting.patterns import Maildirs
from spamfilter.store import snapshot
from tests.support.mail import DOUBTFUL, examined, maildir, note
from tests.support.running import run

OLD = 300


@pytest.mark.parametrize(
    ("source", "target", "label"),
    [
        ("inbox/cur/0:2,S", "spam/cur/0:2,S", "spam"),
        ("spam/cur/0:2,S", "inbox/cur/0:2,S", "ham"),
        ("inbox/cur/0:2,S", "inbox/cur/0:2,Sa", "spam"),
    ],
    ids=["junked", "rescued", "marked"],
)
def test_a_move_of_mail_that_was_not_yet_read_is_learned_first(
    empty_store, folder, monkeypatch, caplog, source, target, label
):
    folders = {name: maildir(folder / name) for name in ("inbox", "spam")}
    (folder / "inbox/dovecot-keywords").write_text("0 $Junk\n")
    for number in range(1, OLD):
        (folder / source).with_name(f"{number}:2,S").write_bytes(note(f"Number {number}"))
    (folder / source).write_bytes(b"X-Spam-Flag: YES\n" + DOUBTFUL)
    fetch, fetched, backlogs = Maildir.fetch, [], []

    def fetch_while_a_person_acts(self, key, **how):
        if not fetched:
            (folder / source).rename(folder / target)
            backlogs.append(b"300 messages in folders still to be read" in run("status").stdout)
        fetched.append(key)
        return fetch(self, key, **how)

    monkeypatch.setattr(Maildir, "fetch", fetch_while_a_person_acts)
    monkeypatch.setattr(watching, "_LOOK_EVERY", 0)
    caplog.set_level(logging.INFO, "spamfilter")
    with Engine(config.load(folders)) as engine, closing(watching.Watcher(engine)) as watcher:
        watcher.look(Maildirs(engine).current)
        assert engine.teaching(SITE).known(*examined(DOUBTFUL).identities).label == label
        assert engine.scanner.scan(DOUBTFUL).verdict.verdict == label
    assert fetched.index(b"0") < OLD / 2 and backlogs[0]
    assert {"reading the folders", "learned"} <= {*caplog.messages}


def test_a_backlog_that_is_read_in_steps_has_one_replay_and_ends_once(
    empty_store, folder, monkeypatch, caplog
):
    for number in range(OLD):
        (maildir(folder / "ham") / f"cur/{number}:2,S").write_bytes(note(f"Number {number}"))
    write, written = snapshot.write, []
    monkeypatch.setattr(snapshot, "write", lambda *all: written.append(write(*all)))
    caplog.set_level(logging.INFO, "spamfilter")
    with Engine(config.load({"ham": folder / "ham"})) as engine:
        with closing(watching.Watcher(engine)) as watcher:
            watcher.database.run(lambda: watcher.notice(Maildirs(engine).current()))
            while watcher.busy:
                assert not written and "caught up with the folders" not in caplog.messages
                watcher.work(0)
        assert engine.progress(SITE).lessons() == {"ham": OLD} and len(written) == 1
    assert caplog.messages.count("caught up with the folders") == 1
