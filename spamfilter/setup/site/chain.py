"""An end-to-end test with real mail: that it is stamped, filed, and learned when it is moved.

The messages go in by SMTP, as from outside. Dovecot's own IMAP process then finds and moves them,
as for a mail reader. Afterwards they are deleted, and their lessons are forgotten.
"""

import os
import smtplib
import time
from collections.abc import Callable, Iterator
from email.utils import formatdate
from typing import NamedTuple, TypeVar

from spamfilter.config.addresses import Address
from spamfilter.config.owners import EVERYONE, SITE, Owner
from spamfilter.engine import GTUBE, Engine, Mail, Purpose
from spamfilter.errors import ConfigError, UsageError
from spamfilter.mail import stamp
from spamfilter.setup.site import health, session
from spamfilter.setup.site.dovecot import Dovecot
from spamfilter.verdict import Envelope, Reason

Findings = Iterator[tuple[str, str]]  # "ok", "note" or "wrong", and what to say
_T = TypeVar("_T")
_PATIENCE = 20  # seconds, for each step
_SET_UP = "run `spamfilter init --site --apply`"
_TEXTS = {
    "good": "I am checking that the server is set up as I think it is. I'll delete this.",
    "spam": f"I am checking that the server files spam. I'll delete this.\r\n\r\n{GTUBE}",
    "shared": "I am checking that each recipient gets their own verdict. I'll delete this.",
}


class _Found(NamedTuple):
    folder: str
    uid: int
    mail: Mail


def prove(engine: Engine, address: str) -> Findings:
    owners = [*engine.directory.recipients([address])]
    if "@" not in address or len(owners) != 1 or owners[0].is_site:
        raise UsageError(f"{address} is not one person's address; give one such as ada@example.org")
    engine.admin.ledger_id()  # fails before any mail is sent if the store cannot be read
    dovecot = Dovecot(engine.settings.dovecot)
    names = [owners[0], address, owners[0].partition("@")[0]]
    with session.opened(dovecot, names) as mailbox:
        test = _Test(engine, owners[0], mailbox, dovecot.junk)
        try:
            yield from test.run(address)
        finally:
            test.clean_up()


class _Test:
    def __init__(
        self, engine: Engine, owner: Owner, mailbox: session.ImapSession, junk: str
    ) -> None:
        self._engine = engine
        self._owner = owner
        self._mailbox = mailbox
        self._junk = junk
        self._ids = {x: f"{os.urandom(8).hex()}@doctor.spamfilter.invalid" for x in _TEXTS}
        self._first_uids = {name: mailbox.next_uid(name) for name in ("INBOX", junk)}

    def run(self, address: str) -> Findings:
        server = health.smtp_address(self._engine.settings.postfix)
        sent = [kind for kind in ("good", "spam") if self._send(server, address, kind)]
        yield "ok", f"the server on {server} takes mail for {address}"
        found = {kind: each for kind in sent if (each := _awaited(self._find, kind))}
        if len(found) < len(sent):
            remedy = "`postqueue -p` and the mail log say why"
            raise ConfigError(f"not delivered: it is not in the inbox or {self._junk}; {remedy}")
        yield from self._stamps({kind: each.mail for kind, each in found.items()})
        yield self._filing(found)
        if self._engine.settings.sieve:
            yield self._sharing(address)
        yield self._learning(found)

    def clean_up(self) -> None:
        teaching = self._engine.teaching(self._owner)
        found = [*filter(None, map(self._find, _TEXTS))]
        for folder, uid, _ in found:
            self._mailbox.delete(folder, uid)
        if learned := [mail for *_, mail in found if teaching.known(*mail.identities)]:
            teaching.record([teaching.lesson(mail, None) for mail in learned])

    def _stamps(self, mails: dict[str, Mail]) -> Findings:
        settings = self._engine.settings
        for kind, mail in mails.items():
            if not (reason := mail.claimed_reason(is_trial=self._is_trial)):
                remedy = f"start the daemon, or {_SET_UP}; the mail log may say more"
                raise ConfigError(f"not stamped: the mail has no verdict of ours; {remedy}")
            if reason == Reason.ERROR:
                raise ConfigError("not scored: it was passed on as Unsure; see the daemon's log")
            if not mail.signed:
                remedy = "give the daemon and this command one config file and data_dir"
                raise ConfigError(f"verdicts from another store than {settings.data_dir}; {remedy}")
            if mail.stamped_for != self._owner:
                remedy = (
                    "restart the daemon, and see whether its log says that it cannot read a table"
                )
                raise ConfigError(f"the verdict was not for {self._owner}; {remedy}")
            if kind == "spam" and reason != Reason.GTUBE:
                raise ConfigError(f"GTUBE was {reason}; name a mailbox and client that are not")
        yield "ok", f"mail is stamped for {self._owner}, by this store"

    def _filing(self, found: dict[str, _Found]) -> tuple[str, str]:
        if self._is_trial:
            return "note", "in a trial nothing is filed"
        if found["good"].mail.signed == "spam":
            return "note", "the good message was called spam; `spamfilter log --why` says why"
        if found["good"].folder != "INBOX":
            return "wrong", f"good mail was filed in {self._junk}; look at the user's own rules"
        if "spam" not in found:
            return "note", "GTUBE was refused, as reject_threshold asks, so filing is not proved"
        if found["spam"].folder != self._junk:
            remedy = f"{_SET_UP}, and read its notes"
            return "wrong", f"not filed: spam was stamped, but stayed in the inbox; {remedy}"
        return "ok", f"spam is filed in {self._junk}, and good mail is not"

    def _sharing(self, address: str) -> tuple[str, str]:
        engine, raw = self._engine, self._message(address, "shared")
        verdict = engine.scanner.scan(raw, Envelope(owner=SITE)).verdict
        self._mailbox.deliver(stamp.stamp(raw, verdict.headers))
        if (found := self._find("shared")) and found.mail.stamped_for == self._owner:
            return "ok", "each recipient of mail for several people gets their own verdict"
        remedy = f"{_SET_UP}; the logs of Dovecot and the daemon may say more"
        return "wrong", f"not stamped for each: mail for several people keeps one verdict; {remedy}"

    def _learning(self, found: dict[str, _Found]) -> tuple[str, str]:
        teaching, overview = self._engine.teaching(self._owner), self._engine.overview(EVERYONE)
        wanted, before = [], sum(overview.by_label().values())
        for kind, (folder, uid, mail) in found.items():
            if folder == "INBOX" and kind == "spam":
                continue  # moving it to Junk would hide that it was not filed
            self._mailbox.move(folder, uid, self._junk if folder == "INBOX" else "INBOX")
            wanted.append((mail.identities, "spam" if folder == "INBOX" else "ham"))

        def is_learned() -> bool:
            self._engine.admin.catch_up()
            return all(
                (x := teaching.known(*names)) and x.label == label for names, label in wanted
            )

        if _awaited(is_learned):
            both = f"moves to and from {self._junk} are learned"
            return "ok", both if len(wanted) > 1 else "a move is learned"
        if sum(overview.by_label().values()) > before + 20:
            return "note", "it is still learning old mail, so moves wait; try again later"
        remedy = f"see that the daemon's log names no folder that it cannot read, or {_SET_UP}"
        return "wrong", f"moves not learned for {self._owner}; {remedy}"

    @property
    def _is_trial(self) -> bool:
        return self._engine.settings.trial

    def _message(self, address: str, kind: str) -> bytes:
        fields = {"From": f"postmaster@{address.rpartition('@')[2]}", "To": address}
        fields |= {"Subject": "Test from spamfilter doctor", "Date": formatdate(localtime=True)}
        fields |= {"Message-ID": f"<{self._ids[kind]}>", "Auto-Submitted": "auto-generated"}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        return f"{head}\r\n{_TEXTS[kind]}\r\n".encode()

    def _send(self, server: Address, address: str, kind: str) -> bool:
        """Send a test message, with no sender so it cannot bounce. False if refused as spam."""
        try:
            with smtplib.SMTP(server.host, server.port, timeout=3 * _PATIENCE) as smtp:
                smtp.sendmail("", [address], self._message(address, kind))
        except (OSError, UnicodeError) as error:
            if kind == "spam" and "judged to be spam" in str(error):
                return False
            problem = f"the server on {server} took no mail for {address}: {error}"
            raise ConfigError(f"{problem}; check the address, and that it runs") from None
        return True

    def _find(self, kind: str) -> _Found | None:
        for folder, first in self._first_uids.items():
            if found := self._mailbox.find(folder, first, self._ids[kind]):
                return _Found(
                    folder, found[0], self._engine.reader.examine(found[1], Purpose.TEACH)
                )
        return None


def _awaited(look: Callable[..., _T], *arguments: object) -> _T:
    deadline = time.monotonic() + _PATIENCE
    while not (found := look(*arguments)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found
