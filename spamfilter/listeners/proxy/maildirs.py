"""The proxy's last hop when it has no relay: a file for each person, in their maildir."""

import asyncio
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from spamfilter.config.owners import SITE, Owner
from spamfilter.config.places import is_pattern, maildir_of
from spamfilter.errors import SpamfilterError
from spamfilter.listeners.proxy import data as smtp_data
from spamfilter.listeners.proxy.next_hop import Party, Reply, Stamping
from spamfilter.listeners.service import Service
from spamfilter.mailboxes import delivering
from spamfilter.system import logs
from spamfilter.verdict import Verdict

_TRY_AGAIN = Reply(451, b"4.3.0 Cannot store the message; try later")
_NO_MAILDIR = Reply(550, b"5.1.3 No maildir can have that name")


class Destination(NamedTuple):
    maildir: str
    addresses: list[str]  # of the recipients that lead to it


class MaildirDelivery:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._return_path = ""
        self.mailboxes: dict[Owner, Destination] = {}

    async def offers_dsn(self) -> bool:
        return False

    async def start(self, sender: Party, client: dict[str, str]) -> Reply:
        self._return_path = f"Return-Path: <{sender.address}>\n"  # RFC 5321 4.4
        self.mailboxes = {}
        return Reply(250, b"2.1.0 OK")

    async def add_recipient(self, recipient: Party) -> Reply:
        address, pattern = recipient.address, self._service.settings.deliver
        directory = self._service.engine.directory
        try:
            owners = await self._service.ask(lambda: directory.recipients([address]))
        except SpamfilterError as error:
            logs.error("cannot deliver", to=address, reason=error)
            return _TRY_AGAIN
        if SITE in owners and is_pattern(pattern):
            logs.error("cannot deliver", to=address, reason="its mailboxes cannot be listed")
            return _TRY_AGAIN
        found = {x: path for x in owners if (path := maildir_of(pattern, x, address))}
        if len(found) < len(owners):
            return _NO_MAILDIR
        for owner, maildir in found.items():
            self.mailboxes.setdefault(owner, Destination(maildir, [])).addresses.append(address)
        return Reply(250, b"2.1.5 OK")

    def sharing_a_reply(self) -> list[list[Owner]]:
        """The mailboxes in groups, such that no address leads to two groups."""
        groups: dict[str, list[Owner]] = {}  # by address
        for owner, mailbox in self.mailboxes.items():
            joined = {groups[x][0]: groups[x] for x in mailbox.addresses if x in groups}
            group = [*chain(*joined.values()), owner]
            groups |= {x: group for each in group for x in self.mailboxes[each].addresses}
        return [*{group[0]: group for group in groups.values()}.values()]

    async def deliver(self, verdicts: dict[Owner, Verdict], stamped: Stamping) -> Reply:
        """Store a copy for each of these people or for none, or a retry would make duplicates."""
        files = [self._file(owner, verdict, stamped) for owner, verdict in verdicts.items()]
        try:
            await asyncio.to_thread(delivering.deliver, files)
        except OSError as error:
            self._service.counters.count("relay_failures")
            path = error.filename or self._service.settings.deliver
            logs.error("cannot deliver", maildir=path, reason=error.strerror)
            return _TRY_AGAIN
        return Reply(250, b"2.0.0 Stored")

    def _file(self, owner: Owner, verdict: Verdict, stamped: Stamping) -> delivering.NewFile:
        mailbox, added = self.mailboxes[owner], self._return_path
        if len(self.mailboxes) > 1:  # RFC 9228. Nothing else would tell the copies apart.
            added += f"Delivered-To: {mailbox.addresses[0]}\n"

        def content() -> Iterator[bytes]:
            yield added.encode(errors="surrogateescape")
            yield from smtp_data.with_lf(stamped(verdict))

        return delivering.NewFile(mailbox.maildir, verdict.to_act_on == "spam", content())

    async def reset(self) -> None:
        self.close()

    def close(self) -> None:
        self.mailboxes = {}
