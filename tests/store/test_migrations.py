"""What a release stored opens whole in every later one."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from spamfilter import Filter
from spamfilter.config.settings import MODELS
from spamfilter.errors import StoreError
from spamfilter.store import migrations
from spamfilter.store.migrations import watcher
from spamfilter.system import side_file
from spamfilter.system.data_folder import DataFolder
from tests.support.mail import DOUBTFUL, HAM, ROOT, SAMPLES, SPAM, examined, header, maildir
from tests.support.odd_mail import ODD
from tests.support.running import as_user, counts, judged, run

HERE = Path(__file__).parent
GOLDEN = json.loads((ROOT / "tests/mail/identities.json").read_text())
TAUGHT = {"spam": 32, "ham": 31, "receipts": 1}
OLD_INSERT = "INSERT INTO spamfilter_lessons VALUES (?, 0, '', ?, 'ham', NULL, 'told', 1, 0, 1, ?)"


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


@pytest.fixture
def old_ledger(empty_store):
    empty_store.mkdir()
    return Path(shutil.copy(HERE / "format-1.sqlite", empty_store / "ledger.sqlite"))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("number", range(1, migrations.FORMAT + 1))
def test_a_store_of_every_format_opens_whole(empty_store, number, model):
    empty_store.mkdir()
    shutil.copy(HERE / f"format-{number}.sqlite", empty_store / "ledger.sqlite")
    with Filter(model=model) as spamfilter:
        assert spamfilter.counts() == TAUGHT
        assert spamfilter.counts(user="kim@example.net") == {"spam": 1, "ham": 0}
        assert [spamfilter.classify(raw).verdict for raw in (SPAM, HAM)] == ["spam", "ham"]
        taught = sorted(SAMPLES.glob("Spam/cur/*"))
        assert not any(spamfilter.learn(path.read_bytes(), "spam") for path in taught)


def test_the_rules_thresholds_and_correspondents_of_format_2_open_too(empty_store):
    run("restore", HERE / "format-2.sqlite")
    answer = b"From: ada@orchard.example\nIn-Reply-To: <1@example.net>\n\n"
    assert [judged(x)["reason"] for x in (b"From: a@pest.example\n\n", answer)] == [
        "blocked",
        "reply",
    ]
    assert b"spam threshold 0.99" in run("users").stdout


def test_identities_never_move():
    found = {name: examined(raw).identities[0].hex() for name, raw in ODD.items()}
    assert found == {name: each["now"] for name, each in GOLDEN.items()}


@pytest.mark.parametrize("by_backup", [False, True])
def test_odd_mail_that_format_1_stored_is_found_by_train_and_forget(old_ledger, folder, by_backup):
    assert sum(each["now"] != each["format 1"] for each in GOLDEN.values()) >= 5
    (folder / "odd").mkdir()
    for number, (name, raw) in enumerate(ODD.items()):
        sql(old_ledger, OLD_INSERT, 100 + number, bytes.fromhex(GOLDEN[name]["format 1"]), bytes(8))
        (folder / f"odd/{number}").write_bytes(raw)
    sql(old_ledger, "UPDATE spamfilter_ledger SET position = 200")
    if by_backup:
        run("restore", old_ledger.rename(folder / "backup"))
    assert f"{len(ODD)} already known" in run("train", "--ham", folder / "odd").stdout.decode()
    run("forget", folder / "odd")
    assert counts() == TAUGHT


def test_restoring_leaves_an_old_backup_as_it_was(empty_store, folder):
    backup = Path(shutil.copy(HERE / "format-1.sqlite", folder / "backup"))
    run("restore", backup)
    assert counts() == TAUGHT
    assert backup.read_bytes() == (HERE / "format-1.sqlite").read_bytes()


KILLED = """
import os, sys
from spamfilter import Filter
from spamfilter.store import migrations
def migrate(query, *rest, whole=migrations.migrate, left=[int(sys.argv[1])]):
    def counted(*arguments):
        found = query(*arguments)
        left[0] -= 1
        return found if left[0] else os.kill(os.getpid(), 9)
    whole(counted, *rest)
migrations.migrate = migrate
Filter().counts()
"""


def test_a_migration_that_is_killed_after_any_statement_leaves_the_old_format(old_ledger):
    schema = sql(old_ledger, "SELECT sql FROM sqlite_master")
    statements = 1
    while status := subprocess.call([sys.executable, "-c", KILLED, str(statements)]):
        assert status == -signal.SIGKILL
        assert sql(old_ledger, "SELECT sql FROM sqlite_master") == schema
        statements += 1
    assert statements > 5 and counts() == TAUGHT


def test_an_old_store_that_cannot_be_written_still_scores(old_ledger, public_config):
    subprocess.run(["chmod", "-R", "a+rX", old_ledger.parent], check=True)
    assert header(run("check", stdin=SPAM, command=as_user(61_001)).stdout, "X-Spam") == "Yes"
    assert sql(old_ledger, "SELECT format FROM spamfilter_ledger") == [(1,)]


def test_postgresql_is_migrated_and_an_older_host_keeps_scoring(postgresql, empty_store):
    with psycopg.connect(postgresql.url) as server:
        server.execute(migrations._FORMAT_1.format(**migrations.POSTGRESQL._asdict()))
        with closing(sqlite3.connect(f"file:{HERE}/format-1.sqlite?immutable=1", uri=True)) as old:
            for table in ("spamfilter_ledger", "spamfilter_lessons"):
                for row in old.execute(f"SELECT * FROM {table}"):
                    server.execute(
                        f"INSERT INTO {table} VALUES ({','.join(['%s'] * len(row))})", row
                    )
    environment = {**os.environ, "SPAMFILTER_LEDGER": postgresql.url}
    assert b"32 already known" in run("train", "--spam", SAMPLES / "Spam", env=environment).stdout
    with psycopg.connect(postgresql.url) as server:
        found = server.execute("UPDATE spamfilter_ledger SET format = format + 1 RETURNING format")
        assert found.fetchall() == [(migrations.FORMAT + 1,)]
    (empty_store / "followed").unlink()
    assert header(run("check", stdin=SPAM, env=environment).stdout, "X-Spam") == "Yes"
    refusal = run("train", "--spam", "-", stdin=DOUBTFUL, env=environment, status=75).stderr
    assert b"newer release" in refusal and b"upgrade" in refusal


def test_the_files_that_format_1_kept_beside_its_ledger_are_migrated(empty_store, folder):
    """Made by that release, with `serve --web --spam /tmp/format-1/Junk` and one message."""
    shutil.copytree(HERE / "format-1-folder", empty_store)
    shutil.copy(HERE / "format-1.sqlite", empty_store / "ledger.sqlite")
    sql(empty_store / "history.sqlite", "UPDATE mail SET time = strftime('%s')")
    assert json.loads(run("log", "--json").stdout)["verdict"] == judged(SPAM)["verdict"] == "spam"
    run("watch", "--once", "--spam", SAMPLES / "Spam")
    assert counts() == TAUGHT
    assert sql(empty_store / "watcher.sqlite", "PRAGMA user_version") != [(0,)]


# Where each lay after release 2 had sorted them, and a person had moved some and forgotten one.
SORTED_BY_FORMAT_2 = {
    "kept": "INBOX/new/kept:2,S",
    "waiting": "INBOX/new/waiting:2,S",
    "rescued": "INBOX/cur/rescued.moved:2,",
    "forgotten": "INBOX/cur/forgotten.moved:2,",
    "junked": "Junk/cur/junked.moved:2,",
    "filed": "Junk/new/%s:2,",
    "unseen": "Junk/cur/unseen:2,",  # filed, and not yet seen there
    "conceded": "Junk/new/conceded:2,",
    "guessed": "Junk/new/guessed:2,",
    "away": "Old/cur/away.moved:2,",  # filed, and then moved by the person
}


def test_what_format_2_remembered_of_folders_relearns_and_moves_nothing(empty_store, folder):
    def raw(name):
        sender = "friend" if name in ("kept", "waiting", "junked") else "pest"
        return f"From: a@{sender}.example\nSubject: {name}\n\nHi.\n".encode()

    def sort(days):
        said = run("sort", folder, "--settle-days", days).stdout
        assert b"Scored 0" in said and all(path.exists() for path in paths.values())
        rows = sql(empty_store / "ledger.sqlite", "SELECT identity, label FROM spamfilter_lessons")
        return {
            x: label for x in paths if (label := dict(rows).get(examined(raw(x)).identities[0]))
        }

    database = shutil.copytree(HERE / "format-2-folder", empty_store) / "watcher.sqlite"
    for table, column in [("seen", "folder"), ("scored", "target"), ("facts", "name")]:
        moved = f"CAST(replace({column}, '/tmp/format-2', ?) AS BLOB)"
        sql(database, f"UPDATE {table} SET {column} = {moved}", str(folder))
    ((ours,),) = sql(database, "SELECT key FROM seen WHERE is_ours AND NOT gone")
    paths = {x: folder / y.replace("%s", ours.decode()) for x, y in SORTED_BY_FORMAT_2.items()}
    for name, path in paths.items():
        maildir(path.parents[1]), path.write_bytes(raw(name))
    learned = {"kept": "ham", "rescued": "ham", "junked": "spam", "conceded": "spam"}
    assert sort(days=30_000) == learned
    run("senders", "--remove", "@pest.example")
    assert sort(days=0) == (learned := learned | {"waiting": "ham", "guessed": "spam"})
    for name in ("filed", "unseen", "away"):
        paths[name] = paths[name].rename(folder / f"INBOX/cur/{name}.back:2,")
    assert sort(days=0) == learned | dict.fromkeys(["filed", "unseen", "away"], "ham")


def test_a_side_file_takes_its_steps_whole_or_not_at_all(folder):
    steps = ["CREATE TABLE a (x);\nINSERT INTO a VALUES (1)", "ALTER TABLE a ADD y DEFAULT 2"]
    side_file.connect(DataFolder(str(folder)), "side", steps[:1]).close()
    with pytest.raises(sqlite3.OperationalError):
        side_file.connect(DataFolder(str(folder)), "side", [*steps, "NONSENSE"])
    assert sql(folder / "side", "SELECT * FROM a") == [(1,)]
    side_file.connect(DataFolder(str(folder)), "side", steps).close()
    assert sql(folder / "side", "SELECT * FROM a") == [(1, 2)]
    with pytest.raises(StoreError, match="newer release"):
        side_file.connect(DataFolder(str(folder)), "side", steps[:1])


def test_the_watchers_flags_and_times_become_states(folder):
    files, listing = DataFolder(str(folder)), '{"next_uid": 9, "unlisted": %d}'
    with closing(side_file.connect(files, "old", watcher.STEPS[:4])) as old, old:
        copies = [(b"a", 0, 0, 0), (b"b", 1, 5, 0), (b"c", 2e9, 0, 7)]
        into = "copies (key, due, staying, growing, folder)"
        old.executemany(f"INSERT INTO {into} VALUES (?, ?, ?, ?, '')", copies)
        deliveries = [(1.7e9, 0, 0), (2**47, 0, 1), (None, 5, 2e9), (0, 5, 0)]
        old.executemany(
            "INSERT INTO deliveries (receipt, departed, sought) VALUES (?, ?, ?)", deliveries
        )
        for left in (0, 3):
            old.execute("INSERT INTO folders VALUES (?, '', '', ?)", (left, listing % left))
    side_file.connect(files, "old", watcher.STEPS).close()
    assert sql(folder / "old", "SELECT reading, stay_began, grows_until FROM copies") == [
        ("idle", None, None),
        ("queued", 5, None),
        ("queued", None, 7),
    ]
    assert sql(folder / "old", "SELECT receipt, left_at, presence FROM deliveries") == [
        (None, None, "in_place"),
        (2**47, None, "half_moved"),
        (None, 5, "missing"),
        (None, 5, "gone"),
    ]
    listings = [json.loads(x) for (x,) in sql(folder / "old", "SELECT listing FROM folders")]
    assert listings == [{"next_uid": 9, "below": 0}, {"next_uid": 9, "below": 9}]
