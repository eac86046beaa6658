"""Accounts on Dovecot, behind a proxy that answers as the large providers do."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import datetime

import pytest

from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, crlf, maildir, note, recipe, stored_in
from tests.support.programs import Dovecot, need
from tests.support.provider import HANG_UP, Provider
from tests.support.running import SPAMFILTER, Daemon, counts, eventually, run

LONG_AGO = datetime(2020, 3, 2)
FOLDERS = """
namespace inbox {
  mailbox Everything {
    auto = create
    special_use = \\All
  }
  mailbox Gesendet {
    auto = create
    special_use = \\Sent
  }
}
"""
MARKED = "namespace inbox {\n mailbox %s {\n auto = create\n special_use = \\Junk\n }\n}\n"
WITHOUT_MOVE = "imap_capability = IMAP4rev1 UIDPLUS\n"
YAHOO = "imap_capability = IMAP4rev1 MOVE UIDPLUS ENABLE UIDONLY MESSAGELIMIT=5\n"
IMPATIENT = """
import runpy
from spamfilter.config import credentials
from spamfilter.store import watcher_file
credentials._PATIENCE = watcher_file._PATIENCE = 1
runpy.run_module("spamfilter", run_name="__main__")
"""


class Account:
    def __init__(self, dovecot, proxy, path):
        self.dovecot, self.proxy, self.path, self.client = dovecot, proxy, path, dovecot.client()

    def table(self, more="", user="sam", password="secret"):
        login = f'user = "{user}"\npassword_command = "echo {password}"\n'
        return f'[[accounts]]\nserver = "{self.proxy.address}"\ntls = "none"\n{login}{more}\n'

    def configure(self, more):
        self.path.write_text(self.table(more))

    def add(self, name, *raws, **how):
        for raw in raws:
            self.client.append(name, crlf(raw), **how)

    def holds(self, name):
        self.client.select_folder(name)
        found = self.client.fetch(self.client.search(), ["BODY.PEEK[]"]).values()
        return [data[b"BODY[]"].replace(b"\r", b"") for data in found]

    def move_all(self, source, target):
        self.client.select_folder(source)
        self.client.move(self.client.search(), target)


@pytest.fixture
def account(store, folder, monkeypatch, request):
    monkeypatch.setenv("SPAMFILTER_CONFIG", str(folder / "config.toml"))
    with (
        Dovecot(FOLDERS + getattr(request, "param", "")) as dovecot,
        Provider(dovecot.plain_port) as proxy,
    ):
        found = Account(dovecot, proxy, folder / "config.toml")
        found.configure("")
        yield found


def once(*flags, **how):
    return run("imap", "--once", *flags, **how).stderr.decode()


@pytest.mark.parametrize("account", ["", "imap_capability = IMAP4rev1 MOVE\n"], indirect=True)
def test_exchange_is_never_asked_to_search_for_keywords_and_they_still_teach(account):
    account.proxy.replies = {b"KEYWORD": b"BAD Command Argument Error. 11"}
    account.add("INBOX", SPAM), account.add("INBOX", DOUBTFUL, flags=["\\Seen"])
    once()
    assert account.holds("Junk") == [SPAM] and account.holds("INBOX") == [DOUBTFUL]
    account.client.add_flags(account.client.search(), ["$Junk"])
    once()
    assert counts()["spam"] == 33


@pytest.mark.parametrize("reply", [b"NO [UNAVAILABLE] UID FETCH Server error", HANG_UP])
def test_a_message_that_cannot_be_fetched_is_named_and_stops_no_other(account, reply):
    account.proxy.replies = {rb"FETCH 2 \(BODY": reply}
    account.add("INBOX", SPAM, SPAM + b"More.\n")
    assert "folder=INBOX uid=2" in once()
    assert account.holds("Junk") == [SPAM]
    account.proxy.replies = {}
    once()
    assert account.holds("INBOX") == []


@pytest.mark.parametrize(
    ("account", "command", "reply"),
    [
        ("", b"UID MOVE", b"NO [INUSE] Try again"),
        ("", b"UID MOVE", HANG_UP),
        (WITHOUT_MOVE, b"UID COPY", b"NO [OVERQUOTA] Full"),
        (WITHOUT_MOVE, b"UID STORE", b"NO [INUSE] Try again"),
        (WITHOUT_MOVE, b"UID STORE", HANG_UP),
    ],
    indirect=["account"],
)
def test_a_move_that_fails_is_tried_again_once_only_and_teaches_nothing(account, command, reply):
    account.proxy.replies = {command: reply}
    account.add("INBOX", SPAM)
    for _ in range(2):
        assert re.search("cannot move|connect again", once(status=None))
    account.proxy.replies = {}
    once(), once("--settle-days", 0)
    assert (account.holds("INBOX"), account.holds("Junk")) == ([], [SPAM])
    assert counts() == {"spam": 32, "ham": 32}


def test_a_person_who_moves_what_we_could_not_teaches(account):
    account.proxy.replies = {b"UID MOVE": b"NO [INUSE] Try again"}
    account.add("INBOX", SPAM)
    once(), account.move_all("INBOX", "Junk"), once()
    assert counts()["spam"] == 33


@pytest.mark.parametrize("account", [YAHOO], indirect=True)
def test_yahoo_is_asked_only_what_it_offers_and_shows_its_older_mail(account):
    account.proxy.limit = 5
    account.configure('ham = ["Archive"]')
    account.add("Archive", *(note(f"Number {n}") for n in range(60)))
    account.client.select_folder("Archive")
    account.client.delete_messages(range(21, 58)), account.client.expunge()  # UIDs are sparse
    account.add("INBOX", SPAM, *(HAM + b"%d\n" % n for n in range(7)))
    said = once()
    assert counts()["ham"] == 32 + 23 and account.holds("Junk") == [SPAM]
    account.add("INBOX", SPAM + b"More.\n")
    said += once()
    account.move_all("Junk", "INBOX")
    said += once()
    assert counts()["ham"] == 32 + 25 and "warning" not in said


@pytest.mark.parametrize("account", ["imap_capability = IMAP4rev1 MOVE\n"], indirect=True)
def test_a_modseq_that_was_not_offered_is_not_searched_for(account):
    account.proxy.limit = 1_000
    for raw in (SPAM, SPAM + b"More.\n"):
        account.add("INBOX", raw)
        assert "moved" in once()


@pytest.mark.parametrize(
    ("account", "second"),
    [(MARKED % "Quarantine", "Quarantine"), ("", "Spam"), ("", "Courrier indésirable")],
    indirect=["account"],
)
def test_every_spam_folder_of_a_server_counts(account, second):
    for name in sorted({"Bulk", "Topics.Spam", second} - {"Quarantine"}):
        account.client.create_folder(name)
    account.add("Bulk", note("a"), msg_time=LONG_AGO)
    account.add("Topics.Spam", note("b"), msg_time=LONG_AGO)
    account.add("Junk", note("c"), msg_time=LONG_AGO), account.add(second, HAM, msg_time=LONG_AGO)
    once()
    assert counts() == {"spam": 34, "ham": 32}
    account.move_all(second, "INBOX"), once()
    assert counts() == {"spam": 33, "ham": 33}


def test_mail_that_was_read_in_junk_before_we_looked_is_not_rescued(account):
    account.configure("rescue = true")
    account.add("Junk", HAM, flags=["\\Seen"])
    once(), once()
    assert account.holds("Junk") == [HAM]


def test_a_folder_of_good_mail_that_has_gone_stops_no_filtering(account):
    account.configure('ham = ["Gone"]')
    account.add("INBOX", SPAM)
    assert "folder=Gone" in once() and account.holds("Junk") == [SPAM]


@pytest.mark.parametrize("trouble", ["locked", "did not end"])
def test_trouble_on_our_side_is_logged_and_tried_again(
    account, store, folder, monkeypatch, trouble
):
    once()
    account.add("INBOX", SPAM)
    hang = f"if rm {folder}/hang; then sleep 99; fi; echo secret"
    account.path.write_text(account.table().replace("echo secret", hang))
    with closing(sqlite3.connect(store / "watcher.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE") if trouble == "locked" else (folder / "hang").touch()
        how = {"command": (sys.executable, "-c", IMPATIENT, "serve"), "stdin": subprocess.DEVNULL}
        daemon = Daemon(folder / "log", **how)
        eventually(lambda: re.search(f"will connect again.*{trouble}", daemon.log))
    try:
        eventually(lambda: account.holds("Junk") == [SPAM])
    finally:
        daemon.stop()
    assert "Traceback" not in daemon.log


def test_a_trial_compares_us_with_the_provider_on_all_the_mail(account, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_TRIAL", "true")
    lost, missed = SPAM + b"Asked for.\n", SPAM + b"More.\n"
    once()
    account.add("Junk", HAM), account.add("INBOX", missed), once()
    account.move_all("INBOX", "Trash"), account.move_all("Junk", "INBOX")
    account.move_all("Trash", "Junk")
    account.add("Junk", SPAM), account.add("INBOX", lost, flags=["\\Seen"])
    once("--settle-days", 0)
    found = json.loads(run("compare", "--json").stdout)
    assert found["lost"] == {"of": 2, "ours": 1, "theirs": 1, "chance": 1}
    assert found["missed"] == {"of": 2, "ours": 0, "theirs": 1, "chance": 1}
    assert account.holds("INBOX") == [HAM, lost]


def test_gmails_all_mail_teaches_only_what_was_read_and_kept(account):
    account.configure('ham = ["Everything"]')
    account.add("Everything", HAM, flags=["\\Seen"], msg_time=LONG_AGO)
    once()
    account.add("INBOX", SPAM), account.add("Everything", SPAM)
    once()
    assert account.holds("Junk") == [SPAM] and counts() == {"spam": 32, "ham": 33}


def test_new_mail_comes_first_then_the_newest_lessons_within_a_budget(account):
    account.configure('ham = ["Archive"]\ndaily_mb = 1')
    large = [note(f"{number} " + "word " * 60_000) for number in range(6)]
    account.add("Archive", *large), account.add("INBOX", HAM, SPAM)
    account.add("INBOX", DOUBTFUL, flags=["\\Seen"])
    once(), once()
    fetched = re.findall(rb"FETCH (\d+) \(BODY", b"".join(account.proxy.commands))
    assert fetched[:2] == [b"2", b"1"] and account.holds("Junk") == [SPAM]
    assert 32 < counts()["ham"] <= 36 and len(fetched) <= 8
    assert b"1 already known" in run("train", "--ham", "-", stdin=large[-1]).stdout


def test_an_idle_pass_does_not_grow_with_the_mailbox(account):
    def idle_pass():
        once()
        before = account.proxy.transferred
        once()
        return account.proxy.transferred - before

    account.add("INBOX", HAM)
    small = idle_pass()
    account.client.multiappend(
        "INBOX", [{"msg": note(n), "flags": [b"\\Seen"]} for n in range(300)]
    )
    assert idle_pass() < small + 100
    assert not [x for x in account.proxy.commands if re.search(rb"SEARCH ALL|:\*", x)]


def test_our_own_move_does_not_have_the_inbox_listed_again(account, serve):
    account.add("INBOX", HAM, DOUBTFUL, HAM + b"More.\n")
    serve()
    eventually(lambda: b"IDLE" in b"".join(account.proxy.commands))
    account.proxy.commands.clear()
    for moved in (1, 2):
        account.add("INBOX", SPAM + b"%d\n" % moved)
        eventually(lambda moved=moved: len(account.holds("Junk")) == moved)
    assert not [x for x in account.proxy.commands if re.search(rb"SEARCH UID 1:[3-9]\r", x)]


@pytest.mark.parametrize(
    ("name", "password"), [("zoë", "secret"), ("ann (b) c", 'a "b'), ("a", "é")]
)
@pytest.mark.parametrize("account", ["auth_username_chars =\n"], indirect=True)
def test_any_name_and_password_can_log_in(account, folder, name, password):
    (account.dovecot.root / "users").write_text(f"{name}:{{PLAIN}}{password}\n")
    (folder / "password").write_text(password)
    account.dovecot.admin("reload"), account.path.write_text("")
    login = "--server", account.proxy.address, "--tls", "none", "--login", name
    once(*login, "--password-file", folder / "password")
    assert (account.dovecot.mail / name).exists()
    assert "UTF-8" in once(*login, "--password-command", r"printf '\351'", status=78)


def test_a_server_that_is_busy_is_tried_again_and_is_not_a_wrong_password(account):
    account.proxy.replies = {b"LOGIN": b"NO [ALERT] Too many simultaneous connections. (Failure)"}
    assert "password" not in once(status=75)
    assert sum(b"LOGIN" in line for line in account.proxy.commands) == 3
    account.proxy.replies = {b"LOGIN": b"NO [UNAVAILABLE] Temporary problem"}
    threading.Timer(0.9, account.proxy.replies.clear).start()
    once()
    assert b"lets us in" in run("doctor").stdout
    account.path.write_text(account.table(password="quince"))
    assert b"refused sam" in run("doctor", status=78).stdout


def test_what_a_provider_junked_is_a_guess_and_what_a_person_did_is_not(account):
    account.add("INBOX", DOUBTFUL)
    once()
    account.add("Junk", HAM), account.move_all("INBOX", "Junk")
    once()
    assert counts()["spam"] == 33
    account.move_all("Junk", "Archive")
    once()
    assert counts() == {"spam": 32, "ham": 32}


def test_serve_runs_accounts_apart_and_their_mail_shows_like_any_other(account, serve):
    account.path.write_text(
        account.table(user="kim", password="quince") + account.table('owner = "sam"')
    )
    daemon = serve("--web", "127.0.0.1:0")
    eventually(lambda: "refused kim" in daemon.log and b"IDLE" in b"".join(account.proxy.commands))
    account.add("INBOX", SPAM, flags=["\\Seen"])  # a phone was quicker
    eventually(lambda: account.holds("Junk") == [SPAM])
    row = json.loads(eventually(lambda: run("log", "--json", status=None).stdout))
    assert (row["door"], row["outcome"], row["user"]) == ("imap", "moved", "sam")
    metrics = daemon.talk(b"GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n", "web")
    assert b'verdicts_total{verdict="spam"} 1.0' in metrics and "door=imap" in daemon.log
    account.move_all("Junk", "INBOX")
    eventually(lambda: counts("--user", "sam")["ham"] == 1)
    assert account.holds("INBOX") == [SPAM]


@pytest.mark.parametrize("name", ["imap", "serve"])
def test_status_knows_a_daemon_that_has_only_accounts(account, serve, name):
    serve(command=(SPAMFILTER, name))
    assert b"running as process" in run("status").stdout


def test_unsure_mail_categories_and_rescues_are_filed_and_are_no_lessons(account):
    account.configure('unsure = "Unsure"\nrescue = true\ncategories = { receipts = "Receipts" }')
    receipts = [note(f"Total paid: {n}.50, with tax. Keep this.", f"Receipt {n}") for n in range(4)]
    for raw in receipts[:3]:
        run("train", "--label", "receipts", "-", stdin=raw)
    before = counts()
    account.add("INBOX", DOUBTFUL, receipts[3]), account.add("Junk", HAM, SPAM)
    once(), once()
    places = [account.holds(name) for name in ("INBOX", "Junk", "Unsure", "Receipts")]
    assert places == [[HAM], [SPAM], [DOUBTFUL], receipts[3:]] and counts() == before
    account.move_all("INBOX", "Junk")
    once(), once()
    assert account.holds("Junk") == [SPAM, HAM] and counts()["spam"] == 33


def test_init_goes_from_a_few_answers_to_sorted_mail(account, folder):
    account.path.unlink()
    for name, samples in (("Junk", "Spam"), ("Archive", "Ham")):
        account.add(
            name, *(x.read_bytes() for x in SAMPLES.glob(f"{samples}/cur/*")), msg_time=LONG_AGO
        )
    account.add("INBOX", SPAM, HAM)
    init = ("init", "--account", "--tls", "none", "--data-dir", folder / "new")
    answers = f"sam\n{account.proxy.address}\n%s\ny\n"
    assert b"refused sam" in run(*init, stdin=(answers % "quince").encode(), status=78).stderr
    assert not account.path.exists()
    said = run(*init, stdin=(answers % "secret").encode()).stdout.decode()
    assert "Gesendet" in said and "32 spam and 32 ham" in said and "would move 1" in said
    assert account.holds("INBOX") == [HAM] and "secret" not in account.path.read_text()
    assert [x.stat().st_mode & 0o777 for x in folder.glob("*.password")] == [0o600]
    assert b"lets us in" in run("doctor").stdout


@pytest.mark.parametrize(("answer", "ham"), [("", 0), ("\n", 3), ("y", 3), ("7\n1", 2), ("n", 0)])
def test_init_offers_every_folder_that_a_person_files_mail_in(account, folder, answer, ham):
    account.path.unlink()
    for name in (
        "Family",
        "Work.Rotas",
        "Work.Tax",
        "Drafts",
        "Old Spam",
        "Junk.Old",
        "Trash.Old",
        "Gesendet.Old",
    ):
        account.client.create_folder(name)
        account.add(name, note(name))
    login = (
        "--server",
        account.proxy.address,
        "--login",
        "sam",
        "--password-command",
        "echo secret",
    )
    init = ("init", *login, "--tls", "none", "--data-dir", folder / "new")
    said = run(*init, stdin=answer.encode()).stdout.decode()
    assert re.findall(r"^ +\d  (.*)", said, re.M) == ["Family", "Work.Rotas", "Work.Tax"]
    assert f"0 spam and {ham} ham" in said
    assert ("Family" in run(*init).stdout.decode().partition("add them")[2]) == (ham < 3)


MBSYNC = """
IMAPAccount a
Host 127.0.0.1
Port {port}
User sam
Pass secret
SSLType None
AuthMechs LOGIN

IMAPStore far
Account a

MaildirStore near
Path {home}/Mail/
Inbox {home}/Mail/INBOX

Channel all
Far :far:
Near :near:
Patterns INBOX Junk
Create Near
Expunge Both
SyncState *
"""


def shell(script, home):
    path = f"{os.path.dirname(SPAMFILTER)}:/usr/bin:/bin"
    return run("-c", script, command=["sh"], env={**os.environ, "HOME": home, "PATH": path})


def test_sort_moves_spam_in_the_way_that_mbsync_needs(account, folder):
    need("mbsync")
    (folder / "Mail").mkdir()
    (folder / ".mbsyncrc").write_text(MBSYNC.format(port=account.dovecot.plain_port, home=folder))
    script = recipe("docs/maildir.md", "mbsync and offlineimap", "sort")
    account.add("Junk", note()), account.add("INBOX", SPAM, HAM)
    assert b"moved 1" in shell(script, folder).stdout and b"moved 0" in shell(script, folder).stdout
    on_server = [
        re.sub(rb"X-TUID: .*\n", b"", x) for x in account.holds("Junk") + account.holds("INBOX")
    ]
    assert on_server == [note(), SPAM, HAM] and counts() == {"spam": 32, "ham": 32}
    account.client.select_folder("Junk")
    account.client.move([2], "INBOX")
    shell(script, folder), shell(script, folder)
    assert len(stored_in(folder / "Mail/INBOX")) == 2 and counts() == {"spam": 32, "ham": 33}


@pytest.mark.parametrize("name", ["Courrier indésirable", "Rubbish"])
def test_sort_files_only_in_a_folder_that_mbsync_syncs(account, folder, name):
    need("mbsync")
    account.client.create_folder(name)
    maildir(folder / "Mail/Junk")  # as an older release made it
    settings = MBSYNC.format(port=account.dovecot.plain_port, home=folder)
    (folder / ".mbsyncrc").write_text(settings.replace("INBOX Junk", "INBOX Cour* Rubbish"))
    account.add("INBOX", SPAM)
    shell("mbsync -a", folder)
    if name == "Rubbish":
        assert b"--spam DIR" in run("sort", folder / "Mail", status=78).stderr
        for unsynced in ("Junk", "Missing"):
            run("sort", folder / "Mail", "--spam", folder / "Mail" / unsynced, status=78)
    run("sort", folder / "Mail", *["--spam", folder / "Mail/Rubbish"] if name == "Rubbish" else [])
    shell("mbsync -a", folder)
    assert (len(account.holds(name)), account.holds("INBOX")) == (1, [])


def test_a_stub_that_mbsync_left_is_neither_filed_nor_learned(account, folder):
    need("mbsync")
    (folder / "Mail").mkdir()
    settings = MBSYNC.format(port=account.dovecot.plain_port, home=folder)
    (folder / ".mbsyncrc").write_text(settings + "MaxSize 2k\n")
    run("senders", "--block", "@global-draw.example")
    account.add("INBOX", SPAM + b"More.\n" * 999)
    said = shell("mbsync -a && spamfilter sort ~/Mail", folder)
    assert b"a stub" in said.stderr and b"moved 0" in said.stdout


def test_the_notmuch_hook_tags_spam(store, folder):
    need("notmuch")
    (hooks := folder / "Mail/.notmuch/hooks").mkdir(parents=True)
    (folder / ".notmuch-config").write_text(
        f"[database]\npath={folder}/Mail\n[new]\ntags=inbox;new\n"
    )
    (folder / "Mail/a").write_bytes(SPAM), (folder / "Mail/b").write_bytes(HAM)
    (hooks / "post-new").write_text(recipe("docs/maildir.md", "notmuch", "tag:new"))
    (hooks / "post-new").chmod(0o755)
    found = shell(
        "notmuch new >&2; notmuch search --output=files tag:spam or tag:new", folder
    ).stdout
    assert found.decode() == f"{folder}/Mail/a\n"
