import smtplib

import pytest

from tests.support.mail import HAM, SPAM, crlf, header, note, recipe
from tests.support.programs import Dovecot, Postfix
from tests.support.running import eventually, free_port, judged

WAYS = ["Milter", "Content filter", "Proxy filter"]


@pytest.fixture
def through(store, folder, serve, sink):
    """Postfix and the daemon, with the lines that docs/postfix.md gives for one way."""

    def start(way, settings="", main=""):
        ports = {old: free_port() for old in ("10025", "10026", "11332")}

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
            eventually(lambda: sink.messages)
            postfix.send(crlf(SPAM))
            eventually(lambda: sink.messages[1:])
    assert [header(raw, "X-Spam") for raw in sink.messages] == [None, "Yes"]
