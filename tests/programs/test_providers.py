"""Accounts on Dovecot, behind a proxy that answers as the large providers do."""

import json
import os
import re
from datetime import datetime

import pytest

from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, crlf, note, recipe, stored_in
from tests.support.programs import Dovecot, need
from tests.support.provider import HANG_UP, Provider
from tests.support.running import SPAMFILTER, counts, eventually, run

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


def test_a_move_that_is_refused_is_tried_again_and_teaches_nothing(account):
    account.proxy.replies = {b"UID MOVE": b"NO [INUSE] Try again"}
    account.add("INBOX", SPAM)
    assert "cannot move" in once() and "cannot move" in once()
    account.proxy.replies = {}
    once(), once()
    assert account.holds("Junk") == [SPAM] and counts() == {"spam": 32, "ham": 32}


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
    account.add("INBOX", HAM, DOUBTFUL)
    serve()
    eventually(lambda: b"IDLE" in b"".join(account.proxy.commands))
    account.proxy.commands.clear()
    for moved in (1, 2):
        account.add("INBOX", SPAM + b"%d\n" % moved)
        eventually(lambda moved=moved: len(account.holds("Junk")) == moved)
    assert not [x for x in account.proxy.commands if re.search(rb"SEARCH 1:\d+\r", x)]


def test_a_server_that_is_busy_is_not_a_wrong_password(account):
    account.proxy.replies = {b"LOGIN": b"NO [UNAVAILABLE] Temporary problem"}
    assert "password" not in once(status=75)
    account.proxy.replies = {}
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
    script = recipe("docs/imap.md", "mbsync and offlineimap", "sort")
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


def test_the_notmuch_hook_tags_spam(store, folder):
    need("notmuch")
    (hooks := folder / "Mail/.notmuch/hooks").mkdir(parents=True)
    (folder / ".notmuch-config").write_text(
        f"[database]\npath={folder}/Mail\n[new]\ntags=inbox;new\n"
    )
    (folder / "Mail/a").write_bytes(SPAM), (folder / "Mail/b").write_bytes(HAM)
    (hooks / "post-new").write_text(recipe("docs/imap.md", "notmuch", "tag:new"))
    (hooks / "post-new").chmod(0o755)
    found = shell(
        "notmuch new >&2; notmuch search --output=files tag:spam or tag:new", folder
    ).stdout
    assert found.decode() == f"{folder}/Mail/a\n"
