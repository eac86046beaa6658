"""Rules, thresholds and lessons on the page, and requests that are wrong."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from aiohttp.test_utils import make_mocked_request
from playwright.sync_api import expect

from spamfilter.config.kinds import probability
from spamfilter.web import app
from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, crlf, header, maildir, note, sent_by
from tests.support.running import counts, judged, run
from tests.support.web import Visitor, administrator, ask, sign_in, slow_down, wait_for_rows

SAM = "sam@example.net"


def said(page, text):
    expect(page.locator(".latest")).to_contain_text(text)


def rules_of(site, user=""):
    return json.loads(administrator(site).get(f"/api/senders?user={user}")[1])["rules"]


def test_a_user_sees_the_sites_rules_and_undoes_a_block_from_another_page(site, page):
    run("senders", "--allow", "@shop.example", "--block", "@casino.example")
    run("senders", "--user", SAM, "--allow", "news+41@shop.example", "@casino.example")
    run("senders", "--user", "kim@example.net", "--block", "@kims.example")
    site.send(crlf(sent_by("news+41@shop.example"))), wait_for_rows(5)
    before, later = rules_of(site, SAM), sent_by("news+42@shop.example")
    page.goto(run("users", "--link", SAM).stdout.decode().strip())
    page.get_by_role("button", name="Block").click()
    said(page, "your rules block news@shop.example.")
    for raw in (later, sent_by("news+41@shop.example")):
        assert judged(raw, "--user", SAM)["reason"] == "blocked"

    page.get_by_role("link", name="Rules").click()
    sites = page.locator("li", has_text="The site's")
    expect(sites).to_contain_text(["your own rule comes first", "@shop.example"])
    assert not sites.get_by_role("button").count() and "kims" not in page.content()
    assert page.content().count("comes first") == 1
    page.keyboard.press("u")
    said(page, "Undone")
    expect(page.locator("main")).not_to_contain_text("news@shop.example")
    assert rules_of(site, SAM) == before


def test_the_administrators_forms_keep_the_user(site, page):
    sign_in(page)
    page.get_by_role("link", name="Rules").click()
    page.get_by_label("For", exact=True).fill(SAM)
    for typed, answer in (("no one", "Not done: 'no one' is no address"), ("a+b@c.org", "a@c.org")):
        page.get_by_label("Address, @domain").fill(typed)
        page.get_by_role("button", name="Block").click()
        expect(page.get_by_role("status")).to_contain_text(answer)
    page.get_by_role("button", name="Remove").click()
    said(page, f"Removed a@c.org from {SAM}'s rules.")
    page.reload()
    expect(page.get_by_label("For", exact=True)).to_have_value(SAM)
    page.get_by_role("button", name="Undo").click()
    said(page, "block a@c.org again")
    run("senders", "--user", SAM, "--allow", "a@c.org")
    page.keyboard.press("u")
    said(page, "Not undone")
    assert (rules_of(site, SAM), rules_of(site)) == ({"a@c.org": "allow"}, {})


def test_what_is_typed_or_ticked_before_a_slow_answer_is_kept(site, page):
    sign_in(page), slow_down(page, 700)
    page.get_by_role("link", name="Rules").click()
    field = page.get_by_label("Address, @domain")
    field.fill("a@c.org"), field.press("Enter")
    said(page, "No rule covers a@c.org yet. Press Allow or Block.")
    page.get_by_role("button", name="Block").click()
    field.fill("b@")
    said(page, "block a@c.org.")
    page.keyboard.type("c.org"), page.get_by_role("button", name="Block").click()
    said(page, "block b@c.org.")
    expect(field).to_be_empty()
    page.keyboard.press("u"), page.keyboard.press("u")
    said(page, "none for a@c.org")

    page.get_by_role("link", name="Lessons").click()
    boxes = page.get_by_role("checkbox")
    boxes.first.check(), page.get_by_role("button", name="Forget").click()
    later = boxes.nth(1).get_attribute("name")
    boxes.nth(1).check()
    said(page, "Forgot 1 lesson")
    expect(page.get_by_role("checkbox", checked=True)).to_have_attribute("name", later)
    assert (rules_of(site), sum(counts().values())) == ({}, 63)


@pytest.mark.parametrize("text", ["97%", " 97 % ", "0.97", "0,97", ".97", "97,0%", "97\xa0%"])
def test_a_threshold_is_read_as_people_type_it(text):
    assert probability(text) == 0.97


@pytest.mark.parametrize("text", ["97", "1", "0", "100%", "-5%", "nan", "inf%", "9%7", "0,9,7", ""])
def test_what_is_no_threshold_is_refused(text):
    with pytest.raises(ValueError, match="such as 97%"):
        probability(text)


def test_thresholds_are_explained_and_previewed_before_they_are_saved(site, page):
    def preview(spam, ham):
        page.get_by_label("Spam from").fill(spam), page.get_by_label("Good up to").fill(ham)
        page.get_by_role("button", name="Preview").click()

    def verdict():
        return judged(DOUBTFUL, "--user", SAM)["verdict"]

    site.send(crlf(DOUBTFUL)), site.send(crlf(HAM)), wait_for_rows(6)
    page.goto(run("users", "--link", SAM).stdout.decode().strip())
    page.get_by_role("link", name="Rules").click()
    for spam, ham, field, fault in [
        ("60", "", "Spam from", "such as 60%"),
        ("", "98%", "Good up to", "above where spam starts, 97%"),
        ("0,1", "", "Spam from", "below where good mail ends, 20%"),
    ]:
        preview(spam, ham)
        expect(page.get_by_label(field)).to_have_accessible_description(re.compile(fault))
        expect(page.get_by_label(field)).to_have_value(spam or ham)
        expect(page.locator("#preview")).to_have_count(0)
    preview("50,5%", "")
    expect(page.locator("#preview tr")).to_contain_text(["30 days", "Spam01", "Unsure10", "Ham11"])
    expect(page.locator("#preview")).to_contain_text("1 message would also be called spam")
    expect(page.locator("#preview li")).to_contain_text(["Invitation to speak"])
    assert verdict() == "unsure"
    preview("99%", "")
    expect(page.locator("#preview")).to_contain_text("spam from 99%")
    page.get_by_label("Spam from").fill("50,5%")
    expect(page.locator("#preview")).to_have_count(0)
    page.get_by_role("button", name="Save").click()
    said(page, "your new mail is spam from 50.5%, and good up to 20%")
    assert verdict() == "spam" and b"spam threshold 0.505" in run("users").stdout
    page.keyboard.press("u")
    said(page, "Undone: your new mail is spam from 97%")
    assert verdict() == "unsure"

    visitor = administrator(site)
    visitor.post("/thresholds", user=SAM, ham_threshold="99%")
    assert "above where spam starts" in visitor.page and b"threshold" not in run("users").stdout


def table(visitor, query):
    """Of a preview: for spam, Unsure and ham, the counts now and then."""
    return [*map(int, re.findall(r'<td class="number">(\d+)', visitor.get(f"/rules?{query}")[1]))]


def test_the_administrator_saves_the_sites_thresholds_in_the_file(store, folder, serve, sink):
    (path := folder / "c").write_text("spam_threshold = 0.98  # Ada chose it\n")
    flags = ("--listen", "127.0.0.1:0", "--relay", sink.address, "--web", "127.0.0.1:0")
    visitor = administrator(daemon := serve("--config", path, *flags))
    for typed in ("99.9%", "40%"):
        assert visitor.post("/thresholds", spam_threshold=typed).startswith("Saved: the site's")
        daemon.send(crlf(DOUBTFUL))
    assert [header(raw, "X-Spam") for raw in sink.messages] == ["Unsure", "Yes"]
    assert "spam from 99.9%" in visitor.post("/notice", undo=visitor.undo)
    assert path.read_text() == "spam_threshold = 0.999  # Ada chose it\n"


def test_unchanged_thresholds_change_nothing_whatever_users_have_set(site):
    run("users", "--user", "lee@example.net", "--spam-threshold", "1e-30")
    site.send(crlf(DOUBTFUL)), wait_for_rows(5)
    run("users", "--user", SAM, "--spam-threshold", 0.3)
    visitor = administrator(site)
    assert table(visitor, "spam_threshold=0.97") == table(visitor, "spam_threshold=0.999")
    assert table(visitor, "spam_threshold=0.97") == [5, 5, 0, 0, 0, 0]


@pytest.mark.parametrize("threshold", [0.000_001, 0.999_999_999])
@pytest.mark.parametrize("is_marked_first", [True, False])
def test_the_preview_is_what_then_happens(site, sink, threshold, is_marked_first):
    def mark():
        run("train", "--user", SAM, "--spam", "-", stdin=SPAM)
        run("train", "--user", SAM, "--ham", "-", stdin=HAM)

    def send():
        for raw in mails:
            site.send(crlf(raw))
        return [header(raw, "X-Spam") for raw in sink.messages[-len(mails) :]]

    mails = [raw + b"%d\n" % n for raw in (SPAM, HAM) for n in range(3)]
    mails += [
        DOUBTFUL,
        sent_by("pal@pals.example", (SAMPLES / "untaught/spam-phish.eml").read_bytes()),
    ]
    for step in (mark, send) if is_marked_first else (send, mark):
        step()
    run("senders", "--user", SAM, "--block", "@pals.example"), wait_for_rows(12)
    visitor, form = administrator(site), {"spam_threshold": threshold, "ham_threshold": threshold}
    spam, _, ham = table(visitor, urlencode(form | {"user": SAM}))[1::2]
    visitor.post("/thresholds", user=SAM, **form)
    said = send()
    assert (spam, ham) == (said.count("Yes"), said.count("No")) and said[:6:3] == ["Yes", "No"]


def test_the_preview_knows_a_rule_for_a_list_and_one_that_does_not_hold(site):
    run("senders", "--user", SAM, "--allow", SAM)
    for raw in (b"List-Id: <talks.example>\n" + DOUBTFUL, sent_by(SAM, DOUBTFUL)):
        site.send(crlf(raw))
    wait_for_rows(6), run("senders", "--user", SAM, "--allow", "list:talks.example")
    query = f"user={SAM}&spam_threshold=0.00001&ham_threshold=0.00001"
    assert table(administrator(site), query)[1::2] == [1, 0, 1]


def test_a_search_for_an_address_finds_the_rules_that_cover_it(site):
    run("senders", "--block", "@.pest.example", "ada@mail.pest.example", "@other.example")
    page = administrator(site).get("/rules?q=Ada%2B1@Mail.pest.example")[1]
    assert re.findall(r"</span> <bdi>(.*?)<", page) == ["@.pest.example", "ada@mail.pest.example"]


def test_lessons_from_train_are_told_apart(site, store):
    run("train", "--spam", "-", stdin=note(subject="Medlars"))
    visitor = administrator(site)
    rows = re.findall(r"<li>\s*<input.*?>(.*?)</li>", visitor.get("/lessons")[1], re.S)
    assert len({*rows}) == len(rows) == 65 and "Medlars" in rows[0] and "came on" in rows[1]
    assert visitor.get("/lessons?q=medlars")[1].count("<li>") == 1
    run("train", "--user", SAM, "--spam", "-", stdin=note(subject="Quinces"))
    assert b"Quinces" in run("lessons").stdout
    run("users", "--erase", SAM)
    assert b"Quinces" not in b"".join(x.read_bytes() for x in store.glob("history*"))


def test_a_user_sees_the_administrators_lessons_about_their_own_mail_alone(site, folder):
    visitor = administrator(site)
    for subject in ("WON", "Invitation"):
        visitor.post(visitor.row(subject), label="spam")
    site.send(crlf(DOUBTFUL)), site.send(crlf(HAM)), site.send(crlf(note())), wait_for_rows(7)
    for number, raw in enumerate((note(), HAM)):
        (maildir(folder / ".Secret") / f"cur/{number}:2,S").write_bytes(raw)
    run("train", "--label", "secret", "-", stdin=HAM)
    run("watch", "--once", "--ham", folder / ".Secret")
    sam = Visitor(site, run("users", "--link", SAM).stdout)
    page = sam.get("/lessons")[1]
    assert re.search("disabled.*Invitation.*the site&#39;s", page, re.S)
    assert "secret" not in page.lower() and "Orchard" not in page and "WON" not in page
    assert "<li>" not in sam.get("/lessons?label=secret")[1]


def test_a_link_that_leads_nowhere_says_to_sign_in(site, page):
    theirs, link = administrator(site).row("WON"), run("users", "--link", SAM).stdout.decode()
    page.goto(link.strip()), page.goto(page.url + theirs[1:])
    expect(page.locator("#problem")).to_contain_text("sign in with their link")
    run("users", "--revoke", SAM)
    page.get_by_label("Token").fill(link), page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_contain_text("has been revoked. Sign in")
    page.get_by_label("Token").fill(site.token), page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("WON")


def test_lessons_are_searched_named_and_keep_their_filter(site, page):
    visitor, rows = administrator(site), page.locator("li")
    for subject in ("WON", "Invitation"):
        visitor.post(visitor.row(subject), label="spam")
    run("train", "--ham", "-", stdin=HAM), run("train", "--spam", "-", stdin=sent_by("A+1@b.org"))
    sign_in(page)
    page.get_by_role("link", name="Lessons").click()
    for text, origin, shown in [
        ("priya", "", [re.compile("Priya.*Told by train", re.S)]),
        ("a+2@B.org", "told", ["spam"]),
        ("lottery", "told", []),
        ("", "page", ["Invitation to speak", re.compile("WON.*Marked on this page", re.S)]),
    ]:
        page.get_by_role("searchbox").fill(text), page.get_by_label("Origin").select_option(origin)
        page.get_by_role("button", name="Search").click()
        page.wait_for_url(f"**origin={origin}&*")
        expect(rows).to_have_count(len(shown)), expect(rows).to_contain_text(shown)
    rows.first.get_by_role("checkbox").check(), page.get_by_role("button", name="Forget").click()
    said(page, "Forgot 1 lesson. It stays where it is; move it out of Junk")
    expect(rows).to_have_count(1)
    assert counts() == {"spam": 34, "ham": 33}
    page.reload(), page.keyboard.press("u")
    expect(rows).to_have_count(2)
    assert counts() == {"spam": 35, "ham": 33}
    assert "1 corrections" not in visitor.get("/trends")[1]


def test_a_wrong_request_gets_its_cause_and_leads_nowhere_else(site):
    visitor = administrator(site)
    numbers = ("x", "nan", "-1", "9" * 30, "%ff")
    for path in [f"{page}={x}" for page in ("/?before", "/lessons?until") for x in numbers]:
        status, text = visitor.get(path)
        assert status == 400 and "must be a number" in text, path
    for path in ("/?q", "/rules?q", "/rules?user", "/lessons?q", "/lessons?label", "/?verdict"):
        for text in ("%ff", "%00", "%ed%a0%80", "'%22%3C"):
            assert visitor.get(f"{path}={text}")[0] in (200, 400), path
    assert visitor.get(f"/mail/{'9' * 30}")[0] == 404
    forms = {"/rules": {"sender": "a@b.org"}, "/mail/1": {"label": "x"}, "/notice": {}, "/why": {}}
    assert {visitor.post(path, **form) for path, form in forms.items()} == {400}
    bearer = {"Authorization": f"Bearer {site.token}"}
    for kind, body in [
        ("application/x-www-form-urlencoded", b"sender=\xff"),
        ("application/x-www-form-urlencoded; charset=none", b"a=b"),
        ("multipart/form-data", b"a"),
        ("multipart/form-data; boundary=b", b"--b\r\n\r\na\r\n--b--\r\n"),
    ]:
        assert ask(site, "/rules", body, **bearer, **{"Content-Type": kind})[0] == 400, kind
    for back in ("//elsewhere.example", "http://elsewhere.example/", "/?\r\nX: y", "/api/status"):
        assert "Tick the lessons" in visitor.post("/lessons", back=back)
    assert counts() == {"spam": 32, "ham": 32} and judged(SPAM)["reason"] == "model"


def test_our_own_fault_is_logged_and_not_blamed_on_the_request(caplog):
    async def faulty(_):
        return {}["missing"]

    async def status():
        return (await app._finish(make_mocked_request("GET", "/api/status"), faulty)).status

    with ThreadPoolExecutor() as pool:  # the browser's event loop may be running in this thread
        assert pool.submit(asyncio.run, status()).result() == 500
    assert "KeyError: 'missing'" in caplog.text
