"""Putting changes into effect, in an order in which no mail is refused or lost on the way."""

import smtplib
import time
from typing import NamedTuple

from spamfilter.config.settings import Settings
from spamfilter.errors import ConfigError, SpamfilterError
from spamfilter.processes import programs
from spamfilter.server import changes, for_dovecot, for_postfix
from spamfilter.server.changes import Files, Journal
from spamfilter.server.dovecot import Dovecot
from spamfilter.server.handover import Handover
from spamfilter.users import postfix

_RELOADING = 4  # seconds
_ONE_STAMP = (
    "mail for several people gets the mildest of their verdicts; for each to get their own, "
    "install spamc and run this again"
)


class Server(NamedTuple):
    postfix: str  # Postfix's config folder, or "" if there is no Postfix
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
    handover: Handover | None
    lmtp: str  # the path of Dovecot's LMTP socket
    warnings: list[str]


def plan(server: Server, settings: Settings, journal: Journal) -> Plan:
    theirs, lmtp, files = for_postfix.Plan({}, None, []), "", {}
    if server.postfix:
        theirs = for_postfix.plan(server.postfix, journal, settings, server.dovecot)
        (queue,) = postfix.settings_in(server.postfix, "queue_directory").values()
        lmtp = f"{queue}/{for_postfix.LMTP}"
    if server.dovecot:
        files = for_dovecot.wanted(server.dovecot, journal, settings, theirs.handover, lmtp)
    warnings = [_ONE_STAMP] if server.dovecot and not settings.sieve else []
    return Plan(files, theirs.files, theirs.handover, lmtp, theirs.warnings + warnings)


def apply(server: Server, wanted: Plan, journal: Journal) -> None:
    """Change Dovecot first, since Postfix relies on it. If anything fails, restore all files."""
    files = journal.recording(wanted.for_dovecot | wanted.for_postfix)
    later: Files = {path: files.pop(path) for path in wanted.for_postfix}
    later |= {path: files.pop(path) for path, text in [*files.items()] if text is None}
    were = changes.write(files)
    try:
        if server.dovecot:
            server.dovecot.run("doveconf", "-n")
            for script in (path for path in wanted.for_dovecot if path.endswith(".sieve")):
                server.dovecot.run("sievec", script)  # the mail user cannot save it compiled
            server.reload_dovecot()
            if wanted.handover:
                _try_lmtp(wanted.lmtp, wanted.handover)
        were |= changes.write(later)
        server.reload_postfix()
    except (SpamfilterError, OSError) as error:
        changes.write(were)
        server.reload_dovecot()
        raise ConfigError(f"{error}. Postfix and Dovecot are as they were") from None


def undo(server: Server, journal: Journal) -> Files:
    """Undo the changes, Postfix first so that it stops using Dovecot. Returns the files."""
    files = journal.undoing()
    if files:
        changes.write({x: text for x, text in files.items() if x.endswith("/main.cf")})
        server.reload_postfix()
        changes.write(files)
        server.reload_dovecot()
        journal.forget()
    return files


def _try_lmtp(socket: str, handover: Handover) -> None:
    """Check that Dovecot accepts the addresses that Postfix will hand it, or mail would bounce."""
    addresses = [key if "@" in key else f"{key}@localhost" for key in handover.keys]
    addresses += [addresses[0].replace("@", f"{each}detail@") for each in handover.delimiter]
    deadline = time.monotonic() + _RELOADING
    while (refusal := _refusal(socket, addresses)) and time.monotonic() < deadline:
        time.sleep(0.2)
    if refusal:
        raise ConfigError(f"Dovecot's LMTP {refusal}; see its log")


def _refusal(socket: str, addresses: list[str]) -> str | None:
    try:
        with smtplib.LMTP(socket, 0, "localhost", timeout=_RELOADING) as lmtp:
            lmtp.ehlo()
            for address in addresses:
                lmtp.rset()
                lmtp.mail("")
                lmtp.command_encoding = "utf-8"
                if (answer := lmtp.rcpt(address))[0] != 250:
                    return f"would refuse mail for {address}: {answer[1].decode(errors='replace')}"
    except OSError:
        return "does not answer"
    return None
