import json
import os
import signal
import smtplib
import socket
import subprocess
import sys

import pytest

from tests.support.mail import DOUBTFUL, HAM, ROOT, SPAM, crlf, header, note, unstamped
from tests.support.programs import need
from tests.support.running import SPAMFILTER, eventually, free_port, is_listening, run


def test_a_worker_that_dies_is_replaced_and_none_outlives_the_supervisor(store, serve, sink):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, "--workers", 2)
    for pid in (first := daemon.children()):
        os.kill(pid, signal.SIGKILL)
    daemon.send(crlf(HAM))
    eventually(lambda: len(set(daemon.children()) - set(first)) == 3)
    daemon.process.kill()
    eventually(lambda: not is_listening(daemon.port()))


def test_sighup_takes_new_settings_and_keeps_the_old_if_they_are_wrong(store, folder, serve, sink):
    settings = f'listen = "127.0.0.1:0"\nrelay = "{sink.address}"\n'
    (path := folder / "config.toml").write_text(settings)
    daemon = serve("--config", path)
    for more, logged in (("spam_threshold = 0.25", "ready"), ("spam_treshold = 1", "keeping")):
        path.write_text(settings + more)
        before, old = len(daemon.log), daemon.children()
        daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda logged=logged, before=before: logged in daemon.log[before:])
        eventually(
            lambda old=old, logged=logged: logged == "keeping" or old[0] not in daemon.children()
        )
        daemon.send(crlf(DOUBTFUL))
    assert [header(raw, "X-Spam") for raw in sink.messages] == ["Yes", "Yes"]


@pytest.mark.parametrize(
    ("left", "cause"),
    [("", "no settings"), ("# Settings f", "no settings"), ("workers = 1", "names data_dir")],
)
def test_sighup_takes_no_file_that_a_failed_write_cut_short(folder, serve, left, cause):
    (path := folder / "config.toml").write_text(f'workers = 1\ndata_dir = "{folder}/store"\n')
    daemon = serve("--config", path, "--spamd", "127.0.0.1:0")
    path.write_text(left)
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: cause in daemon.log)
    assert daemon.log.count("ready") == 1 and is_listening(daemon.port("spamd"))


def test_sighup_never_closes_the_last_door_for_mail(store, folder, serve):
    (path := folder / "config.toml").write_text('web = "127.0.0.1:0"\nspamd = "127.0.0.1:0"\n')
    daemon = serve("--config", path)
    path.write_text('web = "127.0.0.1:0"\n')
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: "no longer names a listener" in daemon.log)
    assert is_listening(daemon.port("spamd"))


def test_every_address_means_both_families(store, serve, sink):
    port = free_port()
    serve("--listen", f"[::]:{port}", "--allow", "127.0.0.1", "--relay", sink.address)
    for host, literal in (("127.0.0.1", b"([127.0.0.1])"), ("::1", b"([IPv6:::1])")):
        with smtplib.SMTP(host, port, "client.example") as client:
            client.sendmail("", ["sam@example.net"], crlf(HAM))
        assert literal in sink.messages[-1]


def test_socket_activation_and_readiness(store, folder):
    port, activate = free_port(), need("systemd-socket-activate")
    passed = [f"-E{name}" for name in os.environ if name.startswith("SPAMFILTER_")]
    command = [activate, "-l", f"127.0.0.1:{port}", "--fdname=spamd", *passed]
    command += [f"-ENOTIFY_SOCKET={folder}/notify", SPAMFILTER, "serve"]
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        subprocess.Popen(command) as unit,
    ):
        try:
            systemd.bind(f"{folder}/notify")
            systemd.settimeout(30)
            eventually(lambda: is_listening(port))
            assert systemd.recv(99) == b"READY=1"
            with socket.create_connection(("127.0.0.1", port)) as link:
                link.sendall(b"PING SPAMC/1.5\r\n\r\n")
                assert b"PONG" in link.recv(99)
        finally:
            unit.terminate()


@pytest.mark.parametrize("units", ["systemd/spamfilter.*", "systemd/user/*"])
def test_systemd_accepts_the_units(units):
    result = run("verify", *ROOT.glob(units), command=[need("systemd-analyze")])
    assert b"spamfilter" not in result.stderr


def test_logs_are_json_on_request_and_hold_senders_text_as_text(store, serve, sink):
    flags = ("--listen", "127.0.0.1:0", "--relay", sink.address)
    sink.replies = {b".": b"250-Queued\r\n250 \x1b[2J"}
    as_text, as_json = serve(*flags), serve(*flags, "--log-format", "json")
    as_text.send(crlf(SPAM)), as_json.send(crlf(SPAM))
    assert len(as_text.log.splitlines()) == 2 and "\x1b" not in as_text.log
    entry = json.loads(as_json.log.splitlines()[-1])
    assert (entry["event"], entry["verdict"], entry["to"]) == (
        "delivered",
        "spam",
        "sam@example.net",
    )


def test_smtp_uses_a_personal_model_only_for_one_user(store, folder, serve, sink):
    (folder / "config.toml").write_text('[aliases]\n"Info@example.net" = "kim@example.net"\n')
    run("train", "--user", "kim@example.net", "--spam", "-", stdin=DOUBTFUL)
    flags = ("--listen", "127.0.0.1:0", "--relay", sink.address, "--config", folder / "config.toml")
    daemon = serve(*flags)
    daemon.send(crlf(DOUBTFUL), ["KIM+a@example.net", "info+b@example.net"])
    daemon.send(crlf(DOUBTFUL), ["kim@example.net", "sam@example.net"])
    assert [header(raw, "X-Spam") for raw in sink.messages] == ["Yes", "Unsure"]


def heavy_imports(*arguments, **options):
    command = (sys.executable, "-X", "importtime", SPAMFILTER)
    result = run(*arguments, command=command, **options)
    return result.stdout, b"numpy" in result.stderr


def test_check_hands_over_to_the_daemon_and_gives_the_same_answer(store, folder, serve):
    forged = b"From a Mon Mar  2 08:00:00 2026\nX-Spam: No\n" + SPAM
    alone, is_heavy = heavy_imports("check", stdin=forged)
    assert is_heavy
    daemon = serve("--spamd", "127.0.0.1:0")
    assert heavy_imports("check", stdin=forged) == (alone, False)
    assert heavy_imports("check", "--quiet", stdin=HAM, status=1) == (b"", False)

    (folder / "other.toml").write_text("spam_threshold = 0.25\n")
    assert heavy_imports("check", "--model", "nb-set", stdin=SPAM)[1]
    stamped, is_heavy = heavy_imports("check", "--config", folder / "other.toml", stdin=DOUBTFUL)
    assert is_heavy and header(stamped, "X-Spam") == "Yes"
    daemon.process.kill()
    eventually(lambda: not is_listening(daemon.port("spamd")))
    result = run("check", stdin=forged)
    assert (result.stdout, result.stderr) == (alone, b"")


def test_check_scores_by_itself_beside_a_daemon_of_another_version(store, serve):
    older = "import runpy, spamfilter; spamfilter.__version__ = '1.0.0'\n"
    older += "runpy.run_module('spamfilter', run_name='__main__')"
    serve("--spamd", "127.0.0.1:0", command=(sys.executable, "-c", older, "serve"))
    assert (store / "check.sock").exists()
    stamped, is_heavy = heavy_imports("check", stdin=SPAM)
    assert is_heavy and header(stamped, "X-Spam") == "Yes"


def test_check_finds_the_daemon_through_the_usual_config_file(store, folder, serve, monkeypatch):
    (folder / "spamfilter").mkdir()
    (folder / "spamfilter/config.toml").write_text('data_dir = "../store"  # relative\n')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))
    monkeypatch.delenv("SPAMFILTER_CONFIG"), monkeypatch.delenv("SPAMFILTER_DATA_DIR")
    serve("--spamd", "127.0.0.1:0")
    assert heavy_imports("check", "-q", stdin=SPAM) == (b"", False)


def multipart(body):
    return b"Content-Type: multipart/mixed; boundary=b\n\n" + body


def nested(depth):
    level = b"Content-Type: multipart/mixed; boundary=b%dx\n\n--b%dx\n"
    return b"".join(level % (n, n) for n in range(depth))


HTML = b"Content-Type: text/html\n\n"
EXTREMES = {
    "50 MiB": lambda: note("some words here\n" * (50 << 16)),
    "deep MIME": lambda: nested(20_000),
    "deep messages": lambda: b"Content-Type: message/rfc822\n\n" * 100_000,
    "many parts": lambda: multipart(b"--b\n\nx\n" * 500_000),
    "many headers": lambda: b"X-Spam: a\n" * 300_000 + b"\n",
    "many headers in a part": lambda: multipart(b"--b\n" + b"A: b\n" * 900_000),
    "long header": lambda: b"Subject: " + b"=?utf-8?q?a?= " * 300_000 + b"\n\n",
    "long type": lambda: b"Content-Type: text/plain" + b"; a" * 300_000 + b"\n\n",
    "deep HTML": lambda: HTML + b"<div>" * 500_000,
    "unclosed tags": lambda: (
        HTML + b"<p>" + b"".join(b"<b id=%d>" % n for n in range(4_000)) + b"<p>a" * 6_000
    ),
    "many attributes": lambda: HTML + b"<p " + b"".join(b"a%d " % n for n in range(120_000)) + b">",
    "open styles": lambda: HTML + b"<style>" + b"@media{/*a*/" * 80_000,
    "combining marks": lambda: note("a" + "\u0301\u0316" * 250_000),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_extreme_mail_is_scored_and_passed_on_whole_under_caps(store, name):
    raw = EXTREMES[name]()
    capped = ("prlimit", "--cpu=20", f"--data={400 << 20}", SPAMFILTER)
    result = run("check", stdin=raw, command=capped)
    assert result.stderr == b""
    assert unstamped(result.stdout).replace(b"X-Old-", b"X-") == raw
