"""Putting changes into effect, in an order in which no mail is refused or lost on the way.

There will always be a layout that we did not foresee. So whatever worked before the changes is
tried again after each step, and if it no longer does, every file is put back.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from spamfilter.config import postfix
from spamfilter.config.settings import Settings
from spamfilter.errors import ConfigError, SpamfilterError
from spamfilter.setup.site import changes, for_dovecot, for_postfix
from spamfilter.setup.site.changes import ChangedFiles, Files
from spamfilter.setup.site.dovecot import Dovecot
from spamfilter.setup.site.handover import Handover
from spamfilter.setup.site.proof import Proof
from spamfilter.system import programs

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


def plan(server: Server, settings: Settings, journal: ChangedFiles) -> Plan:
    theirs, lmtp, files, warnings = for_postfix.PostfixPlan({}, None, []), "", {}, []
    if server.postfix:
        theirs = for_postfix.plan(server.postfix, journal, settings, server.dovecot)
        (queue,) = postfix.settings_in(server.postfix, "queue_directory").values()
        lmtp = f"{queue}/{for_postfix.LMTP}"
    if server.dovecot:
        files = for_dovecot.wanted(server.dovecot, journal, settings, theirs.handover, lmtp)
        warnings = for_dovecot.warnings(server.dovecot) + ([] if settings.sieve else [_ONE_STAMP])
    return Plan(files, theirs.files, theirs.handover, lmtp, theirs.warnings + warnings)


def apply(server: Server, wanted: Plan, journal: ChangedFiles) -> list[str]:
    """Change Dovecot first, since Postfix relies on it. Returns warnings of what was not proved."""
    files = journal.recording(wanted.for_dovecot | wanted.for_postfix)
    later: Files = {path: files.pop(path) for path in wanted.for_postfix}
    later |= {path: files.pop(path) for path, text in [*files.items()] if text is None}
    proof = Proof(server.postfix, server.dovecot, wanted.handover)
    were, reloads = changes.write(files), []  # a reload of Dovecot ends its IMAP sessions
    try:
        if server.dovecot:
            proof.of_files(_scripts(wanted.for_dovecot))  # before the running server reads them
            _compile(server, wanted.for_dovecot)
            reloads.append(server.reload_dovecot)
            server.reload_dovecot()
            proof.of_dovecot(wanted.lmtp)
        were |= changes.write(later)
        reloads.append(server.reload_postfix)
        server.reload_postfix()
        proof.of_postfix()
    except BaseException as error:
        changes.write(were)
        with suppress(SpamfilterError):
            _compile(server, were)
        for reload in reversed(reloads):
            with suppress(SpamfilterError):
                reload()
        if not isinstance(error, SpamfilterError | OSError):
            raise
        raise ConfigError(f"{error}. {proof.after_restoring()}") from None
    return proof.gaps()


def _scripts(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if path.endswith(".sieve") and os.path.exists(path)]


def _compile(server: Server, paths: Iterable[str]) -> None:
    """The mail user cannot save our scripts compiled."""
    for script in _scripts(paths):
        assert server.dovecot
        server.dovecot.run("sievec", script)


def undo(server: Server, journal: ChangedFiles) -> Files:
    """Undo the changes, Postfix first so that it stops using Dovecot. Returns the files."""
    files = journal.undoing()
    if files:
        changes.write({x: text for x, text in files.items() if x.endswith("/main.cf")})
        server.reload_postfix()
        changes.write(files)
        server.reload_dovecot()
        journal.forget()
    return files
