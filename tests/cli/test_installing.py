"""What an install has with no checkout at hand: the units, the man page, and `init --site`."""

import os
import plistlib
import re
import shutil
import sys
import zipfile

import pytest

from spamfilter import config
from spamfilter.setup import files
from spamfilter.setup.request import InitRequest
from spamfilter.setup.site import changes
from spamfilter.setup.site.changes import ChangedFiles
from tests.support import manual
from tests.support.mail import ROOT, SPAM, maildir
from tests.support.programs import need
from tests.support.running import SPAMFILTER, counts, run


def test_the_man_page_has_every_command_and_flag():
    def names(text):
        return {*re.findall(r"\\-\\-[\w\\-]+|spamfilter [a-z]+\\fR", text)}

    assert names((ROOT / "spamfilter/spamfilter.1").read_text()) == names(manual.page()), "make man"


def test_the_wheel_holds_the_units_and_the_man_page_and_sets_up_a_site(empty_store, folder):
    run("-m", "hatchling", "build", "-t", "wheel", "-d", folder, command=[sys.executable], cwd=ROOT)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
        assert [x for x in archive.namelist() if x.endswith("share/man/man1/spamfilter.1")]
    script = "import sys, spamfilter.cli as cli; print(cli.__file__); sys.exit(cli.main())"
    flags = ("init", "--site", "--trial", "--config", folder / "c.toml", "--units", folder)
    said = run("-c", script, *flags, command=[sys.executable], cwd=folder / "site").stdout.decode()
    assert said.startswith(str(folder / "site")) and "postconf" in said and "pool = true" in said
    written = config.load({"config": folder / "c.toml"})
    assert written.trial and written.milter
    assert f"serve --config {folder}/c.toml" in (folder / "spamfilter.service").read_text()


def test_a_site_reads_private_maildirs_with_the_least_that_it_needs(
    empty_store, folder, public_config
):
    setpriv, analyze = need("setpriv", root=True), need("systemd-analyze")
    pattern = f"{folder}/home/{{user}}"

    def access():
        shutil.rmtree(folder / "units", ignore_errors=True)
        run(
            "init",
            "--site",
            "--maildir",
            pattern,
            "--config",
            folder / "c",
            "--units",
            folder / "units",
        )
        assert (
            b"spamfilter"
            not in run("verify", folder / "units/spamfilter.service", command=[analyze]).stderr
        )
        return (folder / "units/spamfilter.service.d/read-mail.conf").read_text()

    for number, name in enumerate(["kim", "sam"]):
        home = maildir(folder / "home" / name)
        (maildir(home / ".Junk") / "cur/a").write_bytes(SPAM)
        (
            run("-R", 61_002 + number, home, command=["chown"]),
            run("-R", "go=", home, command=["chmod"]),
        )
        assert number or "User=61002" in access()
    (capability,) = re.findall(r"^AmbientCapabilities=CAP_(\w+)", access(), re.M)
    empty_store.mkdir(), os.chown(empty_store, 61_001, 61_001)
    granted = [f"--{kind}-caps=+{capability.lower()}" for kind in ("inh", "ambient")]
    unprivileged = [setpriv, "--reuid=61001", "--regid=61001", "--clear-groups", *granted]
    run("watch", "--once", "--config", folder / "c", command=[*unprivileged, SPAMFILTER])
    assert [counts("--user", name)["spam"] for name in ("kim", "sam")] == [1, 1]
    run(folder / "home/kim/.Junk/cur/a", command=[*unprivileged, "rm", "-f"], status=1)


def site(folder, *flags, status=0):
    line = ("init", "--site", "--config", folder / "c.toml", "--units", folder / "units", *flags)
    return run(*line, status=status).stdout.decode(), config.load({"config": folder / "c.toml"})


def test_run_again_it_changes_what_the_flags_name_and_keeps_all_else(empty_store, folder):
    _, first = site(folder, "--maildir", folder / "a/{user}")
    assert first.pool and first.history and first.web and first.inbox == (f"{folder}/a/{{user}}",)
    assert first.ham == (f"{folder}/a/{{user}}/.Archive",)
    with open(folder / "c.toml", "a") as file:
        file.write("\n# Our own remark.\nworkers = 3\n[labels]\nbills = ['/srv/bills']\n")
    _, second = site(folder, "--maildir", folder / "b/{user}", "--no-pool", "--web", "")
    assert (second.pool, second.web, second.spam) == (False, "", (f"{folder}/b/{{user}}/.Junk",))
    assert (second.workers, second.milter, second.labels) == (
        3,
        first.milter,
        {"bills": ("/srv/bills",)},
    )
    assert site(folder, "--pool")[1].pool and "# Our own remark." in (folder / "c.toml").read_text()
    assert site(folder, "--milter", "nonsense", status=64)[1].milter == first.milter


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_that_is_in_use_keeps_its_meaning(empty_store, folder, encoding):
    (folder / "c.toml").write_bytes(old := 'milter = "127.0.0.1:11341"\r\n'.encode(encoding))
    said, _ = site(folder)
    assert (folder / "c.toml").read_bytes() == old and "--pool, so that" in said
    now = site(folder, "--history")[1]
    assert (now.history, now.pool, now.milter) == (True, False, "127.0.0.1:11341")


def test_lessons_stay_with_a_person_whose_mailbox_has_another_name(empty_store, folder):
    run("train", "--user", "ada@localhost", "--spam", "-", stdin=SPAM)
    need("postconf"), site(folder, "--maildir", folder / "{user}", "--dns", "none")
    assert counts("--config", folder / "c.toml", "--user", "ada")["spam"] == 1


@pytest.mark.parametrize(
    ("edited", "right"),
    [
        ("milters = x, y, { ours, a=b }\nmaps = t:/ours\n", "milters = x,\n  y\n"),
        (
            "milters = x, y, { ours, a=b }, z\nmaps = t:/ours t:/new\n",
            "milters = x, y, z\nmaps = t:/new\n",
        ),
        (
            "milters = { ours, a=b } x\nmaps = t:/ours2,\n t:/ours\n",
            "milters = x\nmaps = t:/ours2\n",
        ),
        ("milters = z\n", "milters = z\n"),
    ],
)
def test_undoing_takes_out_what_we_added_and_keeps_what_was_edited_since(folder, edited, right):
    main, journal = folder / "main.cf", str(folder / "changes.json")
    main.write_text(before := "a = 1\nmilters = x,\n  y\n")
    ours = "a = 1\nmilters = x, y, { ours, a=b }\nmaps = t:/ours\n"
    changes.write(ChangedFiles(journal).recording({str(main): ours}))
    assert (folder / "main.cf.before-spamfilter").read_text() == before
    main.write_text(f"a = 2\n{edited}c = 3\n")
    assert ChangedFiles(journal).undoing() == {str(main): f"a = 2\n{right}c = 3\n"}


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_one_persons_daemon_outlives_their_login(folder, monkeypatch, platform):
    monkeypatch.setenv("HOME", str(folder))
    args = InitRequest(config.config_places()[0], {"data_dir": None})
    monkeypatch.setattr(files.sys, "platform", platform)
    files.write_user_unit(args)
    if platform == "linux":
        assert "loginctl enable-linger" in files.to_keep_running(args)
        return
    agent = plistlib.loads((folder / "Library/LaunchAgents/spamfilter.plist").read_bytes())
    assert agent["ProgramArguments"][-1] == "serve" and agent["RunAtLoad"]
    assert "launchctl bootstrap" in files.to_keep_running(args)


def test_a_new_site_checks_senders_and_asks_no_list_unless_told_to(empty_store, folder):
    said, new = site(folder)
    assert (new.dns, new.address_blocklists, new.domain_blocklists) == ("system", (), ())
    assert 'dns = "system"' in said and "add --blocklists" in said and "non-commercial" in said
    assert not site(folder, "--dns", "none")[1].dns
    said, kept = site(folder)
    assert not kept.dns and "--dns system, to check" in said
    said, told = site(folder, "--blocklists")
    assert told.dns and told.address_blocklists and told.domain_blocklists and "each query" in said
