"""Each user's own page, and mail that came by every door."""

import json
import re
import smtplib
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.mail import DOUBTFUL, HAM, SPAM, crlf, examined, maildir, note, recipe, stored_in
from tests.support.programs import Dovecot, Postfix, need
from tests.support.running import SPAMFILTER, counts, eventually, free_port, is_listening, run
from tests.support.web import Visitor, administrator, wait_for_rows

WEB = ("--web", "127.0.0.1:0")
KIM, SAM = "kim@example.net", "sam@example.net"


def test_no_route_lets_one_user_reach_anothers_data(store, serve, sink):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--trial", *WEB)
    secret = b"X-Spam-Flag: YES\n" + note("Hi Sam, thanks.", "Marmalade")
    daemon.send(crlf(secret), [SAM]), daemon.send(crlf(DOUBTFUL), [KIM])
    wait_for_rows(2)
    run("senders", "--user", SAM, "--block", "@marmalade.example")
    sam, kim = (Visitor(daemon, run("users", "--link", name).stdout) for name in (SAM, KIM))
    assert "Learned as ham in your model" in sam.post("/mail/1", label="ham")
    key = sam.undo
    pages = ["/", "/?q=marm", "/?before=9", "/rules", "/lessons", "/trial"]
    mine = ["/mail/2", "/rules?spam_threshold=0.01&ham_threshold=0.001", "/lessons?q=sam"]
    sam.post("/notice", close="yes")  # or every page would name it
    for path in [*pages, "/api/senders"]:
        assert "marmalade" in sam.get(path)[1].lower(), path
    for path in [*pages, "/why", "/trends", "/api/senders", "/api/status", *mine]:
        status, text = kim.get(path)
        assert status == 200 and not re.search(f"(?i)marmalade|{store}|for {SAM}", text), path
    assert re.findall(r"<dd>(\d+)", kim.get("/trends")[1]) == ["1", "0", "1", "0"]

    def everything():
        return [run(*x).stdout for x in (["users"], ["senders"], ["lessons", "--json"])]

    before, lesson = everything(), examined(secret).identities[0].hex()
    assert kim.get("/mail/1")[0] == 404
    for form in ({"label": "spam"}, {"rule": "block"}, {"undo": key}):
        assert kim.post("/mail/1", **form) == 404
    assert kim.post("/mail/2", undo=key) == kim.post("/notice", undo=key) == 400
    assert kim.post("/notice", accept=key) == 400
    for path in ("/rules", "/thresholds", "/why"):
        assert kim.post(path, user=SAM, rule="remove", sender="@marmalade.example", text="a") == 403
    assert kim.post("/lessons", **{f"{lesson} {SAM}": "on"}) == 403
    for path in ("/rules?", "/lessons?", "/api/status?", "/api/senders?"):
        assert kim.get(f"{path}user={SAM}")[0] == 403
    for path in ("check?", "teach?label=spam&", "forget?", "senders/allow?sender=@a.example&"):
        assert kim.get(f"/api/{path}user={SAM}", secret)[0] == 403
    assert everything() == before

    kim.get("/api/teach?label=spam", SPAM), kim.post("/thresholds", spam_threshold="0,999")
    kim.post("/mail/2", rule="block")
    assert f"{KIM}  1 spam, 1 rule, spam threshold 0.999, a link".encode() in run("users").stdout
    assert counts() == {"spam": 32, "ham": 32}
    run("users", "--revoke", KIM)
    assert (kim.get("/")[0], sam.get("/")[0]) == (401, 200)


def test_a_lesson_shows_whosever_model_it_is_in_and_a_category_is_good_mail(store, serve, sink):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, *WEB)
    daemon.send(crlf(DOUBTFUL)), daemon.send(crlf(HAM))
    wait_for_rows(2)
    visitor = administrator(daemon)
    visitor.post("/mail/1", label="spam")
    run("train", "--user", SAM, "--label", "work", "-", stdin=HAM)
    assert "Already learned as work" in visitor.post("/mail/2", label="ham")
    assert "spam in the site's model" in visitor.page and f"work in {SAM}'s model" in visitor.page
    assert visitor.page.partition("<template")[0].count('aria-pressed="true"') == 2


def test_each_row_says_what_became_of_it_and_a_retry_is_not_more_mail(store, serve, sink):
    daemon = serve(
        "--listen", "127.0.0.1:0", "--relay", sink.address, "--reject-threshold", 0.99, *WEB
    )
    sink.replies = {b".": b"452 Full"}
    for raw in (SPAM, HAM, DOUBTFUL, DOUBTFUL):
        with pytest.raises(smtplib.SMTPDataError):
            daemon.send(crlf(raw))
    sink.replies = {}
    daemon.send(crlf(DOUBTFUL))
    eventually(lambda: b"delivered" in run("log", status=None).stdout)
    visitor = administrator(daemon)
    fates = re.findall(r'"fate" title="(\w+)', visitor.get("/")[1].partition('id="recent"')[2])
    assert fates == ["Passed", "Deferred", "Refused"]
    assert "spamfilter_scoring_seconds_count 2.0" in visitor.get("/metrics")[1]
    assert "ask its sender to send it again" in visitor.post("/mail/1", label="ham")
    assert "stays where it is; move it to Junk" in visitor.post("/mail/5", label="spam")


@pytest.mark.parametrize("door", ["deliver", "sort"])
def test_marking_moves_mail_that_we_filed_and_undo_moves_it_back(store, folder, serve, door):
    inbox, junk = maildir(folder / "mail"), maildir(folder / "mail/.Junk")
    daemon = serve(
        "--listen", "127.0.0.1:0", "--deliver", inbox, "--inbox", inbox, "--spam", junk, *WEB
    )
    if door == "sort":
        (inbox / "new/a").write_bytes(SPAM)
        run("sort", inbox)
    else:
        daemon.send(crlf(SPAM))
    wait_for_rows(1)
    visitor, filed = administrator(daemon), stored_in(junk)
    eventually(lambda: "In Junk" in visitor.get("/")[1])  # once the watcher has looked
    assert "Moved to the inbox" in visitor.post("/mail/1", label="ham")
    undo = visitor.undo
    visitor.post("/mail/1", label="ham")  # the second half of a double click
    assert (stored_in(inbox), stored_in(junk), visitor.undo) == (filed, [], undo)
    assert "Moved back" in visitor.post("/mail/1", undo=undo)
    assert (stored_in(inbox), stored_in(junk)) == ([], filed)
    run("watch", "--once", "--inbox", inbox, "--spam", junk)
    assert counts() == {"spam": 32, "ham": 32}


def test_mail_by_every_door_is_taught_into_a_postgresql_ledger(
    postgresql, store, folder, serve, sink, monkeypatch
):
    run("backup", folder / "backup")
    monkeypatch.setenv("SPAMFILTER_LEDGER", postgresql.url)
    run("restore", folder / "backup")
    mail = {
        door: crlf(SPAM + door.encode() + b"\n") for door in ("milter", "lmtp", "spamd", "imap")
    }
    with Dovecot() as dovecot:
        login = 'imap_user = "sam"\nimap_password_command = "echo secret"\nimap_tls = "none"\n'
        (folder / "c").write_text(f'imap_server = "127.0.0.1:{dovecot.plain_port}"\n{login}')
        doors = [x for door in ("milter", "lmtp", "spamd") for x in (f"--{door}", "127.0.0.1:0")]
        daemon = serve("--config", folder / "c", *doors, "--relay", sink.address, *WEB)
        onward = f"virtual_transport = smtp:[127.0.0.1]:{sink.server_address[1]}\n"
        with Postfix(
            f"{onward}smtpd_milters = inet:127.0.0.1:{daemon.port('milter')}\n"
        ) as postfix:
            postfix.send(mail["milter"])
        with smtplib.LMTP("127.0.0.1", daemon.port("lmtp"), "client.example") as client:
            client.sendmail("ada@example.org", [SAM], mail["lmtp"])
        run(
            "-d",
            "127.0.0.1",
            "-p",
            daemon.port("spamd"),
            command=[need("spamc")],
            stdin=mail["spamd"],
        )
        (client := dovecot.client()).append("INBOX", mail["imap"])
        wait_for_rows(4)
        assert re.search(r"door=milter.* queue_id=\w+", daemon.log)
        visitor = administrator(daemon)
        for row in map(json.loads, run("log", "--json").stdout.splitlines()):
            said = visitor.post(f"/mail/{row['id']}", label="ham")
            assert (
                "Moved to the inbox" if row["door"] == "imap" else "move it out of Junk"
            ) in said
        assert [client.select_folder(x)[b"EXISTS"] for x in ("INBOX", "Junk")] == [1, 0]
    assert counts("--data-dir", folder / "other") == {"spam": 32, "ham": 36}
    assert all(
        b"already known" in run("train", "--ham", "-", stdin=x).stdout for x in mail.values()
    )


def test_watch_beside_the_page_keeps_the_link_and_passes_on_mail_from_check(store, folder, serve):
    serve("--spam", maildir(folder / "junk"), command=(SPAMFILTER, "watch"))
    daemon = serve(*WEB)
    run("check", stdin=SPAM)
    wait_for_rows(1)
    assert "YOU HAVE WON" in administrator(daemon).get("/")[1]


def test_the_page_works_behind_a_reverse_proxy(store, folder, serve, sink, page):
    nginx, port = need("nginx"), free_port()
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--trial", *WEB)
    daemon.send(b"X-Spam-Flag: YES\r\n" + crlf(HAM))
    wait_for_rows(1)
    location = recipe("docs/web.md", "Access", "proxy_pass", {"8025": daemon.port("web")})
    paths = "".join(
        f"{x}_temp_path {folder};" for x in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    server = f"access_log off; {paths} server {{ listen 127.0.0.1:{port}; {location} }}"
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ {server} }}"
    )
    with subprocess.Popen([nginx, "-p", folder, "-e", "stderr", "-c", "nginx.conf"]) as process:
        try:
            eventually(lambda: is_listening(port))
            page.goto(f"http://127.0.0.1:{port}/?token={administrator(daemon).token}")
            page.get_by_role("button", name="Ham").click()  # the link must wait for it
            page.get_by_role("link", name="Trial").click()
            expect(page.locator("tr", has_text="Good mail lost")).to_contain_text(
                re.compile(r"0 \(.*1 \(")
            )
            assert page.url == f"http://127.0.0.1:{port}/trial"
        finally:
            process.terminate()
