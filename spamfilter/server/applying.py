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
    dovecot, folder, lmtp = server.dovecot, server.postfix, ""
    lda = dovecot.program("dovecot-lda") if dovecot else None
    theirs = for_postfix.Plan({}, False, [])
    if folder:
        theirs = for_postfix.plan(folder, journal, settings.milter, lda)
    if theirs.hands_over:
        (queue,) = postfix.settings_in(folder, "queue_directory").values()
        lmtp = f"{queue}/{for_postfix.LMTP}"
    files = {}
    if dovecot:
        bare = bool(lmtp) and (settings.ignore_domain or not for_postfix.has_virtual_users(folder))
        files = for_dovecot.wanted(dovecot, journal, settings, lmtp, bare)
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
                _try_lmtp(server.dovecot, wanted.lmtp, for_postfix.mailboxes(server.postfix))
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


def _try_lmtp(dovecot: Dovecot, socket: str, addresses: list[str]) -> None:
    """Mail for an address that Postfix knows, and Dovecot does not, would bounce."""
    names = addresses or (dovecot.maildirs.names() if dovecot.maildirs else []) or dovecot.users
    for _ in range(50):
        with (
            suppress(OSError),
            smtplib.LMTP(socket, local_hostname="localhost", timeout=10) as lmtp,
        ):
            lmtp.ehlo()
            unknown = [name for name in names if not _takes(lmtp, name)]
            if names and not (unknown if addresses else unknown == names):
                return
            problem = f"Dovecot would refuse mail for {''.join(unknown[:1]) or 'all users'}"
            raise ConfigError(f"{problem}; add such mailboxes to its users, or make them aliases")
        time.sleep(0.1)
    raise ConfigError("Dovecot does not answer; start it, and run this again")


def _takes(lmtp: smtplib.LMTP, name: str) -> bool:
    lmtp.rset()
    lmtp.mail("")
    lmtp.command_encoding = "utf-8"
    return lmtp.rcpt(name if "@" in name else f"{name}@localhost")[0] == 250
