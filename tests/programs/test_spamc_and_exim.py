import pwd
import re

import pytest

from tests.support.mail import DOUBTFUL, HAM, SPAM, crlf, header, recipe, unstamped
from tests.support.programs import give, need
from tests.support.running import counts, run


@pytest.fixture
def spamc(store, serve):
    program, *flags = recipe("docs/spamd.md", "spamc", "spamc").partition("<")[0].split()
    command = (need(program), *flags, "-x", "-d", "127.0.0.1")
    port = serve("--spamd", "127.0.0.1:0").port("spamd")
    return lambda *more, **options: run("-p", port, *more, command=command, **options).stdout


@pytest.mark.parametrize("flags", [[], ["--headers"]])  # Debian builds it without -z
def test_spamc_stamps(spamc, flags):
    for raw in (SPAM, crlf(SPAM), SPAM + b"x" * 600_000):
        stamped = spamc(*flags, stdin=raw)
        assert header(stamped, "X-Spam") == "Yes"
        assert unstamped(stamped) == raw


def test_spamc_reports(spamc):
    assert re.fullmatch(rb"\d+\.\d/5\.0\n", spamc("-c", stdin=SPAM, status=1))
    assert re.fullmatch(rb"-\d+\.\d/5\.0\n", spamc("-c", stdin=HAM))
    assert b"spamfilter: spam" in spamc("-r", stdin=SPAM)
    assert b"spamfilter" not in spamc("-r", stdin=HAM)
    assert b"spamfilter: ham" in spamc("-R", stdin=HAM)
    assert spamc("-y", stdin=SPAM) == b"SPAMFILTER_SPAM"
    assert header(spamc("-E", stdin=SPAM, status=1), "X-Spam") == "Yes"
    assert header(spamc("-E", stdin=HAM), "X-Spam") == "No"
    assert b"SPAMD/1.5 0" in spamc("-K")


def test_teaching_over_tcp_is_refused_unless_switched_on(spamc, serve):
    spamc("-L", "spam", stdin=DOUBTFUL, status=None)
    assert counts()["spam"] == 32
    port = serve("--spamd", "127.0.0.1:0", "--spamd-teach").port("spamd")
    spamc("-p", port, "-L", "spam", stdin=DOUBTFUL)
    assert counts()["spam"] == 33


def test_spamc_teaches_on_a_unix_socket(store, folder, serve):
    command = (need("spamc"), "-x", "-U", f"{folder}/spamd")
    serve("--spamd", f"unix:{folder}/spamd")

    def tell(*flags):
        return run(*flags, command=command, stdin=DOUBTFUL).stdout

    assert b"successfully" in tell("-L", "spam")
    assert b"already" in tell("-L", "spam")
    assert b"successfully" in tell("-L", "forget")
    tell("-L", "spam", "-u", "Kim")
    assert (counts()["spam"], counts("--user", "kim")["spam"]) == (32, 1)
    assert (header(tell("-u", "kim"), "X-Spam"), header(tell(), "X-Spam")) == ("Yes", "Unsure")


EXIM = """
{main}
exim_user = nobody
exim_group = nogroup
spool_directory = {spool}
log_file_path = {spool}/%slog
primary_hostname = mx.example.net
keep_environment =
queue_only
acl_smtp_rcpt = accept
acl_smtp_data = data
begin acl
data:
{acl}
accept
"""


def test_exim_scores_through_spamd_address(store, folder, serve):
    exim, spool = need("exim4", root=True), give(folder / "spool", "nobody")
    if "Debian-exim" not in [user.pw_name for user in pwd.getpwall()]:
        pytest.skip("Exim's user, Debian-exim, is missing")
    port = serve("--spamd", "127.0.0.1:0").port("spamd")
    main = recipe("docs/spamd.md", "Exim", "spamd_address", {"783": port})
    acl = recipe("docs/spamd.md", "Exim", "add_header") + "  add_header = X-Report: $spam_report\n"
    (folder / "exim.conf").write_text(EXIM.format(main=main, acl=acl, spool=spool))
    envelope = b"MAIL FROM:<ada@example.org>\r\nRCPT TO:<sam@example.net>\r\nDATA\r\n"
    mail = b"".join(envelope + crlf(raw) + b".\r\n" for raw in (SPAM, b"X-Spam: Yes\n" + HAM))
    run("-C", folder / "exim.conf", "-bs", command=[exim], stdin=b"HELO a\r\n" + mail + b"QUIT\r\n")
    spam, ham = (path.read_text() for path in sorted(spool.glob("input/*-H")))
    assert re.search(r"\d  X-Spam: Yes\n.*X-Spam-Status: Yes, score=\d+\.\d required", spam)
    assert "X-Report: spamfilter: spam" in spam
    assert "X-Spam: No" in ham and "X-Spam: Yes" not in ham.replace("* X-Spam", "")
