"""What is set for a user applies to somebody, or is refused with who was meant."""

import json

import pytest

from spamfilter import Filter
from tests.support.mail import HAM, SPAM, crlf, maildir, sent_by
from tests.support.programs import need
from tests.support.running import judged, run
from tests.support.web import Visitor, wait_for_rows

BOB, PEST = "bob@example.org", sent_by("pest@example.com", HAM)
BLOCK = ("senders", "--block", "pest@example.com", "--user")


def refusal(*arguments):
    return run(*arguments, status=64).stderr.decode()


@pytest.fixture
def bob(store, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_WEB", "127.0.0.1:8025")
    run("train", "--user", BOB, "--spam", "-", stdin=SPAM)


@pytest.mark.parametrize(
    "command",
    [
        BLOCK,
        ("users", "--spam-threshold", 0.99, "--user"),
        ("users", "--link"),
        ("digest", "--user"),
    ],
    ids=["rule", "threshold", "link", "digest"],
)
def test_a_name_that_is_nobodys_is_refused_with_the_nearest(bob, command):
    for name in ("bob", "bbo@example.org", "bob@exmaple.org", "bob@example.com", "Bob Doe"):
        assert f"(the nearest: {BOB})" in refusal(*command, name)
    assert "the site's" in refusal(*command, "everyone")
    run(*command, f"Bob <{BOB.title()}>")
    assert [line.split()[0] for line in run("users").stdout.decode().splitlines()] == [BOB]


def test_a_new_user_is_made_on_purpose_or_by_an_address_like_nobodys(bob):
    refusal(*BLOCK, "rob@example.org")
    run("users", "--add", "rob@example.org")
    assert run(*BLOCK, "rob@example.org").stderr == b""
    assert b"no mail of kim@example.org has been seen" in run(*BLOCK, "kim@example.org").stderr
    assert {judged(PEST, "--user", f"{x}@example.org")["reason"] for x in ("rob", "kim")} == {
        "blocked"
    }
    assert BOB.encode() in run("train", "--user", "bob", "--ham", "-", stdin=HAM).stderr


def test_the_routes_refuse_and_python_warns(bob, serve):
    admin = Visitor(serve("--web", "127.0.0.1:0"), run("status").stdout)
    assert admin.post("/rules", user="bob", rule="block", sender="a@example.com") == 400
    assert admin.post("/thresholds", user="bob", spam_threshold="99%") == 400
    status, text = admin.get("/api/senders/block?sender=a@example.com&user=bob", b"")
    assert status == 400 and BOB in json.loads(text)["error"]
    with Filter() as spamfilter, pytest.warns(UserWarning, match=BOB):
        spamfilter.block("a@example.com", user="bob")


def test_postfix_says_who_has_a_mailbox(empty_store, folder, monkeypatch):
    need("postconf")
    (folder / "main.cf").write_text(
        "myorigin = example.org\nmydestination =\nalias_maps =\n"
        "virtual_mailbox_domains = example.org\n"
        f"virtual_mailbox_maps = inline:{{ {BOB}=b/, ada@example.org=a/ }}\n"
        f"virtual_alias_maps = inline:{{ {{ family@example.org = ada, bob }} }}\n"
    )
    run("-d", "1 hour ago", folder / "main.cf", command=["touch"])
    monkeypatch.setenv("SPAMFILTER_POSTFIX", str(folder))
    said = run(*BLOCK, "bob")
    assert (said.stdout.decode(), said.stderr) == (f"Changed 1 rule for {BOB}.\n", b"")
    assert "there is no user zed@example.org" in refusal(*BLOCK, "zed@example.org")
    assert f"is for ada@example.org and {BOB}" in refusal(*BLOCK, "family@example.org")


def test_commands_name_users_as_the_daemon_was_told_to(store, folder, serve):
    doors = ("--listen", "127.0.0.1:0", "--web", "127.0.0.1:0")
    daemon = serve(*doors, "--deliver", maildir(folder / "mail") / "{user}")
    run(*BLOCK, BOB), daemon.send(crlf(PEST), [BOB]), wait_for_rows(1)
    assert b"pest@example[.]com" in run("digest", "--user", BOB).stdout
    assert "pest@example.com" in Visitor(daemon, run("users", "--link", BOB).stdout).get("/")[1]
    daemon.stop()
    assert "(the nearest: bob)" in refusal("digest", "--user", BOB)


def test_a_digest_of_mail_that_is_the_sites_says_so(bob, folder, serve):
    (folder / "account.toml").write_text(f'[[accounts]]\nserver = "imap.example"\nuser = "{BOB}"')
    said = refusal("digest", "--user", BOB, "--config", folder / "account.toml")
    assert "is the site's" in said and f'owner = "{BOB}"' in said
    serve("--web", "127.0.0.1:0")
    run("check", stdin=sent_by("pest@example.com", to=BOB)), wait_for_rows(1)
    for command in (("digest", "--user"), ("users", "--link")):
        assert "it is recorded as the site's" in refusal(*command, BOB)
