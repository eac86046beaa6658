"""One person has one identity, going by the tables of the real Postfix."""

import json
import pwd
import re
import smtplib
import subprocess
import textwrap
import time

import pytest

from spamfilter import Filter, config
from spamfilter.config.directory import Directory
from spamfilter.config.owners import SITE
from tests.support.mail import DOUBTFUL, HAM, SPAM, crlf, header, maildir, note, sent_by, stored_in
from tests.support.programs import Postfix, give, need
from tests.support.running import counts, eventually, judged, run
from tests.support.web import ask, wait_for_rows

ADA, KIM = "ada@example.org", "kim@example.org"
VIRTUAL = """
info@example.org     ada@example.org
sales@example.org    Info@Example.org
team@example.org     ada@example.org kim@example.org
kim@example.org      kim@example.org, kim@elsewhere.example
boss@example.org     boss@example.org, ada@example.org
left@example.org     ada@example.org
away@example.org     someone@elsewhere.example
loop@example.org     pool@example.org
pool@example.org     loop@example.org
@old.example         @example.org
@any.example         ada@example.org
unix@example.org     sam
"""
ALIASES = """
postmaster: root
root: sam, "|/usr/bin/logger a, b", /var/log/mail.copy
staff: :include:FOLDER/Staff
lost: :include:/nowhere
"""


@pytest.fixture
def postfix(folder, monkeypatch):
    (etc := folder / "postfix").mkdir()
    (
        (etc / "virtual").write_text(VIRTUAL),
        (etc / "aliases").write_text(ALIASES.replace("FOLDER", str(etc))),
    )
    (etc / "Staff").write_text("# All of us\nroot\nkim@example.org\n")
    (etc / "mailname").write_text("mx.example.net\n")
    (etc / "main.cf").write_text(
        f"myorigin = {etc}/mailname\nmydestination = mx.example.net, localhost\n"
        "recipient_delimiter = +-\nvirtual_mailbox_domains = inline:{ example.org=a, b.org=a }\n"
        f"virtual_alias_maps = proxy:hash:{etc}/virtual\nalias_maps = hash:{etc}/aliases\n"
    )
    subprocess.run(["touch", "-d", "1 hour ago", etc / "main.cf"], check=True)
    run("-c", etc, etc / "virtual", command=[need("postmap")])
    run("-c", etc, etc / "aliases", command=[need("postalias")])
    monkeypatch.setenv("SPAMFILTER_POSTFIX", str(etc))
    return etc


def directory(**flags):
    return Directory(config.load(flags), None)


def test_every_address_leads_to_the_mailboxes_that_postfix_delivers_it_to(postfix):
    right = {
        "Ada+shop@Example.org ada-shop@example.org info@example.org sales+a@example.org": [ADA],
        "info@old.example whoever@any.example": [ADA],
        "kim@example.org": [KIM],
        "team@example.org": [ADA, KIM],
        "boss@example.org": [ADA, "boss@example.org"],
        "unix@example.org postmaster@localhost sam@mx.example.net sam": ["sam"],
        "staff@localhost": [KIM, "sam"],
        "lost@localhost": [SITE],
        **{x: [x] for x in ("away@example.org", "loop@example.org", "ada@b.org", "a@c.example")},
    }
    found = directory()
    for addresses, owners in right.items():
        assert found.recipients(addresses.split()) == dict.fromkeys(owners, addresses.split())


TRICKY = {
    "mailboxes": "\n".join(
        f"{x}@example.net {x}/" for x in "ada bob mary mary-jane ada+own ops-request".split()
    ),
    "virtual": """
info@example.net       ada@example.net
sales@example.net      info@example.net
ada+sales@example.net  bob@example.net
mary-jo@example.net    mary-jane@example.net
family@example.net     ada@example.net mary-jane@example.net
branch@example.net     kim@relay.example
sub@example.net        kim@deep.relay.example
@old.example           @example.net
""",
    "canonical": "a.lovelace@example.net ada@example.net",
    "patterns": """
/^(ada|bob|mary.*|kim)@(example.net|relay.example)$/ $1@$2
/^@|^[^@]*$|@any.example$/  bob@example.net
/^help@/                    mary@example.net
""",
    "aliases": "desk: sales@example.net\ndesk-night: bob@example.net",
}
ASKED = """mary mary-jane Mary-Jane+shop mary-ann mary-jo ada ada+x ada+own info info+sales
    sales+sales sales+own family family-x branch branch+x sub a.lovelace a.lovelace+sales
    ops-request help help+x info+sales@old.example mary-jane@old.example ada@any.example
    desk@localhost desk+x@localhost desk-night@localhost""".split()


def test_an_address_means_the_person_to_whom_the_real_postfix_delivers_it(folder, sink):
    for name, text in TRICKY.items():
        (folder / name).write_text(text + "\n")
    run(folder / "aliases", command=[need("postalias")])
    mail, nobody = give(folder / "mail", "nobody"), pwd.getpwnam("nobody")
    main = f"""
        recipient_delimiter = +-
        mydestination = localhost
        alias_maps = hash:{folder}/aliases
        canonical_maps = texthash:{folder}/canonical
        virtual_alias_maps = texthash:{folder}/virtual regexp:{folder}/patterns
        virtual_mailbox_maps = texthash:{folder}/mailboxes
        virtual_mailbox_base = {mail}
        virtual_uid_maps = static:{nobody.pw_uid}
        virtual_gid_maps = static:{nobody.pw_gid}
        virtual_alias_domains = old.example any.example
        relay_domains = relay.example
        relay_transport = smtp:[127.0.0.1]:{sink.server_address[1]}
        smtp_destination_concurrency_limit = 1
        smtpd_reject_unlisted_recipient = no
    """
    agents = "virtual unix - n n - - virtual\nlocal unix - n n - - local\n"
    addresses = [name if "@" in name else f"{name}@example.net" for name in ASKED]
    with Postfix(textwrap.dedent(main), agents) as server:
        with server.smtp() as client:
            for address in addresses:
                client.sendmail("", [address], crlf(note(subject=address)))
        queues = [server.root / "queue" / name for name in ("incoming", "active")]
        eventually(lambda: not any(path.is_file() for x in queues for path in x.rglob("*")))
        found = directory(postfix=server.root / "etc")
        ours = {address: {*found.recipients([address])} for address in addresses}
    theirs = {address: set() for address in addresses}
    for box in mail.iterdir():
        for raw in stored_in(box):
            theirs[header(raw, "Subject")].add(f"{box.name}@example.net")
    relayed = re.findall(r"RCPT TO:<(.*?)>", b"".join(sink.commands).decode())
    for raw, to in zip(sink.messages, relayed, strict=True):
        theirs[header(raw, "Subject")].add(to.replace("+x", ""))
    assert not theirs.pop(bounced := "help+x@example.net")  # a pattern sees only the whole address
    assert ours == theirs | {bounced: {"help@example.net"}}
    assert theirs["mary-jane@example.net"] == {"mary-jane@example.net"}
    assert theirs["info+sales@example.net"] == {"bob@example.net"}


def test_a_maildir_with_the_delimiter_in_its_name_gets_its_own_mail(postfix, store, folder, serve):
    mary, mary_jane = (maildir(folder / "example.org" / x) for x in ("mary", "mary-jane"))
    daemon = serve("--listen", "127.0.0.1:0", "--deliver", folder / "{domain}/{user}")
    (
        daemon.send(crlf(HAM), ["mary-jane@example.org"]),
        daemon.send(crlf(HAM), ["mary-x@example.org"]),
    )
    users = [[header(raw, "X-Spam-User") for raw in stored_in(x)] for x in (mary, mary_jane)]
    assert users == [["mary@example.org"], ["mary-jane@example.org"]]


def test_a_forward_gives_nobody_anothers_lessons_folders_or_login(postfix, empty_store):
    found = directory()
    assert [found.person(f"{x}@example.org") for x in ("left", "boss")] == [ADA, "boss@example.org"]
    assert found.holder("left@example.org") == found.author("left@example.org", ADA) != ADA
    run("train", "--user", "info@example.org", "--spam", "-", stdin=SPAM)
    run("users", "--erase", "left@example.org", status=66)
    assert counts("--user", ADA)["spam"] == 1


def test_a_changed_table_counts_at_once_and_the_settings_join_names_too(postfix):
    found = directory(aliases={"sam": "sam@mx.example.net", "a@c.example": "info@example.org"})
    assert [found.person(x) for x in ("root", "a@c.example")] == ["sam@mx.example.net", ADA]
    (postfix / "virtual").write_text(f"info@example.org {KIM}\n")
    run("-c", postfix, postfix / "virtual", command=[need("postmap")])
    assert found.person("info@example.org") == KIM
    bare = directory(ignore_domain=True)
    assert [bare.person(x) for x in ("info@example.org", "a@c.example")] == ["kim", "a@c.example"]


def test_a_changed_file_of_domains_counts_at_once(postfix):
    (postfix / "domains").write_text("One.example\n")
    run("-c", postfix, "-e", f"mydestination = {postfix}/domains", command=[need("postconf")])
    found, names = directory(), ("sam@one.example", "sam@second.example")
    assert [*map(found.person, names)] == ["sam", "sam@second.example"]
    (postfix / "domains").write_text("second.example\n")
    assert [*map(found.person, names)] == ["sam@one.example", "sam"]


def test_a_table_that_cannot_be_read_stops_teaching_but_not_mail(postfix, store, serve, sink):
    (postfix / "virtual.db").unlink()
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address)
    daemon.send(crlf(SPAM), [ADA])
    assert header(sink.messages[0], "X-Spam") == "Yes"
    assert header(run("check", "--user", ADA, stdin=SPAM).stdout, "X-Spam") == "Unsure"
    refused = run("train", "--user", ADA, "--spam", "-", stdin=SPAM, status=75)
    assert b"virtual_alias_maps" in refused.stderr and b"virtual" in run("doctor", status=78).stdout


def test_deliver_gives_each_person_one_file_with_their_own_verdict(postfix, store, folder, serve):
    run("train", "--user", ADA, "--spam", "-", stdin=DOUBTFUL)
    doors = ("--listen", "127.0.0.1:0", "--reject-threshold", 0.97)
    daemon = serve(*doors, "--deliver", folder / "{domain}/{user}")
    refused = daemon.send(
        crlf(DOUBTFUL), ["team@example.org", "info@example.org", "../a@b.org", "lost"]
    )
    assert [code for code, _ in refused.values()] == [550, 451]
    (adas,), (kims,) = (stored_in(folder / "example.org" / x) for x in ("ada/.Junk", "kim"))
    assert [header(x, "X-Spam-User") for x in (adas, kims)] == [ADA, KIM]
    assert adas.endswith(DOUBTFUL) and kims.endswith(DOUBTFUL)
    with pytest.raises(smtplib.SMTPDataError, match="550"):
        daemon.send(crlf(DOUBTFUL), ["info@example.org"])
    serve(*doors, "--deliver", folder / "one").send(crlf(HAM), [ADA, "info@example.org", KIM])
    assert sorted(header(x, "Delivered-To") for x in stored_in(folder / "one")) == [ADA, KIM]


@pytest.mark.parametrize("name", [ADA, "reyes@example.org", "zoë%41@example.org"])
def test_explain_goes_by_the_stamp_and_says_so(store, name):
    run("train", "--user", name, "--spam", "-", stdin=DOUBTFUL)
    stamped = run("check", "--user", name, stdin=DOUBTFUL).stdout
    assert "yes" not in header(stamped, "X-Spam-User")
    assert (
        f"for {name}, for whom it was stamped spam" in run("explain", stdin=stamped).stdout.decode()
    )

    def explained(raw, *flags):
        found = json.loads(run("explain", "--json", *flags, stdin=raw).stdout)
        return found["user"], found["verdict"]

    assert explained(stamped) == (name, "spam")
    assert explained(stamped, "--user", KIM) == (KIM, "unsure")
    forged = f"X-Spam-User: {name}\nX-Spam-Signature: 0\n".encode() + DOUBTFUL
    assert explained(forged) == explained(run("check", stdin=forged).stdout) == (None, "unsure")


def test_log_gives_the_reason_and_a_remedy_that_works(postfix, store, serve, sink):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--history")
    raw = crlf(SPAM.replace(header(SPAM, "From").encode(), b"<a$b'c@pest.example>"))
    for count, to in ((1, ["info@example.org"]), (3, ["team@example.org"])):
        run("senders", "--user", ADA, "--remove", "a$b'c@pest.example")
        daemon.send(raw, to), wait_for_rows(count)
        said = run("log", "--user", ADA, "--from", "pest", "--why", "--limit", 1).stdout.decode()
        assert "Why:    It" in said and KIM not in said
        run("-c", said.split("Remedy:")[1], command=["sh"])
        with Filter() as spamfilter:
            assert spamfilter.classify(raw, recipient=to[0]).reason == "allowed"
    run("users", "--erase", KIM)
    assert run("log", "--json").stdout.count(b"\n") == 2


def test_status_and_metrics_count_users_lessons_and_name_none_of_their_categories(store, serve):
    run("train", "--user", ADA, "--label", "divorce", "-", stdin=HAM)
    run("train", "--user", KIM, "--spam", "-", stdin=SPAM)
    for flags in ([], ["--pool"]):
        said = run("status", *flags).stdout.decode()
        assert "Learned: 33 spam, 33 ham\nUsers:   2 users taught 1 spam, 1 ham" in said
    metrics = ask(serve("--web", "127.0.0.1:0"), "/metrics")[1]
    assert 'spamfilter_lessons{label="ham"} 33.0' in metrics and "divorce" not in metrics


@pytest.mark.parametrize("has_daemon", [False, True])
def test_after_an_erasure_only_what_arrives_or_moves_is_learned(
    empty_store, folder, serve, has_daemon
):
    inbox, junk, sent = (maildir(folder / "mail/ada" / x) for x in ("", ".Junk", ".Sent"))
    flags = ["--settle-days", 0, "--starter", "none", "--inbox", folder / "mail/{user}"]
    flags += ["--spam", folder / "mail/{user}/.Junk", "--sent", folder / "mail/{user}/.Sent"]
    for path, raw in {junk / "cur/a": SPAM, inbox / "cur/b:2,S": HAM}.items():
        path.write_bytes(raw)
    (inbox / "cur/c:2,S").write_bytes(DOUBTFUL), (inbox / "new/d").write_bytes(note("Unread"))
    (sent / "cur/e").write_bytes(b"From: ada@example.net\nTo: ada@example.org\n\nHello\n")

    def comes_to(spam, ham):
        has_daemon or run("watch", "--once", *flags)
        eventually(lambda: counts("--user", "ada") == {"spam": spam, "ham": ham})

    has_daemon and serve("--spamd", "127.0.0.1:0", *flags)
    comes_to(1, 2)
    eventually(
        lambda: judged(note(), "--user", "ada", "--starter", "")["reason"] == "correspondent"
    )
    run("users", "--erase", "ada")
    (inbox / "new/d").rename(inbox / "cur/d:2,S"), (inbox / "cur/c:2,S").rename(junk / "cur/c:2,S")
    (junk / "cur/a").rename(junk / "cur/a:2,S")
    (inbox / "cur/f:2,S").write_bytes(note("New"))
    comes_to(1, 1)
    time.sleep(1.5 * has_daemon)
    assert counts("--user", "ada") == {"spam": 1, "ham": 1}
    assert judged(note(), "--user", "ada")["reason"] != "correspondent"


def test_a_rule_for_everyone_does_not_let_a_forger_write_as_ones_own_alias(postfix, store):
    said = run("senders", "--allow", "info@example.org", "@b.org", "@shop.example").stdout.decode()
    assert "@b.org covers your own domain" in said and "shop" not in said
    raw = sent_by("info@example.org", to="")
    assert [judged(raw, "--user", x)["reason"] for x in (ADA, KIM)] == ["model", "allowed"]
