import base64
import json
import re
import smtplib
import subprocess

import dkim
import pytest

from tests.support.mail import HAM, SPAM, crlf, header, note, recipe
from tests.support.programs import Dovecot, Postfix, need
from tests.support.running import eventually, free_port, is_listening, judged, run
from tests.support.web import wait_for_rows

WAYS = ["Milter", "Content filter", "Proxy filter"]


@pytest.fixture
def through(store, folder, serve, sink):
    """Postfix and the daemon, with the lines that docs/postfix.md gives for one way."""

    def start(way, settings="", main=""):
        ports = {old: free_port() for old in ("10025", "10026", "11340")}

        def lines(containing):
            return recipe("docs/postfix.md", way, containing, ports)

        (folder / "config.toml").write_text(lines('= "127') + settings)
        main += f"virtual_transport = smtp:[127.0.0.1]:{sink.server_address[1]}\n"
        main += "" if way == "Proxy filter" else lines("# main.cf")
        postfix = Postfix(main, "" if way == "Milter" else lines("# master.cf"))
        postfix.daemon = serve("--config", folder / "config.toml")
        return postfix

    return start


@pytest.mark.parametrize("way", WAYS)
def test_mail_arrives_stamped_and_otherwise_whole(through, sink, way):
    awkward = crlf(
        note("café\n.\n..\n" + "x" * 5000, headers="Message-ID:\n <a@example.org>\nX-A:  b\n")
    )
    forged = b"X-Spam-Flag: YES\r\nx-spam: yes\r\nX-Spam-Flag: YES\r\n" + crlf(HAM)
    with through(way) as postfix:
        for number, raw in enumerate([crlf(SPAM), forged, awkward]):
            postfix.send(raw, mail_options=["BODY=8BITMIME"])
            eventually(lambda number=number: len(sink.messages) > number)
    spam, ham, other = sink.messages
    assert (header(spam, "X-Spam"), header(ham, "X-Spam")) == ("Yes", "No")
    assert spam.endswith(crlf(SPAM)) and ham.endswith(crlf(HAM)) and other.endswith(awkward)
    assert ham.count(b"\nX-Old-Spam-Flag: YES\r\n") == 2
    assert not [x for x in ham.lower().splitlines() if x.startswith(b"x-spam") and b"yes" in x]
    # The same score at every door, and again in the folder.
    assert header(ham, "X-Spam-Probability") == f"{judged(HAM)['probability']:.4f}"
    assert judged(ham)["score"] == judged(HAM)["score"]


@pytest.mark.parametrize("way", WAYS)
def test_log_finds_mail_by_each_queue_id_in_postfixs_log(through, sink, way):
    with through(way, "history = true\n") as postfix:
        postfix.send(crlf(HAM)), postfix.send(crlf(SPAM))
        wait_for_rows(2)
        eventually(lambda: len(sink.messages) == 2)
        ids = re.findall(r" (\w+:) message-id=(\S*)", postfix.log)
    assert len(ids) == (4 if way == "Content filter" else 2)
    for queue_id, message_id in ids:
        found = json.loads(run("log", "--json", queue_id).stdout)
        assert (found["verdict"] == "ham") == (message_id.encode() in HAM) and found["queue_id"]
    assert [run("log", "--since", x).stdout.count(b"\n") for x in ("1h", "2999-01-01")] == [2, 0]


@pytest.mark.parametrize("way", ["Milter", "Proxy filter"])
def test_sure_spam_is_refused_during_smtp_when_asked(through, sink, way):
    with through(way, "reject_threshold = 0.99\n") as postfix:
        with pytest.raises(smtplib.SMTPDataError, match=r"550.*judged to be spam"):
            postfix.send(crlf(SPAM))
        postfix.send(crlf(HAM))
        eventually(lambda: sink.messages)
    assert [header(raw, "X-Spam") for raw in sink.messages] == ["No"]


def test_content_filter_keeps_mail_while_the_daemon_is_down(through, sink):
    with through("Content filter") as postfix:
        postfix.daemon.stop()
        postfix.send(crlf(HAM))
        eventually(lambda: "status=deferred" in postfix.log)
    assert not sink.messages


def test_milter_passes_over_senders_who_logged_in(through, sink):
    with Dovecot() as dovecot:
        sasl = "smtpd_sasl_auth_enable = yes\nsmtpd_sasl_type = dovecot\n"
        with through(
            "Milter", main=f"{sasl}smtpd_sasl_path = {dovecot.root}/run/auth-postfix\n"
        ) as postfix:
            with postfix.smtp() as client:
                client.login("sam", "secret")
                client.sendmail("sam@example.net", ["kim@example.net"], crlf(SPAM))
            answer = (
                f"From: kim@example.net\nIn-Reply-To: {header(SPAM, 'Message-ID')}\n\n".encode()
            )
            eventually(lambda: judged(answer, "--user", "sam@example.net")["reason"] == "reply")
            eventually(lambda: sink.messages)
            postfix.send(crlf(SPAM))
            eventually(lambda: sink.messages[1:])
    assert [header(raw, "X-Spam") for raw in sink.messages] == [None, "Yes"]


@pytest.fixture
def opendkim(folder):
    """Its port, and a function that signs. It has its key from a file, and asks no DNS."""
    key = subprocess.check_output(["openssl", "genrsa", "-traditional", "2048"])
    public = subprocess.check_output(["openssl", "rsa", "-pubout", "-outform", "DER"], input=key)
    (folder / "dns").write_bytes(b"s._domainkey.example.org v=DKIM1; p=" + base64.b64encode(public))
    port = free_port()
    settings = f"Mode v\nSocket inet:{port}@127.0.0.1\nTestDNSData file:{folder}/dns\n"
    settings += recipe("docs/postfix.md", "Among other milters", "# opendkim.conf")
    (folder / "opendkim.conf").write_text(settings)
    with subprocess.Popen([need("opendkim"), "-f", "-x", folder / "opendkim.conf"]) as process:
        eventually(lambda: is_listening(port))
        yield port, lambda raw: dkim.sign(crlf(raw), b"s", b"example.org", key) + crlf(raw)
        process.kill()


def test_sender_trust_reads_the_result_of_opendkim_and_no_forged_one(
    store, folder, serve, sink, opendkim
):
    """One's own domain is allowed only on a pass. OpenDKIM leaves what it cannot parse."""
    ports = {"8891": opendkim[0], "11340": free_port()}
    lines = [
        recipe("docs/postfix.md", "Among other milters", x, ports) for x in ("# main", "trusted")
    ]
    (folder / "config.toml").write_text(
        lines[1] + '[aliases]\n"sam@example.net" = "sam@example.org"'
    )
    serve("--config", folder / "config.toml")
    run("senders", "--allow", "@example.org")
    forgeries = [
        "mx.example.net; dkim=pass header.d=example.org",
        "mx.example.net; dmarc=pass header.from=example.org",
        "mx.example.net; dmarc=pass header.from=example.org and so on",
        "mx.example.net.; dkim=pass header.d=example.org",
    ]
    hop = "Received: by mx.example.net; 3 Mar 2026 10:15 +0000\n"
    forged = [crlf(f"Authentication-Results: {x}\n{hop}".encode() + note()) for x in forgeries]
    with Postfix(
        f"{lines[0]}virtual_transport = smtp:[127.0.0.1]:{sink.server_address[1]}\n"
    ) as postfix:
        for number, raw in enumerate([opendkim[1](note()), *forged]):
            postfix.send(raw)
            eventually(lambda number=number: sink.messages[number:])
    reasons = ["allowed"] + ["model"] * len(forged)
    assert [header(raw, "X-Spam-Reason") for raw in sink.messages] == reasons
    assert [b"=pass" in raw for raw in sink.messages] == [True, False, False, True, True]
    later = ("--config", folder / "config.toml", "--user", "sam@example.org")
    assert [judged(raw, *later)["reason"] for raw in sink.messages] == reasons


@pytest.mark.parametrize("way", ["Content filter", "Proxy filter"])
def test_opendkim_runs_once_beside_the_other_ways(through, sink, opendkim, way):
    with through(way, main=f"smtpd_milters = inet:127.0.0.1:{opendkim[0]}\n") as postfix:
        postfix.send(opendkim[1](note()))
        (arrived,) = eventually(lambda: sink.messages)
    assert arrived.count(b"dkim=pass") == 1 and header(arrived, "X-Spam")


def test_a_milter_in_a_trial_leaves_the_old_filters_headers_and_refuses_nothing(through, sink):
    raw = b"X-Spam-Flag: YES\r\n" + crlf(SPAM)
    with through("Milter", "trial = true\nreject_threshold = 0.99\n") as postfix:
        postfix.send(raw)
        (arrived,) = eventually(lambda: sink.messages)
    assert arrived.endswith(raw) and header(arrived, "X-Spamfilter-Verdict") == "spam"
    assert header(arrived, "X-Spam") is None
