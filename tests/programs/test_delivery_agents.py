import os
import pty
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.mail import HAM, SPAM, crlf, header, maildir, recipe, stored_in, unstamped
from tests.support.programs import Dovecot, need
from tests.support.running import SPAMFILTER, counts, free_port, run


@pytest.fixture
def deliver(store, folder):
    """Delivers a spam and a ham by the rules given, and returns the Junk folder and the inbox."""
    inbox, junk = maildir(folder / "Maildir"), folder / "Maildir/.Junk"
    variables = {name: os.environ[name] for name in ("SPAMFILTER_DATA_DIR", "SPAMFILTER_CONFIG")}
    variables |= {"HOME": folder, "DEFAULT": f"{inbox}/", "PATH": f"{Path(SPAMFILTER).parent}:/bin"}

    def run_rules(command, rules):
        settings = "".join(f'{name}="{value}"\n' for name, value in variables.items())
        (folder / "rules").write_text(settings + rules)
        (folder / "rules").chmod(0o600)
        for raw in (SPAM, HAM):
            run(folder / "rules", command=command, stdin=raw)
        return [[raw.rstrip(b"\n") + b"\n" for raw in stored_in(path)] for path in (junk, inbox)]

    return run_rules


@pytest.mark.parametrize(
    ("command", "source"),
    [
        (["procmail", "-m"], ("docs/maildir.md", "Procmail", ":0fw")),
        (["maildrop"], ("docs/maildir.md", "maildrop", "xfilter")),
    ],
)
def test_the_recipe_stamps_and_sorts(deliver, command, source):
    (spam,), (ham,) = deliver([need(command[0]), *command[1:]], recipe(*source))
    assert (header(spam, "X-Spam"), header(ham, "X-Spam")) == ("Yes", "No")
    assert (unstamped(spam), unstamped(ham)) == (SPAM, HAM)


def test_procmail_sorts_by_exit_status(deliver):
    rules = recipe("docs/maildir.md", "Procmail", ":0HB")
    assert deliver([need("procmail"), "-m"], rules) == [[SPAM], [HAM]]


def test_the_swaks_example(store, serve, sink):
    need("swaks")
    ports = {"10025": free_port(), "10026": sink.server_address[1], " &": ""}
    daemon, swaks = map(
        shlex.split, recipe("docs/running.md", "The proxy", "swaks", ports).splitlines()
    )
    serve(*daemon[2:])
    assert b"250 Queued as 7Q" in run(command=swaks).stdout
    assert header(sink.messages[0], "X-Spam") in ("No", "Unsure")


def test_fetchmail_hands_mail_to_procmail(store, folder):
    fetchmail, inbox = need("fetchmail"), maildir(folder / "Maildir")
    rules = recipe(
        "docs/maildir.md", "Procmail", ":0fw", {"spamfilter check": f"{SPAMFILTER} check"}
    )
    variables = [f'{x}="{os.environ[x]}"\n' for x in ("SPAMFILTER_DATA_DIR", "SPAMFILTER_CONFIG")]
    (folder / "rules").write_text(f"{''.join(variables)}HOME={folder}\nDEFAULT={inbox}/\n{rules}")
    with Dovecot() as dovecot:
        for raw in (SPAM, HAM):
            dovecot.client().append("INBOX", crlf(raw))
        changes = {
            "imap.example.org": f"127.0.0.1 port {dovecot.port}",
            '"ada"': f'"sam" password secret sslcertfile {dovecot.ca} no sslcertck',
            "-d %T": f"-m {folder}/rules",
        }
        (folder / "rc").write_text(recipe("docs/maildir.md", "fetchmail", "poll", changes))
        (folder / "rc").chmod(0o600)
        run(
            "-f",
            folder / "rc",
            "--pidfile",
            folder / "pid",
            command=[fetchmail],
            env={"HOME": folder},
        )
    assert [header(raw, "X-Spam") for x in (inbox / ".Junk", inbox) for raw in stored_in(x)] == [
        "Yes",
        "No",
    ]


def test_the_mutt_macros_teach_and_file(store, folder):
    mutt, inbox, junk = need("mutt"), maildir(folder / "inbox"), maildir(folder / "Junk")
    (inbox / "new/a").write_bytes(SPAM)
    settings = f"set folder={folder} spoolfile={inbox} mbox_type=Maildir delete=yes move=no\n"
    (folder / "rc").write_text(settings + recipe("docs/maildir.md", "mutt", "macro"))
    environment = {
        **os.environ,
        "PATH": f"{Path(SPAMFILTER).parent}:/bin",
        "TERM": "vt100",
        "HOME": folder,
    }
    for key, box, after in (
        ("S", inbox, {"spam": 33, "ham": 32}),
        ("H", junk, {"spam": 32, "ham": 33}),
    ):
        ours, theirs = pty.openpty()
        command = [mutt, "-n", "-F", folder / "rc", "-f", box, "-e", f"push {key}q"]
        subprocess.run(
            command, stdin=theirs, stdout=theirs, env=environment, timeout=60, check=True
        )
        os.close(ours), os.close(theirs)
        assert counts() == after and not stored_in(box)
    assert len(stored_in(inbox)) == 1
