"""`spamfilter thresholds`, and a daemon that follows the file."""

import json
import shlex
import tomllib

import pytest

from spamfilter import Filter
from tests.support.mail import DOUBTFUL, SPAM, crlf, header
from tests.support.running import judged, run
from tests.support.web import wait_for_rows

FILE = """# Caf\xe9 Ada's filter
#spam_threshold = 0.97
ham_threshold = 0.2  # as shipped

[aliases]
info = "ada"  # and nobody else
"""


@pytest.fixture
def path(store, folder, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_CONFIG", str(folder / "own.toml"))
    (folder / "own.toml").write_text(FILE)
    return folder / "own.toml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_sites_change_again_and_again_and_all_else_stays(path, encoding, newline):
    path.write_text(FILE, encoding, newline=newline), path.chmod(0o640)
    run("thresholds", "--spam", "99,9%")
    assert (
        b"spam from 0.4, and ham up to 0.1" in run("thresholds", "--spam", 0.4, "--ham", 0.1).stdout
    )
    wanted = FILE.replace("0.97\n", "0.97\nspam_threshold = 0.4\n").replace("0.2", "0.1")
    assert path.read_text("cp1252" if encoding == "cp1252" else "utf-8") == wanted
    assert (judged(DOUBTFUL)["verdict"], path.stat().st_mode & 0o777) == ("spam", 0o640)
    assert b"spam from 0.97, and ham up to 0.2" in run("thresholds", "--reset").stdout


def test_a_file_is_made_where_there_is_none_and_a_link_stays_one(store, folder, monkeypatch):
    monkeypatch.delenv("SPAMFILTER_CONFIG"), monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))
    run("thresholds", "--spam", 0.5)
    (folder / "link").symlink_to(made := folder / "spamfilter/config.toml")
    run("thresholds", "--config", folder / "link", "--ham", 0.1)
    assert tomllib.loads(made.read_text()) == {"spam_threshold": 0.5, "ham_threshold": 0.1}


@pytest.mark.parametrize("top", ["", "workers = 1\n", "# Mine\nworkers = 1\n"])
def test_a_new_setting_leaves_a_table_its_comment(path, top):
    path.write_text(top + (rest := '\n# Who is who\n[aliases]\ninfo = "ada"'))
    run("thresholds", "--spam", 0.5)
    assert path.read_text() == f"{top}spam_threshold = 0.5\n{rest}"


def test_a_users_own_leave_the_file_alone(path):
    run("train", "--user", "kim", "--ham", "-", stdin=b"Subject: a\n\nb\n")
    assert b"For kim, mail is spam from 0.3" in run("thresholds", "--user=kim", "--spam=.3").stdout
    assert judged(DOUBTFUL, "--user", "kim")["verdict"] == "spam" and path.read_text() == FILE
    assert b"spam from 0.97" in run("thresholds", "--user=kim", "--reset").stdout


def test_a_running_daemon_follows_the_file_unless_that_is_wrong(path, proxy, sink):
    for change in (
        lambda: None,
        lambda: run("thresholds", "--spam", 0.3),
        lambda: path.write_text("spam_threshold = "),
        lambda: path.write_text(""),
        lambda: path.write_text(FILE),
    ):
        change(), proxy.send(crlf(DOUBTFUL))
    said = [header(raw, "X-Spam") for raw in sink.messages]
    assert said == ["Unsure", "Yes", "Yes", "Yes", "Unsure"]


def test_a_change_that_would_not_count_is_refused(path, folder, serve, monkeypatch):
    assert b"lower it" in run("thresholds", "--spam", 0.1, status=64).stderr
    serve("--spamd", "127.0.0.1:0", "--spam-threshold", 0.9)
    assert b"daemon's --spam-threshold" in run("thresholds", "--spam", 0.5, status=78).stderr
    (folder / "other").touch()
    said = run("thresholds", "--config", folder / "other", "--ham", 0.1, status=78).stderr
    assert f"the daemon reads {path}".encode() in said
    monkeypatch.setenv("SPAMFILTER_HAM_THRESHOLD", "0.3")
    assert b"SPAMFILTER_HAM_THRESHOLD beats" in run("thresholds", "--ham", 0.1, status=78).stderr
    assert path.read_text() == FILE


def test_the_command_that_status_gives_does_what_it_says(path, serve, sink, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_HISTORY", "true")
    run("thresholds", "--spam", 0.3)
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address)
    copies = [raw + b"%d\n" % number for raw in (SPAM, DOUBTFUL) for number in range(10)]
    for raw in copies:
        daemon.send(crlf(raw))
    wait_for_rows(20)
    with Filter() as spamfilter:
        for raw in copies[10:]:
            spamfilter.learn(raw, "ham")
    choices = json.loads(run("status", "--json").stdout)["thresholds"]
    assert [x["lost"] for x in choices] == [10, 10]
    run("thresholds", "--spam", 0.8)
    _, command, effect = json.loads(run("status", "--json").stdout)["advice"].split("`")
    assert "catches 10 of 10 spam, and loses 0 of 10 good" in effect
    assert b"spam from 0.97," in run(*shlex.split(command)[1:]).stdout
