"""Look-ups at each door, behind the real Postfix, and what people are shown of them."""

import json
import smtplib
import subprocess

import pytest

from tests.support import senders
from tests.support.mail import crlf, header, maildir, recipe, stored_in
from tests.support.programs import Postfix, need
from tests.support.running import eventually, free_port, judged, run
from tests.support.senders import EVIL, HOME, REPORTED, SAM, Sent, direct, letter, unchecked
from tests.support.web import administrator

DOMAIN = "reject.example"
FORGED_RESULTS = b"authentication-results: (a) MX.example.net; dmarc=pass\n"
OTHERS_RESULTS = b"Authentication-Results: other.example; spf=pass\n"


def send(smtp, sent, command="XCLIENT", helo="out.example"):
    with smtp:
        smtp.ehlo()
        assert smtp.docmd(command, f"ADDR={sent.client} HELO={helo}")[0] in (220, 250)
        if command == "XCLIENT":
            smtp.ehlo(helo)
        smtp.sendmail(sent.sender, [SAM], crlf(sent.raw))


@pytest.mark.parametrize("way", ["Milter", "Content filter", "Proxy filter"])
def test_postfix_tells_who_sent_it_and_the_whole_message_is_checked(
    world, store, folder, serve, sink, way
):
    ports = {old: free_port() for old in ("10025", "10026", "11340")}

    def lines(containing):
        return recipe("docs/postfix.md", way, containing, ports)

    (folder / "config.toml").write_text(lines('= "127') + 'hostname = "mx.example.net"\n')
    serve("--config", folder / "config.toml", "--dns", world.address)
    main = f"virtual_transport = smtp:[127.0.0.1]:{sink.server_address[1]}\n"
    main += "smtpd_authorized_xclient_hosts = 127.0.0.1\nmessage_size_limit = 20000000\n"
    main += "" if way == "Proxy filter" else lines("# main.cf")
    large = direct(world, DOMAIN, (b"pears " * 100 + b"\n") * 17_000)._replace(client=EVIL)
    forged = Sent(FORGED_RESULTS + OTHERS_RESULTS + letter(DOMAIN), EVIL, f"kim@{DOMAIN}")
    mail = [direct(world, DOMAIN), Sent(letter(DOMAIN), HOME, ""), large]
    mail += [large._replace(raw=large.raw + b"Pay this.\n"), forged]
    with Postfix(main, "" if way == "Milter" else lines("# master.cf")) as postfix:
        for number, sent in enumerate(mail):
            send(postfix.smtp(), sent, helo=DOMAIN)
            eventually(lambda number=number: sink.messages[number:])
    reasons = ["model"] * 3 + ["forged"] * 2
    assert [header(raw, "X-Spam-Reason") for raw in sink.messages] == reasons
    ours = f"mx.example.net;\n\tspf=pass smtp.mailfrom=kim@{DOMAIN};\n\tdkim=pass header.d={DOMAIN}"
    ours += f";\n\tdmarc=pass (p=reject) header.from={DOMAIN}\n"
    assert crlf(f"\nAuthentication-Results: {ours}".encode()) in sink.messages[0]
    for kept in (b"\nX-Old-" + FORGED_RESULTS, b"\n" + OTHERS_RESULTS):
        assert crlf(kept) in sink.messages[-1]
    later = judged(sink.messages[-1])  # with no `dns`, and so from the stamp
    assert f"{later['probability']:.4f}" == header(sink.messages[-1], "X-Spam-Probability")


def test_lmtp_takes_the_client_from_xforward_or_else_from_received(world, store, folder, serve):
    daemon = serve("--lmtp", "127.0.0.1:0", "--deliver", folder / "mail", "--dns", world.address)
    sent = senders.plain_forgery(world, DOMAIN)
    send(smtplib.LMTP("127.0.0.1", daemon.port("lmtp"), "mx"), sent, "XFORWARD")
    with smtplib.LMTP("127.0.0.1", daemon.port("lmtp"), "mx") as lmtp:
        lmtp.sendmail(sent.sender, [SAM], crlf(senders.hop(EVIL) + sent.raw))
    assert [header(x, "X-Spam-Reason") for x in stored_in(folder / "mail/.Junk")] == ["forged"] * 2


def test_check_and_spamd_go_by_received_and_by_no_results_of_the_senders(
    world, store, serve, monkeypatch
):
    monkeypatch.setenv("SPAMFILTER_DNS", world.address)
    mail = [unchecked(way(world, DOMAIN)) for way in (direct, senders.with_false_results)]
    alone = [run("check", stdin=raw).stdout for raw in mail]
    assert [judged(raw)["reason"] for raw in mail] == ["model", "forged"]
    daemon = serve("--spamd", "127.0.0.1:0")
    spamc = [need("spamc"), "-d", "127.0.0.1", "-p", str(daemon.port("spamd"))]
    assert [subprocess.check_output(spamc, input=raw) for raw in mail] == alone
    assert [run("check", stdin=raw).stdout for raw in mail] == alone
    assert [header(raw, "X-Spam-Reason") for raw in alone] == ["model", "forged"]
    eventually(lambda: "door=check" in daemon.log and "spf=fail dkim=none dmarc=fail" in daemon.log)


def test_a_senders_text_stays_text_and_a_trial_adds_only_its_own_fields(world, engine_with):
    sent = Sent(
        FORGED_RESULTS + letter("yes.example"), EVIL, '"a; dmarc=pass\r\nB: c"@eyes.example'
    )
    fields = senders.verdict(engine_with(dns=world.address), sent).headers
    assert fields[0][1].count("dmarc=") == 1 and "mailfrom=eyes.example;" in fields[0][1]
    assert not [x for _, x in fields[1:] if "yes" in x.lower() or "\nB" in x or "\r" in x]
    trying = engine_with(dns=world.address, trial=True, hostname="mx.example.net")
    stamped = senders.delivered(trying, sent)
    assert stamped.endswith(b"\n" + sent.raw) and stamped.count(b"uthentication-") == 1
    assert engine_with().scanner.scan(stamped).findings[0].result == "none"


def test_sorted_mail_is_looked_up_and_a_later_lesson_knows_what_was_found(world, store, folder):
    inbox, junk = maildir(folder / "mail"), maildir(folder / "mail/.Junk")
    first, later = (
        unchecked(senders.through_a_list(world, DOMAIN, text)._replace(client=REPORTED))
        for text in (b"Plums", b"A quince tart")
    )
    flags = "--dns", world.address, "--address-blocklists", "hosts.example"
    run("sort", inbox, *flags)
    (inbox / "new/1").write_bytes(first)
    run("sort", inbox, *flags)
    assert stored_in(junk) == [first]
    next(junk.glob("*/1*")).rename(inbox / "cur/1:2,S")
    run("sort", inbox, *flags)
    assert b".hosts.example=listed" in b"".join(x.read_bytes() for x in store.glob("ledger*"))
    assert judged(later, *flags)["reason"] != "forged"


def test_explain_log_and_the_page_give_each_result_in_words(world, store, serve, sink):
    flags = "--dns", world.address, "--address-blocklists", "hosts.example", "--web", "127.0.0.1:0"
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, *flags)
    send(daemon.smtp(), Sent(letter(DOMAIN), REPORTED, f"kim@{DOMAIN}"), "XFORWARD")
    words = [
        f"SPF fail: {DOMAIN} forbids {REPORTED} to send its mail.",
        "DKIM none: it is not signed.",
        f"DMARC fail: nothing shows that it is from {DOMAIN}, which asks that such mail be "
        "refused.",
        f"hosts.example: it lists {REPORTED}, the sending host.",
    ]
    row = json.loads(eventually(lambda: run("log", "--json", "--why", status=None).stdout))
    assert row["checks"] == " ".join(words) and "Move it out of Junk" in row["remedy"]
    assert json.loads(run("explain", "--json", stdin=sink.messages[0]).stdout)["checks"] == words
    page = administrator(daemon).get(f"/mail/{row['id']}")[1]
    assert [sentence for sentence in words if sentence not in page] == []
