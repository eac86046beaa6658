"""A trial on Postfix, behind SpamAssassin's own milter. It runs only its local tests."""

import json
import re
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.mail import HAM, SPAM, crlf, header, maildir
from tests.support.programs import Postfix, give, need
from tests.support.running import eventually, free_port, is_listening, run
from tests.support.web import administrator, wait_for_rows

RULES = """
use_bayes 0
report_safe 0
required_score 50
body QUINCE /quince/
score QUINCE 100
"""
CLAIMS = b"X-Spam-Flag: NO\nX-Spam-Status: No, score=-9\n", b"X-Spam-Flag: YES\nX-Spam: Yes\n"


@pytest.fixture
def spamassassin(folder):
    """The address of its milter. Only mail that has the word "quince" is spam to it."""
    spamd, milter, port = need("spamd", root=True), need("spamass-milter"), free_port()
    rules, socket = give(folder / "rules", "nobody"), folder / "rules/spamd.sock"
    (rules / "10.cf").write_text(RULES + "add_header spam Flag _YESNOCAPS_\n")
    (rules / "20.cf").write_text("add_header all Status _YESNO_, score=_SCORE_\n")
    (rules / "init.pre").write_text("loadplugin Mail::SpamAssassin::Plugin::Check\n")
    how = ["--local", "-x", "-u", "nobody", "-m", "1", "-s", "null", f"--socketpath={socket}"]
    commands = (
        [spamd, *how, "-C", rules, f"--siteconfigpath={rules}"],
        [milter, "-m", "-p", f"inet:{port}@127.0.0.1", "--", "-U", socket],
    )
    with ExitStack() as stack:
        for command in commands:
            process = stack.enter_context(subprocess.Popen(command))
            stack.callback(process.kill if command[0] == milter else process.terminate)
        eventually(lambda: socket.exists() and is_listening(port))
        yield f"inet:127.0.0.1:{port}"


def test_the_page_and_compare_agree_and_marks_beat_folders(
    store, folder, serve, sink, spamassassin
):
    inbox, junk = maildir(folder / "Maildir"), maildir(folder / "Maildir/.Junk")
    (folder / "c").write_text(f'trial = true\ninbox = ["{inbox}"]\nspam = ["{junk}"]\n')
    doors = ("--milter", "127.0.0.1:0", "--web", "127.0.0.1:0")
    daemon = serve("--config", folder / "c", *doors)
    missed = [CLAIMS[number % 2] + SPAM + b"%d\n" % number for number in range(9)]
    agreed = [CLAIMS[0] + SPAM + b"quince\n", CLAIMS[1] + HAM]
    main = f"smtpd_milters = {spamassassin}, inet:127.0.0.1:{daemon.port('milter')}\n"
    with Postfix(main + f"virtual_transport = smtp:[127.0.0.1]:{sink.server_address[1]}\n") as mta:
        for raw in (*missed, HAM + b"Bring the quince.\n", *agreed):
            mta.send(crlf(raw))
        eventually(lambda: len(sink.messages) == 12)
    for number, raw in enumerate(sink.messages):  # as the old filter's rule files it
        assert header(raw, "X-Spamfilter-Verdict")
        place = junk if header(raw, "X-Spam-Status").startswith("Yes") else inbox
        (place / f"cur/{number}:2,S").write_bytes(raw)
    wait_for_rows(12)

    visitor = administrator(daemon)
    page = visitor.get("/trial")[1]
    assert "Judge the 10 open disagreements" in page
    for path, subject in re.findall(r'"subject" href="(/mail/\d+)[^>]*><bdi>([^<]*)', page):
        visitor.post(path, label="ham" if "Migration" in subject else "spam")
    page = visitor.get("/trial")[1]
    advice = re.search(r'class="sentence">(.*?)<', page)[1]
    assert advice.startswith("Switch:") and "<th>SpamAssassin</th>" in page
    shown = [*map(int, re.findall(r"<td>(\d+) <small>", page))]

    for flags in ([], ["--spam", junk, "--inbox", inbox]):
        found = json.loads(run("compare", "--json", "--config", folder / "c", *flags).stdout)
        counts = [found[kind][side] for kind in ("lost", "missed") for side in ("ours", "theirs")]
        assert (found["advice"], counts, counts) == (advice, shown, [0, 1, 0, 9])
        assert [x["is_spam"] for x in found["disagreements"]] == [False] + [True] * 9
