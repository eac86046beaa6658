"""Putting changes into effect, in an order in which no mail is refused or lost on the way."""

import smtplib
import time
from contextlib import suppress
from typing import NamedTuple

from spamfilter import postfix, programs
from spamfilter.errors import ConfigError, SpamfilterError
from spamfilter.server import changes, for_dovecot, for_postfix
from spamfilter.server.changes import Files, Journal
from spamfilter.server.dovecot import Dovecot
from spamfilter.settings import Settings


class Server(NamedTuple):
    postfix: str  # its config folder, or nothing if there is none
    dovecot: Dovecot | None

    def reload_postfix(self) -> None:
        if self.postfix and not programs.run("postfix", "-c", self.postfix, "status").returncode:
            programs.output("postfix", "-c", self.postfix, "reload")

    def reload_dovecot(self) -> None:
        if self.dovecot:
            self.dovecot.ask("reload")


class Plan(NamedTuple):
    for_dovecot: dict[str, str]
    for_postfix: dict[str, str]
    lmtp: str  # the socket by which Postfix is to begin handing mail to Dovecot, if it is
    warnings: list[str]


def plan(server: Server, settings: Settings, journal: Journal) -> Plan:
    dovecot, folder, lda, lmtp = server.dovecot, server.postfix, None, ""
    if dovecot:
        lda = dovecot.run("doveconf", "-h", "libexec_dir").strip() + "/dovecot-lda"
    theirs = for_postfix.Plan({}, False, [])
    if folder:
        theirs = for_postfix.plan(folder, journal, settings.milter, lda)
    if theirs.hands_over:
        (queue,) = postfix.settings_in(folder, "queue_directory").values()
        lmtp = f"{queue}/{for_postfix.LMTP}"
    files = {}
    if dovecot:
        reports = settings.spamd.startswith("unix:") and not (settings.spam or settings.trial)
        bare = bool(lmtp) and (settings.ignore_domain or not for_postfix.has_virtual_users(folder))
        spamd = settings.spamd.removeprefix("unix:") * reports
        files = for_dovecot.wanted(dovecot, journal, spamd=spamd, lmtp=lmtp, bare=bare)
    return Plan(files, theirs.files, lmtp, theirs.warnings)


def apply(server: Server, wanted: Plan, journal: Journal) -> None:
    """Dovecot is ready before Postfix relies on it. If anything fails, all is put back."""
    files = journal.recording(wanted.for_dovecot | wanted.for_postfix)
    later: Files = {path: files.pop(path) for path in wanted.for_postfix}
    were = changes.write(files)
    try:
        if server.dovecot:
            server.dovecot.run("doveconf", "-n")
            for script in (path for path in wanted.for_dovecot if path.endswith(".sieve")):
                server.dovecot.run("sievec", script)  # the mail's owner could not save the result
            server.reload_dovecot()
            if wanted.lmtp:
                _try_lmtp(server.dovecot, wanted.lmtp)
        were |= changes.write(later)
        server.reload_postfix()
    except (SpamfilterError, OSError) as error:
        changes.write(were)
        server.reload_dovecot()
        raise ConfigError(f"{error}. Postfix and Dovecot are as they were") from None


def undo(server: Server, journal: Journal) -> Files:
    """Postfix lets go of Dovecot first. Returns the files."""
    files = journal.undoing()
    if files:
        changes.write({x: text for x, text in files.items() if x.endswith("/main.cf")})
        server.reload_postfix()
        changes.write(files)
        server.reload_dovecot()
        journal.forget()
    return files


def _try_lmtp(dovecot: Dovecot, socket: str) -> None:
    """Mail for a user whom Dovecot does not know by their address would bounce."""
    names = [*dovecot.users, *(dovecot.maildirs.names() if dovecot.maildirs else ())][:60]
    for _ in range(50):
        with (
            suppress(OSError),
            smtplib.LMTP(socket, local_hostname="localhost", timeout=10) as lmtp,
        ):
            lmtp.ehlo()
            lmtp.mail("")
            if any(lmtp.rcpt(x if "@" in x else f"{x}@localhost")[0] == 250 for x in names):
                return
            break
        time.sleep(0.1)
    remedy = "start Dovecot, and see that `doveadm user ADDRESS` knows a user who has mail"
    raise ConfigError(f"Dovecot would take no user's mail from Postfix; {remedy}")
