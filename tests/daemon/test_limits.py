"""With no process, descriptor or memory to be had, mail goes on or is told to try again."""

import os
import resource
import signal
import smtplib
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from resource import RLIMIT_AS, RLIMIT_NOFILE, RLIMIT_NPROC

import pytest

from spamfilter.system.helper import Helper
from tests.support.mail import SPAM, crlf, header, maildir
from tests.support.programs import Dovecot
from tests.support.running import as_user, counts, eventually, run
from tests.support.web import ask

LARGE = crlf(SPAM + b"word\n" * 9_000)  # which takes a helper
IMPATIENT = """
import sys
from spamfilter.system import threads
from spamfilter.cli import main
from spamfilter.daemon import children
from spamfilter.sorting import accounts
children._SILENCE, threads._HELD_UP, accounts._PAUSE = 2, 1, 2
sys.exit(main())
"""
SERVE = (sys.executable, "-c", IMPATIENT, "serve")


def limit(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


@contextmanager
def limited(kind, most, *pids):
    """Anyone may lower their own soft limit, and raise it again."""

    def set_limit(pid, soft):
        ids = Path(f"/proc/{pid}/status").read_text().partition("Uid:")[2].split()
        script = f"import resource as r; r.prlimit({pid}, {kind}, ({soft}, r.getrlimit({kind})[1]))"
        become = f"import os; os.setgid({ids[0]}); os.setuid({ids[0]}); " if ids[0] != "0" else ""
        subprocess.run([sys.executable, "-c", f"import resource; {become}{script}"], check=True)

    for pid in pids:
        set_limit(pid, most)
    try:
        yield
    finally:
        for pid in (pid for pid in pids if os.path.exists(f"/proc/{pid}")):
            set_limit(pid, resource.getrlimit(kind)[0])


def fate(daemon, sink, raw):
    """The verdict that it arrived with, or None if its sender is to try again."""
    before = len(sink.messages)
    try:
        daemon.send(raw)
    except smtplib.SMTPResponseException as refusal:
        assert refusal.smtp_code // 100 == 4
    except (smtplib.SMTPServerDisconnected, ConnectionError):
        pass
    else:
        assert sink.messages[-1].endswith(raw)
        return header(sink.messages[-1], "X-Spam")
    assert len(sink.messages) == before
    return None


@pytest.fixture
def nobody(store, public_config):
    """Root has no limit on processes."""
    subprocess.run(["chmod", "-R", "a+rwX", store], check=True)
    return as_user(61_009)


def test_check_with_no_process_to_be_had_passes_mail_on_and_spares_its_caller(nobody, folder):
    shell = ["sh", "-c", '"$@"; echo "exit $?"', "sh", *nobody]
    options = {"preexec_fn": limit(RLIMIT_NPROC, 1), "start_new_session": True, "command": shell}
    done = run("check", stdin=SPAM, **options)
    assert done.stdout.endswith(SPAM + b"exit 0\n") and header(done.stdout, "X-Spam") == "Unsure"
    assert b"cannot start a process" in done.stderr
    (maildir(folder / "junk") / "cur/a").write_bytes(SPAM)
    for line in (["check", "-q"], ["train", "--spam", "-"], ["watch", "--once", "--spam", "junk"]):
        assert run(*line, stdin=SPAM, cwd=folder, **options).stdout == b"exit 75\n"
    run("watch", "--once", "--spam", folder / "junk")
    assert counts()["spam"] == 33


def test_a_helper_that_another_has_reaped_is_not_signalled(monkeypatch):
    helper, sent = Helper(os.getpid), []
    os.kill(child := helper.call((), 10)[0], signal.SIGKILL), os.waitpid(child, 0)
    monkeypatch.setattr(os, "kill", lambda *arguments: sent.append(arguments))
    helper.close(), helper.close()
    assert sent == []


@pytest.mark.parametrize(
    ("kind", "amounts"),
    [(RLIMIT_NOFILE, range(5, 20, 2)), (RLIMIT_AS, [x << 20 for x in range(30, 200, 19)])],
)
def test_check_never_gives_a_wrong_answer_for_want_of_descriptors_or_memory(store, kind, amounts):
    statuses = set()
    for most in amounts:
        done = run("check", stdin=SPAM, status=None, preexec_fn=limit(kind, most))
        assert done.stdout.endswith(SPAM) if done.returncode == 0 else not done.stdout
        if b"OpenBLAS" not in done.stderr:  # which ends the process itself, with nothing written
            statuses.add((done.returncode, header(done.stdout, "X-Spam")))
    assert {(0, "Yes")} < statuses <= {(0, "Yes"), (0, "Unsure"), (75, None)}


def test_a_daemon_with_no_process_to_be_had_passes_mail_or_defers_it_and_recovers(
    nobody, serve, sink
):
    daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, command=(*nobody, "serve"))
    assert fate(daemon, sink, crlf(SPAM)) == "Yes"
    worker = daemon.children()[0]
    with limited(RLIMIT_NPROC, 1, worker, daemon.process.pid):
        assert [fate(daemon, sink, x) for x in (crlf(SPAM), LARGE)] == ["Yes", "Unsure"]
        os.kill(worker, signal.SIGKILL)
        with pytest.raises(smtplib.SMTPConnectError, match="421"):
            daemon.send(crlf(SPAM))
    eventually(lambda: fate(daemon, sink, LARGE) == "Yes")


@pytest.mark.parametrize("kind", [RLIMIT_NOFILE, RLIMIT_AS])
def test_a_worker_with_no_descriptor_or_memory_passes_mail_or_defers_it(proxy, sink, kind):
    assert fate(proxy, sink, crlf(SPAM)) == "Yes"
    worker, huge = proxy.children()[0], LARGE + b"word " * 199 + b"\r\n"
    if kind == RLIMIT_AS:
        most = int(Path(f"/proc/{worker}/statm").read_text().split()[0]) * resource.getpagesize()
        huge += huge[-997:] * 60_000
    else:
        most = len(os.listdir(f"/proc/{worker}/fd")) + 1
    with limited(kind, most, worker):
        assert fate(proxy, sink, huge) in (None, "Unsure")
    eventually(lambda: fate(proxy, sink, LARGE) == "Yes")


def test_a_client_waits_while_no_descriptor_is_to_be_had_and_the_log_says_so_once(proxy, sink):
    proxy.send(crlf(SPAM))
    with ThreadPoolExecutor() as pool:
        with limited(RLIMIT_NOFILE, 3, proxy.children()[0]):
            sent = pool.submit(fate, proxy, sink, crlf(SPAM))
            eventually(lambda: "clients have to wait" in proxy.log)
        assert sent.result() == "Yes" and proxy.log.count("clients have to wait") == 1


def test_the_keeper_the_page_and_an_account_are_replaced_when_stuck(store, folder, serve):
    with Dovecot() as dovecot:
        login = 'imap_user = "sam"\nimap_password_command = "echo secret"\nimap_tls = "none"\n'
        (folder / "c").write_text(f'imap_server = "127.0.0.1:{dovecot.plain_port}"\n{login}')
        flags = ("--config", folder / "c", "--web", "127.0.0.1:0", "--spam", maildir(folder / "j"))
        daemon = serve(*flags, command=SERVE)
        eventually(lambda: ask(daemon, "/healthz")[0] == 200)
        worker, *others = daemon.children()
        for pid in others:
            os.kill(pid, signal.SIGSTOP)
        (folder / "j/cur/a").write_bytes(SPAM)
        (client := dovecot.client()).append("INBOX", crlf(SPAM + b"again\n"))
        eventually(lambda: not {*others} & {*daemon.children()})
        eventually(lambda: counts()["spam"] == 33 and client.select_folder("Junk")[b"EXISTS"])
        assert ask(daemon, "/healthz")[0] == 200 and worker in daemon.children()


def test_a_locked_store_holds_up_no_client(store, serve, sink):
    with closing(sqlite3.connect(store / "ledger.sqlite", isolation_level=None)) as other:
        other.execute("PRAGMA journal_mode = DELETE")  # in which a writer shuts readers out
        daemon = serve("--listen", "127.0.0.1:0", "--relay", sink.address, command=SERVE)
        assert fate(daemon, sink, crlf(SPAM)) == "Yes"
        worker = daemon.children()[0]
        other.execute("BEGIN EXCLUSIVE")
        assert [fate(daemon, sink, x) for x in (crlf(SPAM), LARGE)] == ["Unsure"] * 2
    eventually(lambda: fate(daemon, sink, crlf(SPAM)) == "Yes")
    assert worker in daemon.children()
