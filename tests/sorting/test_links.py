"""A folder is known by its real path, and nobody's link leads to another's mail."""

import os
import shutil

import pytest

from spamfilter.config.owners import Owner
from spamfilter.mailboxes.maildir import Maildir
from tests.support.mail import HAM, SPAM, maildir, stored_in
from tests.support.running import counts, run

NOTHING = {"spam": 0, "ham": 0}


@pytest.fixture
def home(empty_store, folder):
    for user in ("ada", "kim"):
        maildir(folder / "home" / user / "Maildir")
    (maildir(folder / "home/kim/Maildir/.Private") / "cur/a").write_bytes(HAM)
    return folder / "home"


def watch(home):
    inbox = f"{home}/{{user}}/Maildir"
    return run("watch", "--once", "--inbox", inbox, "--spam", f"{inbox}/.Junk", status=None).stderr


@pytest.mark.parametrize("is_elsewhere", [False, True])
@pytest.mark.parametrize(("link", "target"), [(".Junk", ".Private"), (".Junk/cur", ".Private/cur")])
def test_anothers_mail_is_not_learned_through_a_link(home, link, target, is_elsewhere):
    if is_elsewhere:
        (home / "kim/Maildir").symlink_to((home / "kim/Maildir").rename(home.parent / "disk"))
    (home / "ada/Maildir" / link).parent.mkdir(exist_ok=True)
    (home / "ada/Maildir" / link).symlink_to(home / "kim/Maildir" / target)
    assert b"link" in watch(home)
    assert counts("--user", "ada") == counts("--user", "kim") == NOTHING


def test_a_link_to_a_folder_of_another_account_is_not_followed(home):
    if os.geteuid():
        pytest.skip("giving a folder to another account needs root")
    (home / "ada/Maildir/.Junk").symlink_to((home / "kim/Maildir/.Private").rename(home / ".x"))
    os.chown(home / "ada", 61_001, 61_001)
    assert b"link" in watch(home) and counts("--user", "ada") == NOTHING


def test_a_folder_that_becomes_a_link_while_it_is_watched_is_not_read(home):
    path = maildir(home / "ada/Maildir/.Junk")
    junk = Maildir(str(path), "spam", Owner("ada"))
    shutil.rmtree(path), path.symlink_to(home / "kim/Maildir/.Private")
    assert junk.changes("", set).entries and junk.fetch(b"a") is None


def test_a_mailbox_on_another_disk_and_a_second_name_for_it_are_one_users(home):
    (maildir(home / "ada/Maildir/.Junk") / "cur/a").write_bytes(SPAM)
    (home / "ada/Maildir").symlink_to((home / "ada/Maildir").rename(home.parent / "disk"))
    (maildir(home / "kim/Maildir/.Junk") / "cur/a").write_bytes(SPAM)
    (home / "info").symlink_to("kim")
    watch(home)
    assert [counts("--user", x)["spam"] for x in ("ada", "kim", "info")] == [1, 1, 0]


@pytest.mark.parametrize("was_known_by_it", [False, True])
def test_sort_and_the_watcher_agree_through_a_link(store, folder, was_known_by_it):
    link, real = folder / "link", folder / "real"
    (maildir(link if was_known_by_it else real) / "new/a").write_bytes(SPAM)
    if was_known_by_it:
        run("sort", link), link.rename(real)
    link.symlink_to(real), run("sort", link)
    run("watch", "--once", "--inbox", real, "--spam", real / ".Junk", "--settle-days", 0)
    assert stored_in(real / ".Junk") == [SPAM] and counts()["spam"] == 32
    next(real.glob(".Junk/new/*")).rename(real / "cur/a:2,")
    assert b"moved 0" in run("sort", link).stdout and counts()["ham"] == 33
