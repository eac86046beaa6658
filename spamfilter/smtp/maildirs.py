"""The proxy's last hop when it has no relay: a file for each person, in their maildir."""

import asyncio
from itertools import chain
from typing import NamedTuple

from spamfilter.errors import SpamfilterError
from spamfilter.mailboxes import delivering
from spamfilter.processes import logs
from spamfilter.scanning.service import Service
from spamfilter.smtp import data as smtp_data
from spamfilter.smtp.next_hop import Party, Pieces, Reply
from spamfilter.users.owners import SITE, Owner
from spamfilter.users.places import is_pattern, maildir_of

_TRY_AGAIN = Reply(451, b"4.3.0 Cannot store the message; try later")
_NO_MAILDIR = Reply(550, b"5.1.3 No maildir can have that name")


class Mailbox(NamedTuple):
    maildir: str
    addresses: list[str]  # of the recipients that lead to it


class MaildirDelivery:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._return_path = ""
        self.mailboxes: dict[Owner, Mailbox] = {}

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
            self.mailboxes.setdefault(owner, Mailbox(maildir, [])).addresses.append(address)
        return Reply(250, b"2.1.5 OK")

    async def deliver(self, mailbox: Mailbox, pieces: Pieces, *, is_spam: bool) -> Reply:
        added = self._return_path
        if len(self.mailboxes) > 1:  # RFC 9228. Nothing else would tell the copies apart.
            added += f"Delivered-To: {mailbox.addresses[0]}\n"
        content = chain([added.encode(errors="surrogateescape")], smtp_data.with_lf(pieces))
        try:
            await asyncio.to_thread(delivering.deliver, mailbox.maildir, content, is_spam=is_spam)
        except OSError as error:
            self._service.counters.count("relay_failures")
            logs.error("cannot deliver", maildir=mailbox.maildir, reason=error.strerror)
            return _TRY_AGAIN
        return Reply(250, b"2.0.0 Stored")

    async def reset(self) -> None:
        self.close()

    def close(self) -> None:
        self.mailboxes = {}
