"""Marking mail at a person's speed. Each test ends by looking in the mailbox and the ledger."""

import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from spamfilter import Filter
from tests.support.mail import DOUBTFUL, HAM, SPAM, crlf, examined, maildir, note, stored_in
from tests.support.mailboxes import Mailboxes
from tests.support.programs import Dovecot
from tests.support.running import counts, eventually, run
from tests.support.web import administrator, sign_in, slow_down, wait_for_rows

WEB = ("--web", "127.0.0.1:0")
FRUIT = ("Apples", "Beans", "Cherries", "Damsons")


def letter(subject):
    return note(f"Hi Sam, thanks for the notes on the {subject}.", subject)


def row(page, text):
    return page.locator("#recent li", has_text=text)


def press(page, text, button, said):
    row(page, text).get_by_role("button", name=button).click()
    expect(page.get_by_role("status")).to_contain_text(said)


def type_keys(page, keys):
    for key in keys:
        page.keyboard.press(key), page.wait_for_timeout(120)


def subjects_in(path):
    return sorted(examined(raw).subject for raw in stored_in(path))


def move(source, target, subject):
    """As a mail program does."""
    (file,) = [x for x in source.glob("[cn][ue][rw]/*") if subject.encode() in x.read_bytes()]
    file.rename(maildir(target) / f"cur/{file.name.partition(':')[0]}:2,S")


@pytest.fixture
def home(store, folder, serve):
    """A maildir that we deliver to, and that nothing watches. The list starts with the apples."""
    daemon = serve("--listen", "127.0.0.1:0", "--deliver", folder / "mail", *WEB)
    for raw in (SPAM, *map(letter, reversed(FRUIT))):
        daemon.send(crlf(raw))
    wait_for_rows(5)
    daemon.inbox, daemon.junk = folder / "mail", folder / "mail/.Junk"
    daemon.lessons = lambda: [Mailboxes(store).lesson(letter(x)) for x in FRUIT]
    return daemon


@pytest.mark.parametrize("delay", [0, 400])
def test_no_key_is_lost_and_each_acts_on_the_row_that_was_seen(home, page, delay):
    sign_in(page), slow_down(page, delay)
    rows = page.locator("li")
    before = rows.evaluate_all("x => x.map(y => [y.id, y.offsetTop])")
    row(page, "Apples").focus()
    home.send(crlf(letter("Elder")))  # which would move every row down
    type_keys(page, "sjsjsujh")
    expect(row(page, "Damsons")).to_contain_text("In the inbox · ham in the site's model")
    assert rows.evaluate_all("x => x.map(y => [y.id, y.offsetTop])") == before
    assert re.findall(r"In (Junk|the inbox)", page.locator("#recent").inner_text()) == [
        *("Junk", "Junk", "the inbox", "the inbox", "Junk")
    ]
    assert home.lessons() == ["spam", "spam", None, "ham"]
    assert subjects_in(home.inbox) == ["Cherries", "Damsons", "Elder"]

    type_keys(page, ["u", "u", "k", "s", "Enter"])  # leaving the page waits for them
    expect(page.get_by_role("heading", level=1)).to_have_text("Cherries")
    assert home.lessons() == ["spam", None, "spam", None]
    assert subjects_in(home.inbox) == ["Beans", "Damsons", "Elder"]


@pytest.mark.parametrize("detour", ["Undo", "Close", "the heading", "Back"])
def test_the_keys_go_on_from_the_same_row_after_a_click_elsewhere(home, page, detour):
    sign_in(page)
    press(page, "Beans", "Spam", "Moved to Junk")
    if detour == "Back":
        type_keys(page, ["Enter"])
        expect(page.get_by_role("heading", level=1)).to_have_text("Beans")
        home.send(crlf(letter("Elder"))), wait_for_rows(6)
        page.go_back()
    elif detour == "the heading":
        page.get_by_role("heading", name="Recent mail").click()
    else:
        page.get_by_role("button", name=detour).click()
    type_keys(page, "js")
    expect(row(page, "Cherries")).to_contain_text("In Junk")
    assert home.lessons() == [None, None if detour == "Undo" else "spam", "spam", None]


def test_u_brings_back_a_notice_that_is_gone_before_it_undoes_anything(home, page):
    sign_in(page)
    type_keys(page, "u")
    expect(page.locator(".latest")).to_contain_text("There is nothing to undo.")
    home.send(crlf(letter("Beans"))), wait_for_rows(6)  # a second copy
    press(page, "Beans", "Spam", "Moved to Junk.")
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("status")).to_be_empty()
    page.goto(f"{page.url.partition('#')[0]}mail/99")  # as from an old digest
    type_keys(page, "u")
    expect(page.locator(".latest")).to_contain_text("Moved to Junk.")
    assert (home.lessons()[1], subjects_in(home.junk).count("Beans")) == ("spam", 2)
    type_keys(page, "u")
    expect(page.locator(".latest")).to_contain_text("Moved back to the inbox.")
    assert (home.lessons()[1], subjects_in(home.inbox).count("Beans")) == (None, 2)


def test_a_row_changes_before_the_answer_and_says_so_if_none_comes(home, page):
    sign_in(page)
    press(page, "Apples", "Spam", "Moved to Junk")
    held = []
    page.route("**/mail/*", lambda route: held.append(route))
    type_keys(page, "jsu")
    assert "Marking as spam…" in row(page, "Beans").inner_text() and len(held) == 1
    held[0].abort()
    expect(row(page, "Beans")).to_contain_text("may or may not have been done")
    page.unroute("**/mail/*")
    press(page, "Cherries", "Ham", "Learned as ham")
    expect(row(page, "Beans")).to_contain_text("may or may not have been done")
    assert home.lessons() == ["spam", None, "ham", None]  # `u` was for the beans, not the apples

    run("train", "--ham", "-", stdin=letter("Damsons"))
    press(page, "Damsons", "Ham", "Already learned")
    type_keys(page, "u")  # which must not reach back to the cherries
    run("log", "--delete")
    home.send(crlf(letter("Elder"))), wait_for_rows(1)  # it has the number that the spam had
    press(page, "YOU HAVE WON", "Spam", "Not done: That message is no longer in the history")
    assert counts() == {"spam": 33, "ham": 34} and "Elder" in subjects_in(home.inbox)


@pytest.mark.parametrize("page", [False], indirect=True)
def test_the_forms_work_without_scripts(home, page):
    sign_in(page)
    press(page, "Beans", "Spam", "Moved to Junk")
    press(page, "Beans", "Block", "rules block ada@example.org")
    assert home.lessons()[1] == "spam" and "Beans" in subjects_in(home.junk)
    page.get_by_role("link", name="How it is doing").click()
    for said in ("rules have none for ada@example.org", "Moved back to the inbox"):
        page.get_by_role("button", name="Undo").click()
        expect(page.locator(".latest")).to_contain_text(said)
    assert page.url.endswith("/trends") and b"ada" not in run("senders").stdout
    assert (home.lessons(), subjects_in(home.inbox)) == ([None] * 4, [*FRUIT])


def test_rows_and_notices_follow_what_a_mail_program_did(home, page):
    sign_in(page)
    move(home.junk, home.inbox, "YOU HAVE WON"), move(home.inbox, home.inbox / ".Trash", "Apples")
    press(page, "YOU HAVE WON", "Ham", "It stays in the inbox.")
    expect(row(page, "Apples")).to_contain_text("Deleted, or in another folder")
    type_keys(page, "u")
    expect(page.locator(".latest")).to_contain_text(re.compile(r"Undone: it is not learned\. \d"))
    press(page, "Apples", "Spam", "It was not moved, since it has been deleted")

    press(page, "Beans", "Spam", "Moved to Junk")
    move(home.junk, home.inbox / ".Archive", "Beans")
    type_keys(page, "u")
    expect(page.locator(".latest")).to_contain_text("has been moved to Archive in a mail program")
    expect(row(page, "Beans")).to_contain_text("In Archive")
    move(home.inbox, home.junk, "Cherries")
    page.reload()
    expect(row(page, "Cherries")).to_contain_text("In Junk")
    assert (subjects_in(home.junk), len(stored_in(home.inbox))) == (["Cherries"], 2)
    assert home.lessons() == ["spam", None, None, None]


def test_a_watched_maildir_is_changed_only_by_a_second_press(store, folder, serve, page):
    inbox, junk = maildir(folder / "mail"), maildir(folder / "mail/.Junk")
    daemon = serve("--inbox", inbox, "--spam", junk, *WEB)
    (inbox / "new/1").write_bytes(run("check", stdin=letter("Apples")).stdout)
    wait_for_rows(1)
    eventually(lambda: "In the inbox" in administrator(daemon).get("/")[1])
    sign_in(page)
    press(page, "Apples", "Spam", "It stays in the inbox.")
    assert not stored_in(junk)
    page.get_by_role("button", name="Move it to Junk").click()
    expect(row(page, "Apples")).to_contain_text("In Junk")

    move(junk, inbox, "Apples")
    eventually(lambda: counts() == {"spam": 32, "ham": 33})
    type_keys(page, "uu")
    expect(page.locator(".latest")).to_contain_text("Not undone, since it has been marked or moved")
    assert (subjects_in(inbox), counts()) == (["Apples"], {"spam": 32, "ham": 33})

    (junk / "cur/2:2,S").write_bytes(letter("Beans"))  # which the history never had
    eventually(lambda: counts()["spam"] == 33)
    page.get_by_role("link", name="Lessons").click()
    page.locator("li", has_text="In Junk").get_by_role("checkbox").check()
    page.get_by_role("button", name="Forget").click()
    expect(page.locator(".latest")).to_contain_text("Forgot 1 lesson. It stays in Junk.")
    page.get_by_role("button", name="Move it to the inbox").click()
    expect(page.locator(".latest")).to_contain_text("Moved to the inbox.")
    run("watch", "--once", "--inbox", inbox, "--spam", junk)
    assert (subjects_in(inbox), counts()) == (["Apples", "Beans"], {"spam": 32, "ham": 33})
    type_keys(page, "uu")
    expect(page.locator(".latest")).to_contain_text("Brought back 1 lesson.")
    assert (subjects_in(junk), counts()) == (["Beans"], {"spam": 33, "ham": 33})


def test_two_accounts_with_unsure_mail_and_mail_that_the_provider_junked(
    store, folder, serve, page
):
    with Dovecot() as dovecot:
        sam, kim = dovecot.client("sam"), dovecot.client("kim")

        def held(client):
            return [client.folder_status(x)[b"MESSAGES"] for x in ("INBOX", "Unsure", "Junk")]

        login = f'server = "127.0.0.1:{dovecot.plain_port}"\npassword_command = "echo secret"'
        account = f'[[accounts]]\n{login}\ntls = "none"\nunsure = "Unsure"\nuser = '
        (folder / "c").write_text(f'{account}"sam"\n{account}"kim"\n')
        sam.append("INBOX", crlf(DOUBTFUL)), kim.append("Junk", crlf(HAM))
        serve("--config", folder / "c", *WEB)
        wait_for_rows(2)
        sign_in(page)
        expect(page.locator("#doubtful li").first).to_contain_text(
            re.compile("Priya.*In Junk · account kim@.* · junked by another filter", re.S)
        )
        expect(row(page, "Invitation")).to_contain_text("In Unsure")
        type_keys(page, "jhjs")
        expect(row(page, "Invitation")).to_contain_text("In Junk")
        assert (held(sam), held(kim), counts()) == ([0, 0, 1], [1, 0, 0], {"spam": 33, "ham": 33})
        type_keys(page, "u")
        expect(page.locator(".latest")).to_contain_text("Moved back to Unsure.")
        assert (held(sam), held(kim), counts()) == ([0, 1, 0], [1, 0, 0], {"spam": 32, "ham": 33})


def test_a_trials_disagreements_are_judged_on_the_spot(store, folder, serve, page):
    daemon = serve("--listen", "127.0.0.1:0", "--deliver", folder / "mail", "--trial", *WEB)
    daemon.send(crlf(b"X-Spam-Status: No\n" + SPAM)), daemon.send(crlf(b"X-Spam: Yes\n" + HAM))
    wait_for_rows(2)
    sign_in(page), slow_down(page, 200)
    page.get_by_role("link", name="Trial").click()
    expect(page.locator(".sentence")).to_contain_text("Judge the 2 open disagreements")
    expect(page.locator("li").first).to_contain_text("The old filter said not spam")
    type_keys(page, "jsjh")
    expect(page.locator(".sentence")).to_contain_text("spamfilter is ahead")
    assert page.locator(".sentence").inner_text().encode() in run("compare").stdout
    with Filter() as spamfilter:
        assert not spamfilter.learn(SPAM, "spam") and not spamfilter.learn(HAM, "ham")
    assert len(stored_in(folder / "mail")) == 2


def test_no_row_moves_when_the_banner_goes(empty_store, folder, serve, page, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_MIN_LESSONS", "1")
    run("train", "--ham", "-", stdin=HAM)
    daemon = serve("--listen", "127.0.0.1:0", "--deliver", folder / "mail", *WEB)
    daemon.send(crlf(letter("Apples"))), daemon.send(crlf(letter("Beans"))), wait_for_rows(2)
    sign_in(page)
    place = row(page, "Beans").bounding_box()
    press(page, "Beans", "Spam", "Learned as spam")
    expect(page.locator("#meanwhile")).to_be_empty()
    assert row(page, "Beans").bounding_box() == place
    type_keys(page, "u")
    expect(page.locator("#meanwhile")).to_contain_text("For now")
    assert row(page, "Beans").bounding_box() == place


def test_undo_stays_while_the_mailbox_is_down(store, folder, serve, page):
    with Dovecot() as dovecot:
        (sam := dovecot.client("sam")).append("INBOX", crlf(HAM))
        (password := folder / "password").write_text("secret")
        login = f'server = "127.0.0.1:{dovecot.plain_port}"\npassword_file = "{password}"'
        (folder / "c").write_text(f'[[accounts]]\n{login}\ntls = "none"\nuser = "sam"\n')
        serve("--config", folder / "c", *WEB), wait_for_rows(1)
        sign_in(page), press(page, "Priya", "Spam", "Moved to Junk")
        password.write_text("wrong"), type_keys(page, "u")
        expect(page.locator(".latest")).to_contain_text("Not undone yet: its mailbox cannot be")
        assert counts()["spam"] == 33
        password.write_text("secret"), type_keys(page, "u")
        expect(page.locator(".latest")).to_contain_text("not learned. Moved back to the inbox.")
        assert (sam.folder_status("INBOX")[b"MESSAGES"], counts()["spam"]) == (1, 32)


@pytest.mark.parametrize("pattern", ["@.example.org", "list:pears.example.org"])
def test_the_rule_that_decided_is_named_and_is_said_to_outlast_a_rescue(home, page, pattern):
    run("senders", "--block", pattern)
    home.send(crlf(note(headers="List-Id: <pears.example.org>\n"))), wait_for_rows(6)
    named = f"blocked by the site's rule for {pattern}"
    assert named.replace(".", "") in re.sub(r"[].[]", "", run("digest").stdout.decode())
    assert named.encode() in run("log", "--why").stdout
    sign_in(page)
    press(page, "Orchard", "Ham", f"But the site's rule for {pattern} still blocks such mail")
    row(page, "Orchard").get_by_role("link").click()
    expect(page.locator(".sentence")).to_have_text(f"It is {named}.")


def test_nothing_in_a_row_is_cut_off_on_a_phone(store, folder, serve, page):
    daemon = serve("--listen", "127.0.0.1:0", "--deliver", folder / "mail", "--trial", *WEB)
    run("senders", "--block", "@.example.org")
    daemon.send(crlf(b"X-Spam-Status: No\n" + letter("the long row of pears " * 4)))
    wait_for_rows(1)
    page.set_viewport_size({"width": 340, "height": 640}), sign_in(page)
    page.get_by_role("link", name="Trial").click()
    page.get_by_role("button", name="Ham").click()
    expect(page.locator(".fate")).to_contain_text("ham in the site's model")
    is_cut = "x => x.scrollWidth > x.clientWidth || x.scrollHeight > x.clientHeight + 1"
    assert not page.locator("main, li, li > *").evaluate_all(f"all => all.some({is_cut})")


def test_a_mark_makes_a_weak_lesson_a_firm_one(site, store):
    def origin():
        with closing(sqlite3.connect(store / "ledger.sqlite")) as database:
            select = "SELECT origin FROM spamfilter_lessons WHERE identity = ?"
            return database.execute(select, examined(HAM).identities[:1]).fetchone()[0]

    with Mailboxes(store).engine() as engine:
        teaching = engine.teaching(engine.owner)
        teaching.record([teaching.lesson(examined(HAM), "ham")._replace(origin="left")])
    visitor = administrator(site)
    assert visitor.post(visitor.row("Migration"), label="ham").startswith("Learned as ham")
    assert origin() == "told"
    assert visitor.post("/notice", undo=visitor.undo).startswith("Undone") and origin() == "left"
