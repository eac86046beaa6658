import json
import os
import signal
import smtplib
import socket

import pytest

from spamfilter import Filter
from spamfilter.config.settings import Settings
from spamfilter.setup.site import applying
from spamfilter.setup.site.changes import ChangedFiles
from spamfilter.setup.site.dovecot import Dovecot as Found
from tests.support.mail import DOUBTFUL, HAM, SPAM, crlf, header, note, recipe, stored_in
from tests.support.programs import Dovecot, Postfix, need
from tests.support.running import eventually, free_port, run

PAGE = "docs/dovecot.md"


BOTH_VERSIONS = pytest.mark.parametrize("chroot", ["2.3", "2.4"], indirect=True)


@pytest.fixture
def site(store, folder, serve, chroot, place, monkeypatch):
    """Dovecot as `init --site` leaves it where no watcher can see the mail, behind our LMTP."""
    need("spamc"), need("dovecot", root=True)
    sieve, changes = f"unix:{place}/sieve.sock", {"10024": free_port()}
    with Dovecot(chroot=chroot) as dovecot:
        server = applying.Server("", Found(str(dovecot.root / "dovecot.conf")))
        journal = ChangedFiles(str(folder / "changes.json"))
        applying.apply(server, applying.plan(server, Settings(sieve=sieve), journal), journal)
        changes["/run/dovecot/lmtp"] = dovecot.lmtp
        (folder / "config.toml").write_text(recipe(PAGE, "Stamp on delivery", "relay =", changes))
        flags = ("--sieve", sieve, "--mail-accounts", "nobody", "--milter", "127.0.0.1:0")
        flags += ("--history", "--exempt-recipients", "abuse@example.net")
        monkeypatch.setenv("SPAMFILTER_IGNORE_DOMAIN", "true")
        dovecot.daemon = serve("--config", folder / "config.toml", *flags)
        dovecot.socket = sieve.removeprefix("unix:")
        dovecot.postfix_lines = recipe(PAGE, "Stamp on delivery", "# main.cf", changes)
        yield dovecot
        assert "sievec" not in (dovecot.root / "log").read_text()


def lessons():
    with Filter() as spamfilter:
        site, sams = spamfilter.counts(), spamfilter.counts(user="sam")
    return {label: site[label] + sams[label] for label in site}


@BOTH_VERSIONS
def test_a_message_moved_to_junk_sends_the_next_like_it_there(site):
    inbox, junk = site.mail / "sam", site.mail / "sam/.Junk"
    with Postfix(site.postfix_lines) as postfix:
        postfix.send(crlf(DOUBTFUL))
        eventually(lambda: stored_in(inbox))
        client = site.client()
        client.select_folder("INBOX")
        client.move(client.search(), "Junk")
        eventually(lambda: lessons()["spam"] == 33)
        postfix.send(
            crlf(DOUBTFUL.replace(b"next month", b"in the autumn").replace(b"ID: <", b"ID: <2"))
        )
        eventually(lambda: len(stored_in(junk)) == 2)
    assert sorted(header(raw, "X-Spam") for raw in stored_in(junk)) == ["Unsure", "Yes"]
    assert not stored_in(inbox)


@BOTH_VERSIONS
def test_append_teaches_and_trash_does_not(site):
    client = site.client()
    client.append("INBOX", crlf(HAM))
    client.append("Junk", crlf(SPAM))
    client.append("Junk", crlf(DOUBTFUL))
    assert lessons() == {"spam": 34, "ham": 32}
    client.select_folder("Junk")
    first, second = client.search()
    client.move([first], "Trash")
    assert lessons() == {"spam": 34, "ham": 32}
    client.move([second], "Archive")
    assert lessons() == {"spam": 33, "ham": 33}
    client.append("INBOX", b"X-Spamfilter-Verdict: ham\r\nX-Spam: Yes\r\n" + crlf(SPAM))
    assert lessons() == {"spam": 33, "ham": 33}
    client.append("INBOX", b"X-Spam: Yes\r\n" + crlf(SPAM))
    assert lessons() == {"spam": 32, "ham": 34}


@BOTH_VERSIONS
def test_spam_that_moves_on_stays_spam_until_it_is_rescued(site):
    client, source = site.client(), "INBOX"
    for name in ("Junk.Archive", "Spam", "Old", "Papierkorb"):
        client.create_folder(name)
    client.append(source, crlf(DOUBTFUL))
    steps = "Spam Junk Old Junk Papierkorb Junk Junk.Archive Junk INBOX Junk Spam INBOX"
    for target in f"{steps} Junk Junk.Archive INBOX".split():
        client.select_folder(source)
        client.move(client.search(), source := target)
        assert lessons() == {"spam": 32 + (target != "INBOX"), "ham": 32 + (target == "INBOX")}


@BOTH_VERSIONS
def test_sieve_knows_the_spam_folders_that_the_watcher_knows(site):
    client, source = site.client(), "INBOX"
    client.append(source, crlf(DOUBTFUL))
    for name in ("spam", "SPAM", "Junk E-mail", "Спам", "Courrier indésirable"):
        client.create_folder(name)
        for target in (name, "INBOX"):
            client.select_folder(source)
            client.move(client.search(), source := target)
            assert lessons() == {"spam": 32 + (target == name), "ham": 32 + (target != name)}
    client.create_folder("Spam filters"), client.select_folder("INBOX")
    client.move(client.search(), "Spam filters")
    assert lessons() == {"spam": 32, "ham": 33}


@BOTH_VERSIONS
def test_behind_the_milter_each_recipient_gets_their_own_stamp_and_nothing_else_changes(site):
    run("senders", "--user", "kim", "--block", "ada@example.org")
    main = f"virtual_transport = lmtp:unix:{site.lmtp}\nlmtp_line_length_limit = 0\n"
    main += f"smtpd_milters = inet:127.0.0.1:{site.daemon.port('milter')}\n"
    raw = note("café\n.\nFrom here \n\n" + "x" * 5_000 + "\n" * 9, headers="X-Spam: Old\n")
    both, places = ["sam@example.net", "kim@example.net"], ("sam", "kim/.Junk", "kim")
    with Postfix(f"{main}milter_default_action = accept\n") as postfix:
        postfix.send(crlf(raw), both, mail_options=["BODY=8BITMIME"])
        eventually(lambda: postfix.log.count("status=sent") == 2)
        (sams,), (kims,), () = (stored_in(site.mail / place) for place in places)
    for own, name, other in ((sams, "sam", b"kim"), (kims, "kim", b"sam")):
        head, _, rest = own.partition(b"X-Old-Spam: Old\n")
        assert rest == raw.replace(b"X-Spam: Old\n", b"") and other not in head
        assert header(own, "X-Spam-User") == name and own.count(b"Spam-Reason") == 1
    assert json.loads(run("explain", "--json", stdin=kims).stdout)["stamped"] == "spam"


@BOTH_VERSIONS
@pytest.mark.parametrize("trouble", ["gone", "hung"])
def test_a_copy_keeps_the_shared_stamp_if_the_daemon_does_not_answer(site, trouble):
    raw = run("check", stdin=HAM + b"A line of many.\n" * 40_000).stdout
    os.unlink(site.socket)
    with socket.socket(socket.AF_UNIX) as silent, smtplib.LMTP(str(site.lmtp)) as lmtp:
        if trouble == "hung":
            silent.bind(site.socket), os.chmod(site.socket, 0o666), silent.listen()
        lmtp.sendmail("", ["kim@example.net"], crlf(raw))
    (stored,) = stored_in(site.mail / "kim")
    assert stored.endswith(raw)


def test_an_exemption_is_for_the_address_that_the_mail_was_sent_to(site, folder):
    (folder / "virtual").write_text("abuse@example.net kim@example.net\n")
    main = f"virtual_transport = lmtp:unix:{site.lmtp}\n"
    main += f"virtual_alias_maps = texthash:{folder}/virtual\n"
    with open(folder / "config.toml", "a") as config:
        config.write('aliases = { "abuse@example.net" = "kim" }\n')
    site.daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: site.daemon.log.count("ready") == 2)
    with Postfix(f"{main}smtpd_milters = inet:127.0.0.1:{site.daemon.port('milter')}\n") as postfix:
        postfix.send(crlf(SPAM), ["abuse@example.net", "sam@example.net"])
        eventually(lambda: postfix.log.count("status=sent") == 2)
    (kims,), (sams,) = (stored_in(site.mail / place) for place in ("kim", "sam/.Junk"))
    assert header(kims, "X-Spam-Reason") == "exempt" and b"Exempt:" not in kims + sams
    log = ("log", "--json", "--user", "kim")
    eventually(lambda: b'"exempt"' in run(*log, status=None).stdout)  # until there is a history
    assert json.loads(run(*log).stdout)["recipient"] == "abuse@example.net"


def test_lmtp_gives_each_recipient_their_own_reply_and_verdict(site):
    with Filter() as spamfilter:
        spamfilter.learn(DOUBTFUL, "spam", user="kim@example.net")
    recipients = b"".join(b"RCPT TO:<%s@example.net>\r\n" % x for x in (b"sam", b"nobody", b"Kim"))
    dialogue = b"LHLO a\r\nMAIL FROM:<>\r\n%sDATA\r\n%s.\r\nQUIT\r\n" % (recipients, crlf(DOUBTFUL))
    replies = site.daemon.talk(dialogue, "lmtp").split(b"354 ")
    assert b"550 5.1.1 <nobody@example.net>" in replies[0]
    _, sam, kim, _ = replies[1].splitlines()
    assert sam.startswith(b"250 2.0.0 <sam@") and kim.startswith(b"250 2.0.0 <Kim@")
    assert [header(raw, "X-Spam") for raw in stored_in(site.mail / "sam")] == ["Unsure"]
    assert [header(raw, "X-Spam") for raw in stored_in(site.mail / "kim/.Junk")] == ["Yes"]


def test_one_mailbox_in_trouble_fails_alone_over_lmtp_and_defers_smtp(site, serve):
    (site.mail / "kim").mkdir(0o700)
    envelope = b"MAIL FROM:<>\r\nRCPT TO:<kim@example.net>\r\nRCPT TO:<sam@example.net>\r\nDATA\r\n"
    message = envelope + crlf(HAM) + b".\r\nQUIT\r\n"
    replies = site.daemon.talk(b"LHLO a\r\n" + message, "lmtp").splitlines()
    assert [reply[:1] for reply in replies[-3:-1]] == [b"4", b"2"]
    smtp = serve("--listen", "127.0.0.1:0", "--relay", f"lmtp:unix:{site.lmtp}")
    replies = smtp.talk(b"EHLO a\r\n" + message).splitlines()
    assert [reply[:2] for reply in replies[-3:]] == [b"35", b"45", b"22"]


def test_the_watcher_reads_dovecots_junk_keywords(site, serve):
    client = site.client()
    client.append("INBOX", crlf(DOUBTFUL), ["\\Seen"])
    run("watch", "--once", "--inbox", site.mail / "sam")
    serve("--inbox", site.mail / "sam")
    client.select_folder("INBOX")
    client.add_flags(client.search(), ["Junk"])
    eventually(lambda: lessons() == {"spam": 33, "ham": 32})
    client.set_flags(client.search(), ["NonJunk"])
    eventually(lambda: lessons() == {"spam": 32, "ham": 33})


def test_sort_keeps_the_keywords_of_what_it_moves(store):
    with Dovecot() as dovecot:
        client = dovecot.client()
        client.append("Junk", crlf(DOUBTFUL), ["Other", "work"])
        client.append("INBOX", crlf(SPAM), ["\\Flagged", "Work", "$Label1"])
        assert b"moved 1" in run("sort", dovecot.mail / "sam").stdout
        client.select_folder("Junk")
        flags = [{*some} - {b"\\Recent"} for some in client.get_flags(client.search()).values()]
    assert [{flag.lower() for flag in some} for some in flags] == [
        {b"other", b"work"},
        {b"\\flagged", b"work", b"$label1"},
    ]
