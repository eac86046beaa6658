import os
import shlex
from pathlib import Path

import pytest

from tests.support.mail import HAM, SPAM, header, maildir, recipe, stored_in, unstamped
from tests.support.programs import need
from tests.support.running import SPAMFILTER, free_port, run


@pytest.fixture
def deliver(store, folder):
    """Delivers a spam and a ham by the rules given, and returns the Junk folder and the inbox."""
    inbox, junk = maildir(folder / "Maildir"), maildir(folder / "Maildir/.Junk")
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
        (["procmail", "-m"], ("README.md", "Filter your mail", ":0fw")),
        (["maildrop"], ("docs/procmail.md", "maildrop", "xfilter")),
    ],
)
def test_the_recipe_stamps_and_sorts(deliver, command, source):
    (spam,), (ham,) = deliver([need(command[0]), *command[1:]], recipe(*source))
    assert (header(spam, "X-Spam"), header(ham, "X-Spam")) == ("Yes", "No")
    assert (unstamped(spam), unstamped(ham)) == (SPAM, HAM)


def test_procmail_sorts_by_exit_status(deliver):
    rules = recipe("docs/procmail.md", "Procmail", ":0HB")
    assert deliver([need("procmail"), "-m"], rules) == [[SPAM], [HAM]]


def test_the_readmes_swaks_example(store, serve, sink):
    need("swaks")
    ports = {"10025": free_port(), "10026": sink.server_address[1], " &": ""}
    daemon, swaks = map(
        shlex.split, recipe("README.md", "Filter your mail", "swaks", ports).splitlines()
    )
    serve(*daemon[2:])
    assert b"250 Queued as 7Q" in run(command=swaks).stdout
    assert header(sink.messages[0], "X-Spam") in ("No", "Unsure")
