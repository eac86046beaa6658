import json
import os
import sqlite3
import subprocess
from contextlib import closing
from hashlib import sha256

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, crlf, note, recipe
from tests.support.programs import need
from tests.support.running import counts, eventually, judged, run
from tests.support.web import MARKUP, ask, sign_in, wait_for_rows


def test_teaching_and_undoing_from_the_keyboard(site, page):
    sign_in(page)
    expect(page.locator("#doubtful li").first).to_contain_text("Invitation to speak")
    page.keyboard.press("j"), page.keyboard.press("s")
    expect(page.get_by_role("status")).to_contain_text("Learned as spam")
    expect(page.locator("li", has_text="spam in the site's model")).to_have_count(2)  # both lists
    assert counts()["spam"] == 33
    assert b"already known" in run("train", "--spam", "-", stdin=DOUBTFUL).stdout
    page.keyboard.press("u")
    expect(page.get_by_role("status")).to_contain_text("Undone")
    assert counts() == {"spam": 32, "ham": 32}

    page.wait_for_load_state()
    page.keyboard.press("/"), page.keyboard.type("LOTTERY agent"), page.keyboard.press("Enter")
    expect(page.locator("li")).to_have_count(1)
    page.wait_for_load_state()
    page.keyboard.press("j"), page.keyboard.press("Enter")
    expect(page.locator(".sentence")).to_contain_text("is like spam that came before.")
    *rows, score = map(float, page.locator(".evidence .number").all_inner_texts())
    assert sum(rows) == pytest.approx(score) == round(judged(SPAM)["score"], 2)
    expect(page.locator(".evidence")).to_contain_text("everything else")
    expect(page.locator(".evidence")).not_to_contain_text("Aa")


def test_undo_brings_back_the_label_from_before(site, page):
    run("train", "--ham", "-", stdin=SPAM)
    sign_in(page)
    page.locator("#recent li", has_text="YOU HAVE WON").get_by_role("button", name="Spam").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("Undone: it is ham again")
    assert counts() == {"spam": 32, "ham": 33}


def test_mails_markup_stays_text_and_words_are_shaded(site, page):
    sign_in(page)
    expect(page.locator("#recent")).to_contain_text("<img src=x onerror=alert(1)>")
    assert b"\x1b" not in run("log").stdout and rb"\x1b[2J" in run("log").stdout
    page.get_by_role("link", name="Why", exact=True).click()
    page.locator("[type=file]").set_input_files(SAMPLES / "untaught/spam-phish.eml")
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".text mark.spam", has_text="account").first).to_be_visible()
    expect(page.locator(".terms")).to_contain_text("its words, going by mail in general")
    page.locator("textarea").fill(note(MARKUP).decode())
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".text")).to_contain_text("<img src=x")
    expect(page.locator("img")).to_have_count(0)


def test_every_page_fits_a_phone(site, page):
    sign_in(page)
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("#recent li", has_text="Priya").get_by_role("button", name="Spam").click()
    expect(page.get_by_role("status")).to_contain_text("Learned")
    run("senders", "--block", f"{'long' * 15}@example.org")
    for path in ("", "mail/1", "why", "rules?spam_threshold=50%", "lessons", "trial", "trends"):
        assert page.goto(f"http://127.0.0.1:{site.port('web')}/{path}").ok
        parts = page.locator("main :not(bdi, svg *)")
        assert max(parts.evaluate_all("x => x.map(y => y.getBoundingClientRect().right)")) <= 360
        assert min(x.bounding_box()["height"] for x in page.get_by_role("button").all()) >= 44
    expect(page.locator("svg")).to_have_count(3)
    expect(page.locator(".threshold")).to_have_count(2)


def test_the_report_is_one_file_with_its_charts(empty_store, folder, page):
    folders = ("--spam", SAMPLES / "Spam", "--ham", SAMPLES / "Ham")
    flags = "--starter", "none", "--compare", "nb-set"
    run("eval", *folders, *flags, "--report", folder / "report.html")
    page.goto((folder / "report.html").as_uri())
    expect(page.locator("polyline")).to_have_count(4)
    expect(page.get_by_role("heading", name="The worst mistakes")).to_have_count(2)
    expect(page.locator("#spam_threshold")).to_contain_text("0.97 current")
    expect(page.locator("main")).to_contain_text("keep the present thresholds")
    expect(page.locator("main")).to_contain_text(os.environ["SPAMFILTER_CONFIG"])
    expect(page.locator("main")).to_contain_text("held another ")
    expect(page.locator("svg", has_text="spam_threshold 0.97")).to_have_count(2)
    expect(page.locator("[src], link[rel=stylesheet]")).to_have_count(0)


def test_the_curl_examples(site, store, folder):
    need("curl")
    (folder / "msg.eml").write_bytes(SPAM)
    changes = {"8025": site.port("web"), "/var/lib/spamfilter": store, "curl ": "echo; curl -s "}
    script = recipe("docs/web.md", "Routes", "curl", changes)
    output = subprocess.check_output(["sh", "-c", script], cwd=folder)
    check, teach, forget, status, allow, rules = map(json.loads, output.strip().splitlines())
    assert (check["verdict"], teach["outcome"], forget["outcome"]) == (
        "spam",
        "learned",
        "forgotten",
    )
    assert (allow, rules) == ({"changed": True}, {"rules": {"ada@example.org": "allow"}})
    assert status["messages"] == {"spam": 32, "ham": 32}


def test_access_needs_the_token_our_host_and_our_origin(site):
    bearer, cookie = (
        {"Authorization": f"Bearer {site.token}"},
        {"Cookie": f"spamfilter-{sha256(site.token.encode()).hexdigest()[:8]}={site.token}"},
    )
    assert ask(site, "/", **cookie)[0] == 200
    assert ask(site, "/")[0] == ask(site, "/?token=%C3%A9")[0] == ask(site, "/api/status")[0] == 401
    assert ask(site, "/", Host="rebound.example", **cookie)[0] == 403
    assert ask(site, "/api/teach?label=ham", SPAM, Origin="http://127.0.0.1:1", **cookie)[0] == 403
    assert ask(site, "/api/teach?label=ham", SPAM, **cookie)[0] == 403
    for path, body in [("/api/teach", SPAM), ("/api/teach?label=ham", b"x"), ("/?before=x", None)]:
        assert ask(site, path, body, **bearer)[0] == 400
    assert counts() == {"spam": 32, "ham": 32}


def test_metrics_are_summed_over_workers(site, sink):
    run("train", "--ham", "-", stdin=sink.messages[0])
    sink.replies = {b"MAIL": None}
    with site.smtp() as client:
        client.mail("a@example.org")
    ask(site, "/api/check", SPAM, Authorization=f"Bearer {site.token}")
    families = text_string_to_metric_families(ask(site, "/metrics")[1])
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert found["spamfilter_verdicts_total", "spam"] == 1
    assert found["spamfilter_scoring_seconds_count",] == 4
    assert found["spamfilter_lessons", "ham"] == 33
    assert found["spamfilter_corrections",] == found["spamfilter_relay_failures_total",] == 1
    assert ask(site, "/healthz") == (200, "ok\n")


def test_history_answers_expires_and_goes_only_on_request(site, store, serve):
    (line,) = run("log", "--from", "priya").stdout.decode().splitlines()
    assert "ham" in line and "delivered" in line
    with closing(sqlite3.connect(store / "history.sqlite")) as database, database:
        database.execute("UPDATE mail SET time = time - 31 * 86400 WHERE verdict = 'spam'")
    assert run("log").stdout.count(b"\n") == 3
    site.stop()
    serve("--spamd", "127.0.0.1:0").stop()
    wait_for_rows(3)
    run("log", "--delete")
    assert not list(store.glob("history*"))


def test_a_broken_history_does_not_touch_delivery(site, store, sink):
    (store / "history.sqlite").write_bytes(b"garbage" * 999)
    site.send(crlf(HAM))
    assert len(sink.messages) == 5
    eventually(lambda: "cannot write the history" in site.log)


def test_a_locked_history_holds_up_no_mail_and_is_written_once_it_is_free(site, store, sink):
    with closing(sqlite3.connect(store / "history.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        for number in range(5):
            site.send(crlf(note("line\n" * 50_000, subject=f"Later {number}")))
        assert len(sink.messages) == 9
    eventually(lambda: run("log").stdout.count(b"Later") == 5)


def test_the_last_mail_before_a_stop_is_in_the_history(site):
    site.send(crlf(note(subject="Last orders")))
    assert site.stop() == 0 and b"Last orders" in run("log").stdout


def test_ham_spam_undo_restores_the_ledger_and_every_score(site, store, page):
    def state():
        with closing(sqlite3.connect(store / "ledger.sqlite")) as database:
            columns = "label, origin, decided, corrects, arrival, taught, features"
            select = f"SELECT {columns} FROM spamfilter_lessons WHERE label > '' ORDER BY identity"
            return database.execute(select).fetchall(), judged(DOUBTFUL), judged(SPAM)

    def press(key, said):
        page.keyboard.press(key)
        expect(page.get_by_role("status")).to_contain_text(said)

    sign_in(page)
    page.locator("#recent li", has_text="Priya").focus()
    press("h", "Learned as ham in the site's model")
    before = state()
    site.send(crlf(note(subject="Newer")))  # which moves every row down
    wait_for_rows(5)
    press("s", "Learned as spam")
    assert counts()["spam"] == 33
    press("u", "Undone")
    assert state() == before
    expect(page.locator("li:focus")).to_contain_text("Priya")


@pytest.mark.parametrize("pause", [0, 250])
def test_a_double_click_teaches_one_message_and_can_be_undone(site, page, pause):
    site.send(crlf(DOUBTFUL + b"Again.\n"))
    wait_for_rows(5)
    sign_in(page)
    page.locator("#doubtful .teach .spam").first.hover()
    for clicks in (1, 2):
        page.mouse.down(click_count=clicks), page.mouse.up(click_count=clicks)
        page.wait_for_timeout(pause)
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("Undone")
    assert counts() == {"spam": 32, "ham": 32}


def test_pasted_text_is_read_whole_by_the_recipients_model_and_a_pdf_is_refused(site, page):
    run("train", "--user", "sam@example.net", "--ham", "-", stdin=SPAM)
    sign_in(page)
    page.get_by_role("link", name="Why", exact=True).click()
    for text, where, shown in [
        (
            "URGENT: claim now\nsoft\xadhyphen \U0001fae9",
            ".text",
            "URGENT: claim now soft\xadhyphen \U0001fae9",
        ),
        (
            f"Delivered-To: sam@example.net\n{SPAM.decode()}",
            "main",
            "Scored by sam@example.net's model",
        ),
        ("%PDF-1.4", "main", "it is a PDF file"),
    ]:
        page.locator("textarea").fill(text)
        page.get_by_role("button", name="Explain").press("Enter")
        expect(page.locator(where)).to_contain_text(shown)
        assert "\ufffd" not in page.content()


def test_senders_rules_and_lessons_are_managed_on_the_page(site, page):
    sign_in(page)
    row = page.locator("#recent li", has_text="Priya")
    row.get_by_role("button", name="Block").click()
    expect(page.get_by_role("status")).to_contain_text("lee@example.net's rules block")
    assert judged(HAM, "--user", "lee@example.net")["reason"] == "blocked"
    row.get_by_role("button", name="Spam").click()
    page.get_by_role("link", name="Rules").click()
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("main")).to_contain_text("No rules yet")
    run("train", "--sent", "-", stdin=b"From: sam@xn--bcher-kva.example\nTo: a@b.example\n\nHi")
    page.get_by_label("Address, @domain").fill("*@bücher.example")
    page.get_by_role("button", name="Allow").click()
    expect(page.get_by_role("status")).to_contain_text("@bücher.example covers your own domain")
    expect(page.locator(".list")).to_contain_text("@bücher.example")
    page.get_by_role("link", name="Lessons").click()
    page.locator("li", has=page.locator("a")).get_by_role("checkbox").check()
    page.get_by_role("button", name="Forget").click()
    expect(page.get_by_role("status")).to_contain_text("Forgot 1 lesson")
    assert counts() == {"spam": 32, "ham": 32} and judged(HAM)["verdict"] == "ham"


def test_signing_in_and_out_beside_another_daemon(site, folder, serve, page):
    other = serve("--data-dir", folder / "other", "--web", "127.0.0.1:0")
    page.goto(f"http://127.0.0.1:{site.port('web')}/")
    for token, shown in (("quince", "link is wrong"), (f"{site.token} ", "Recent mail")):
        page.get_by_label("Token").fill(token), page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(shown)
    page.goto(
        f"http://127.0.0.1:{other.port('web')}/?token={(folder / 'other/web-token').read_text()}"
    )
    assert page.goto(f"http://127.0.0.1:{site.port('web')}/?q=LEE@example+priya").ok
    expect(page.locator("li")).to_have_count(1)
    link = page.url.partition("/?")[0] + page.locator("li a").get_attribute("href")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading")).to_have_text("Sign in")
    page.goto(link)  # as from a digest
    page.get_by_label("Token").fill(site.token), page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Migration notes for Tuesday")
    assert page.url == link
