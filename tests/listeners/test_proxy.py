import base64
import signal
import smtplib
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import dkim
import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from hypothesis import given
from hypothesis import strategies as st

from spamfilter import config
from spamfilter.engine import Engine
from spamfilter.engine.reporter import Reporter
from spamfilter.listeners.proxy import data as smtp_data
from spamfilter.listeners.service import Service
from spamfilter.system.counters import Counters
from tests.support.mail import HAM, SPAM, crlf, header, note, stored_in, unstamped
from tests.support.running import eventually, free_port, is_listening
from tests.support.sink import Sink

START = b"EHLO a\r\nMAIL FROM:<a@example.org>\r\nRCPT TO:<b@example.net>\r\nDATA\r\n"
END = b".\r\nQUIT\r\n"


def codes(heard):
    return [int(line[:3]) for line in heard.splitlines() if line[3:4] == b" "]


def test_messages_on_one_connection_arrive_once_stamped_and_whole(proxy, sink):
    awkward = b"Subject:\r\n  folded\r\n\r\n.\r\n..\r\n.a\r\n\xff\0" + b".y" * 400_000 + b"\r\n"
    mail = [crlf(SPAM), crlf(HAM), awkward, b"Subject: no body\r\n"]
    with proxy.smtp() as client:
        for raw in mail:
            client.sendmail("a@example.org", ["b@example.net"], raw)
    assert [unstamped(raw) for raw in sink.messages] == mail
    assert [header(raw, "X-Spam") for raw in sink.messages[:2]] == ["Yes", "No"]
    assert sink.messages[0].startswith(b"Received: from client.example ([127.0.0.1])")
    assert proxy.log.count("delivered door=smtp") == 4
    eventually(lambda: not sink.open_connections)


def test_a_pipelined_envelope_is_passed_on_as_written(proxy, sink):
    envelope = [
        b"XFORWARD NAME=a.example",
        b"XFORWARD ADDR=192.0.2.7",
        b"MAIL FROM:<> BODY=8BITMIME SMTPUTF8 SIZE=20 RET=HDRS ENVID=aB+2B",
        b'RCPT TO:<"a b>\\"c"@example.net> NOTIFY=DELAY,FAILURE ORCPT=rfc822;Ab@example.net',
        "RCPT TO:<zoë@bücher.example>".encode(),
        b"DATA",
    ]
    heard = proxy.talk(b"\r\n".join([b"EHLO a", *envelope, b"."]) + b"\r\n" + START[8:] + END)
    assert codes(heard) == [220, *[250] * 6, 354, 250, 250, 250, 354, 250, 221]
    assert sink.commands[1:8] == [*envelope, b"MAIL FROM:<a@example.org>"]
    assert heard.count(b"250 Queued as 7Q") == 2


def test_parameters_that_the_next_hop_lacks_are_dropped_rather_than_bounced(proxy, sink):
    sink.offers, sink.replies = ["SIZE"], {b"NOTIFY": b"555 Unknown parameter"}
    assert codes(proxy.talk(START.replace(b".net>", b".net> NOTIFY=NEVER") + END))[-2] == 250


@pytest.mark.parametrize("trick", [b"\n.\n", b"\r.\r", b"\n.\r\n", b"\r\n.\n", b"\r\n.\r"])
def test_a_bare_line_end_makes_no_second_message_or_header(proxy, sink, trick):
    raw = b"Subject: a\rX-Spam: No\nBcc: c\r\n\r\ntext" + trick + b"MAIL FROM:<evil>\r\n"
    assert codes(proxy.talk(START + raw + END)) == [220, 250, 250, 250, 354, 250, 221]
    (arrived,) = map(unstamped, sink.messages)
    assert arrived.startswith(b"Subject: a X-Spam: No Bcc: c\r\n\r\n") and b"<evil>" in arrived
    assert arrived.count(b"\r") == arrived.count(b"\n") == arrived.count(b"\r\n")


def test_a_client_that_ends_every_line_with_lf_is_understood(proxy, sink):
    proxy.send(note(".hidden\ntext") + b"\r\n")
    assert unstamped(sink.messages[0]) == crlf(note(".hidden\ntext\n"))


@given(
    st.lists(st.sampled_from([b".", b"a", b"\r\n", b"\r", b"\n"]), max_size=30), st.integers(4, 9)
)
def test_data_is_the_same_however_it_is_cut(pieces, size):
    wire = (b"A: b\r\n\r\n" + b"".join(pieces) + b"\r\n").replace(b"\r\n.", b"\r\n..") + b".\r\n"
    whole, cut = smtp_data.Decoder(999), smtp_data.Decoder(999)
    whole.feed(wire)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(smtp_data, "PIECE", size)
        for index in range(len(wire)):
            assert not cut.is_complete
            cut.feed(wire[index : index + 1])
        message, _ = cut.message()
        again = b"".join(smtp_data.encode([message]))
    assert cut.is_complete and message == whole.message()[0]
    assert again == message.replace(b"\n.", b"\n..") + b".\r\n"


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ({b"MAIL": b"550-No\r\n550 thanks"}, [550, 503, 503]),
        ({b"MAIL": b"452 Full"}, [452, 452, 452]),
        ({b"EHLO": b"554 Go away", b"HELO": b"554 Go away"}, [451, 451, 451]),
        ({b"RCPT": None}, [250, 451, 451]),
        ({b"RCPT": b"nonsense"}, [250, 451, 451]),
        ({b"DATA": b"250 What?"}, [250, 250, 354, 451]),
        ({b"DATA": b"554 No"}, [250, 250, 354, 554]),
        ({b".": b"452 Full"}, [250, 250, 354, 452]),
        ({b".": b"554 No"}, [250, 250, 354, 554]),
        ({b".": b"354 More"}, [250, 250, 354, 451]),
        ({b".": None}, [250, 250, 354, 451]),
    ],
)
def test_the_sender_learns_the_truth_and_can_go_on(proxy, sink, replies, expected):
    sink.replies = replies
    with proxy.smtp() as client:
        heard = [client.docmd(line)[0] for line in START.decode().splitlines()[1:]]
        if heard[-1] == 354:
            client.send(b"Subject: a\r\n.\r\n")
            heard.append(client.getreply()[0])
        assert (heard, sink.messages) == (expected, [])
        sink.replies = {}
        client.rset()
        client.sendmail("a@example.org", ["b@example.net"], crlf(HAM))
    assert len(sink.messages) == 1


def test_mail_before_a_greeting_is_refused_and_not_passed_on(proxy, sink):
    assert codes(proxy.talk(b"MAIL FROM:<a@example.org>\r\nQUIT\r\n")) == [220, 503, 221]
    assert sink.commands == []


def test_a_refused_recipient_is_reported_to_the_sender(proxy, sink):
    sink.replies = {b"<b@": b"550 5.1.1 Unknown"}
    refused = proxy.send(crlf(HAM), ["a@example.net", "b@example.net", "c@example.net"])
    assert (refused, len(sink.messages)) == ({"b@example.net": (550, b"5.1.1 Unknown")}, 1)


def test_a_next_hop_that_is_down_slow_or_drops_gives_4xx(store, serve):
    port = free_port()
    daemon = serve("--listen", "127.0.0.1:0", "--relay", f"127.0.0.1:{port}", "--relay-timeout", 1)
    with pytest.raises(smtplib.SMTPSenderRefused, match="451"):
        daemon.send(crlf(HAM))
    with Sink(port) as sink:
        sink.may_answer.clear()
        for sink.hangs_up_in_data in (False, True):
            with pytest.raises(smtplib.SMTPDataError, match="451"):
                daemon.send(crlf(note("line\n" * 500_000)))


def test_a_client_that_leaves_in_mid_data_delivers_nothing(proxy, sink):
    proxy.talk(START + b"Subject: half\r\n", until=b"354")
    eventually(lambda: not sink.open_connections)
    assert b"DATA" not in sink.commands


def test_the_next_client_shares_a_connection_only_if_nothing_is_left_on_it(proxy, sink):
    def connections():
        return sum(command.startswith(b"EHLO") for command in sink.commands)

    for _ in range(2):
        assert codes(proxy.talk(START + END))[-2] == 250
    assert connections() == 1
    proxy.talk(START + b".\r\nMAIL FROM:<c@example.org>\r\nRCPT TO:<d@example.net>\r\nQUIT\r\n")
    assert codes(proxy.talk(START + END))[-2] == 250
    assert connections() == 2
    sink.hang_up()
    assert codes(proxy.talk(START + END))[-2] == 250
    assert (connections(), len(sink.messages)) == (3, 5)
    eventually(lambda: not sink.open_connections)


def test_a_reply_owed_to_a_client_that_left_never_reaches_the_next(proxy, sink):
    sink.may_answer.clear()
    with socket.create_connection(("127.0.0.1", proxy.port())) as link:
        link.sendall(START + b".\r\n")
        eventually(lambda: sink.messages)
    sink.replies = {b".": b"452 Full"}
    sink.may_answer.set()
    assert codes(proxy.talk(START + END)) == [220, 250, 250, 250, 354, 452, 221]


def test_waiting_for_the_next_hop_is_not_idleness(store, serve, sink):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--idle-timeout", 1)
    sink.may_answer.clear()
    threading.Timer(2.2, sink.may_answer.set).start()
    assert codes(daemon.talk(START + b".\r\n"))[-3:] == [354, 250, 421]


def test_loops_are_refused(proxy, sink, serve):
    raw = crlf(HAM)
    with pytest.raises(smtplib.SMTPDataError, match="loop"):
        for _ in range(11):
            proxy.send(raw)
            raw = sink.messages[-1]
    port = free_port()
    daemon = serve("--listen", f"127.0.0.1:{port}", "--relay", f"localhost:{port}")
    with pytest.raises(smtplib.SMTPSenderRefused, match="451"):
        daemon.send(crlf(HAM))
    assert "this daemon itself" in daemon.log


def test_transport_limits_get_a_clear_refusal(store, serve, sink):
    limits = ("--max-size", 2_000, "--max-connections", 1, "--idle-timeout", 1)
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, *limits)
    with daemon.smtp() as client:
        assert codes(daemon.talk(b"")) == [421]
        assert client.docmd("MAIL FROM:<> SIZE=2001")[0] == 552
        assert client.docmd("NOOP " + "x" * 999_999)[0] == 500
        assert client.getreply() == (421, b"4.4.2 Idle for too long")
    heard = daemon.talk(START + b"x" * 999_999 + b"\r\n.\r\n" + START[8:] + END)
    assert codes(heard)[-7:] == [354, 552, 250, 250, 354, 250, 221]


def test_only_named_clients_may_connect(store):
    reporter = Reporter(Engine(config.load({"allow": ["192.0.2.0/24"]})), Counters(), None)
    service = Service(reporter)
    peers = ["192.0.2.9", "::ffff:192.0.2.9", "::1", "198.51.100.1", "2001:db8::1"]
    assert [service.allows((peer, 1)) for peer in peers] == [True, True, True, False, False]


def test_deliver_files_spam_in_junk(store, folder, serve):
    daemon = serve("--listen", "127.0.0.1:0", "--deliver", folder / "mail")
    daemon.send(crlf(SPAM)), daemon.send(crlf(HAM))
    assert [*map(unstamped, stored_in(folder / "mail/.Junk"))] == [SPAM]
    assert [*map(unstamped, stored_in(folder / "mail"))] == [HAM]


def test_a_dkim_signature_still_verifies(proxy, sink):
    key = subprocess.check_output(["openssl", "genrsa", "-traditional", "2048"])
    public = subprocess.check_output(["openssl", "rsa", "-pubout", "-outform", "DER"], input=key)
    raw = b"X-Spam: No\r\n" + crlf(HAM + b".dot \t\n\n")
    proxy.send(dkim.sign(raw, b"s", b"example.org", key, canonicalize=(b"simple", b"simple")) + raw)
    record = b"v=DKIM1; p=" + base64.b64encode(public)
    assert dkim.verify(sink.messages[0], dnsfunc=lambda *_, **__: record)


def test_tls_on_both_sides_with_a_login(store, folder, serve):
    authority, arrived = trustme.CA(), []
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "cert")
    authority.cert_pem.write_to_path(folder / "ca")
    (folder / "password").write_text("quince\n")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)

    class Hop:
        async def handle_DATA(self, server, session, envelope):
            arrived.append(envelope.content)
            return "250 OK"

    def check(*arguments):
        return AuthResult(success=arguments[-1] == (b"ada", b"quince"), handled=False)

    needs = {"tls_context": context, "require_starttls": True, "auth_required": True}
    hop = Controller(
        Hop(), "127.0.0.1", free_port(), server_hostname="hop", authenticator=check, **needs
    )
    flags = [
        "--listen",
        "127.0.0.1:0",
        "--relay",
        f"127.0.0.1:{hop.port}",
        "--relay-tls",
        "starttls",
    ]
    flags += ["--relay-user", "ada", "--relay-password-file", folder / "password"]
    hop.start()
    try:
        with serve(
            *flags, "--relay-ca", folder / "ca", "--tls-cert", folder / "cert"
        ).smtp() as client:
            client.starttls(context=ssl.create_default_context(cafile=folder / "ca"))
            client.sendmail("a@example.org", ["b@example.net"], crlf(HAM))
        with pytest.raises(smtplib.SMTPSenderRefused, match="451"):
            serve(*flags).send(crlf(HAM))  # which does not trust the authority
    finally:
        hop.stop()
    assert [*map(unstamped, arrived)] == [crlf(HAM)] and b"with ESMTPS" in arrived[0]


def test_sigterm_lets_a_message_finish_and_ends_idle_connections(proxy, sink):
    sink.may_answer.clear()
    port = proxy.port()
    with ThreadPoolExecutor() as pool, socket.create_connection(("127.0.0.1", port)) as idle:
        sending = pool.submit(proxy.send, crlf(HAM))
        eventually(lambda: sink.messages)
        proxy.process.send_signal(signal.SIGTERM)
        assert codes(idle.makefile("rb").read()) == [220, 421]
        sink.may_answer.set()
        assert sending.result() == {}
    assert proxy.process.wait(30) == 0 and not is_listening(port)


def test_lf_headers_before_a_crlf_blank_line_stay_apart(proxy, sink):
    proxy.talk(START + b"From: a@example.org\nSubject: Pears\nX-Spam: No\r\n\r\nRipe.\r\n" + END)
    expected = b"From: a@example.org\nSubject: Pears\nX-Old-Spam: No\n\nRipe.\n"
    assert unstamped(sink.messages[0]) == crlf(expected)


def test_delivery_receipts_are_offered_only_if_the_next_hop_offers_them(store, serve, sink):
    for sink.offers in (["DSN"], ["SIZE"]):
        with serve("--listen", "127.0.0.1:0", "--relay", sink.address).smtp() as client:
            assert client.has_extn("dsn") == ("DSN" in sink.offers)
