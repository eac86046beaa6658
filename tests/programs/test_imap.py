import tomllib
from datetime import datetime

import pytest

from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, crlf, note, recipe
from tests.support.programs import Dovecot
from tests.support.results import PROVIDERS
from tests.support.running import SPAMFILTER, Daemon, counts, eventually, run

LONG_AGO = datetime(2020, 3, 2)
JUNK = "Unerwuenscht"  # so that only its special-use mark can find it


@pytest.fixture
def provider(store, folder, monkeypatch, request):
    with Dovecot(getattr(request, "param", ""), junk=JUNK) as dovecot:
        configure(dovecot, folder, monkeypatch)
        yield dovecot


def configure(dovecot, folder, monkeypatch):
    (folder / "password").write_text("secret\n")
    changes = {
        "imap.example.org": f"127.0.0.1:{dovecot.port}",
        "ada@example.org": "sam",
        "~/.config/spamfilter": folder,
    }
    settings = recipe("docs/imap.md", "Settings", "[[accounts]]", changes)
    lines = [*settings.splitlines()[1:], f'ca = "{dovecot.ca}"']  # as the `imap_*` settings
    (folder / "config.toml").write_text("".join(f"imap_{line}\n" for line in lines))
    monkeypatch.setenv("SPAMFILTER_CONFIG", str(folder / "config.toml"))


def contents(client, name):
    client.select_folder(name, readonly=True)
    found = client.fetch(client.search(), ["BODY.PEEK[]", "FLAGS"]).values()
    assert not [data for data in found if b"\\Seen" in data[b"FLAGS"]]
    return [data[b"BODY[]"].replace(b"\r", b"") for data in found]


@pytest.mark.parametrize("provider", ["", "imap_capability = IMAP4rev1 UIDPLUS\n"], indirect=True)
def test_spam_is_moved_unread_and_unchanged_and_not_learned(provider):
    client = provider.client()
    for raw in (SPAM, HAM):
        client.append("INBOX", crlf(raw))
    assert b"would move" in run("imap", "--dry-run").stderr
    assert contents(client, "INBOX") == [SPAM, HAM]
    for _ in range(2):
        run("imap", "--once", "--settle-days", 0)
    assert (contents(client, "INBOX"), contents(client, JUNK)) == ([HAM], [SPAM])
    assert counts() == {"spam": 32, "ham": 32}


def test_it_learns_from_the_servers_folders(provider, folder):
    client = provider.client()
    for name, samples in ((JUNK, "Spam"), ("Archive", "Ham")):
        for path in SAMPLES.glob(f"{samples}/cur/*"):
            client.append(name, crlf(path.read_bytes()), msg_time=LONG_AGO)
    client.append("INBOX", crlf(SPAM))
    run("imap", "--once", "--data-dir", folder / "new")
    assert counts("--data-dir", folder / "new") == {"spam": 32, "ham": 32}
    assert contents(client, "INBOX") == []


def test_a_rescue_is_learned_and_survives_a_new_uidvalidity(provider):
    client = provider.client()
    client.append("INBOX", crlf(SPAM))
    client.append(JUNK, crlf(DOUBTFUL), msg_time=LONG_AGO)
    run("imap", "--once")
    client.select_folder(JUNK)
    client.move(client.search()[-1:], "INBOX")
    run("imap", "--once")
    assert counts() == {"spam": 33, "ham": 33}
    run("forget", "-", stdin=DOUBTFUL)
    for name in ("INBOX", JUNK):
        provider.admin("mailbox", "update", "-u", "sam", "--uid-validity", "7", name)
    run("imap", "--once")
    assert contents(provider.client(), "INBOX") == [SPAM]
    assert counts() == {"spam": 32, "ham": 33}


def test_it_hears_of_new_mail_and_comes_back_after_a_dropped_connection(provider, folder):
    daemon = Daemon(folder / "imap.log", command=(SPAMFILTER, "imap"))
    try:
        for moved in (1, 2):
            client = provider.client()
            client.append("INBOX", crlf(SPAM.replace(b"Subject:", b"Subject: %d" % moved)))
            eventually(lambda client=client, moved=moved: len(contents(client, JUNK)) == moved)
            client.logout()
            provider.admin("kick", "sam")
            eventually(lambda: "will connect again" in daemon.log)
    finally:
        assert daemon.stop() == 0


def test_a_daemon_that_is_stopped_in_a_burst_writes_the_accounts_history_first(provider, folder):
    client = provider.client()
    for number in range(150):
        client.append("INBOX", crlf(SPAM.replace(b"Subject:", b"Subject: %d" % number)))
    daemon = Daemon(folder / "serve.log", "--history")
    try:
        eventually(lambda: daemon.log.count("door=imap") >= 30)
    finally:
        assert daemon.stop() == 0
    rows = run("log", "--json", "--limit", 200).stdout.count(b"\n")
    assert rows >= daemon.log.count("door=imap") - 1  # the signal may come between the two


def test_logging_in(provider, folder):
    starttls = ["--server", f"127.0.0.1:{provider.plain_port}", "--tls", "starttls"]
    run("imap", "--once", *starttls, "--password-command", "echo secret")
    refused = run("imap", "--once", "--password-command", "echo quince", status=78).stderr
    assert b"refused sam" in refused and b"quince" not in refused
    wrong_name = run("imap", "--once", "--server", f"localhost:{provider.port}", status=78)
    assert b"not trusted" in wrong_name.stderr


@pytest.mark.parametrize("name", ["iCloud", "Microsoft"])
def test_init_trusts_the_provider_whose_results_the_mail_has(empty_store, folder, name):
    authserv, fields = PROVIDERS[name]
    (config := folder / "config.toml").write_text('trusted_authserv = ["mx.example.net"]\n')
    with Dovecot() as dovecot:
        client = dovecot.client()
        for number in range(3):
            client.append("INBOX", crlf(fields("pass", number).encode() + note(number)))
        login = ("--server", f"127.0.0.1:{dovecot.port}", "--ca", dovecot.ca, "--login", "sam")
        for _ in range(2):
            run("init", "--account", "--config", config, *login, stdin=b"secret\n")
        assert b"trusted_authserv" not in run("doctor", "--config", config).stdout
        assert tomllib.loads(config.read_text())["trusted_authserv"] == ["mx.example.net", authserv]
        said = run("doctor", "--config", config, "--trusted-authserv", "icloud.com").stdout.decode()
        assert "No recent mail has a result" in said and f'"{authserv}"' in said
