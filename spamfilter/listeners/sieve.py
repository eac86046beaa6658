"""What Dovecot's Sieve scripts ask, through spamc: a recipient's own stamp, and a move's lesson.

The milter can give a message for several people only one stamp. As each copy is stored, it comes
here to have that replaced, so no copy says anything of the other recipients.

Every account can reach the socket, since mail may be stored under each user's own. The kernel says
which account is asking. One that has a mailbox may ask for that, and `mail_accounts` for any.
"""

import asyncio
import os
import pwd
import socket
import struct
from contextlib import suppress
from functools import partial

from spamfilter.config.owners import SITE, Owner
from spamfilter.engine import SIEVE, Mail
from spamfilter.errors import SpamfilterError
from spamfilter.listeners.spamd import Pieces, Request, RequestError, Spamd, reply
from spamfilter.mail import stamp
from spamfilter.verdict import Envelope

_FIRST_PERSON = 500  # the lowest user id that Dovecot serves
_CREDENTIALS = struct.Struct("iII")  # unix(7): a process, a user and a group


class Sieve(Spamd):
    door = SIEVE

    async def _answer(self, request: Request, writer: asyncio.StreamWriter) -> Pieces:
        login = request.fields.get("user", "")
        try:
            owner = await self._service.ask(partial(self._owner, login, _account_of(writer)))
        except SpamfilterError as error:
            raise RequestError(error.exit_code, "Cannot tell whose mail it is") from None
        if request.command == "TELL":
            return [await self._tell(request, login)]
        if request.command != "PROCESS":
            raise RequestError(os.EX_USAGE, "This socket is for Dovecot's Sieve scripts")
        envelope = Envelope((login,), owner=owner, is_in_stamp=True)
        (scan,) = await self._service.scan(request.message, envelope)
        mail, verdict = scan.mail, scan.verdict
        if not (isinstance(mail, Mail) and mail.signed and mail.stamped_for == SITE):
            return reply(request, verdict, [request.message])
        if not mail.signed.endswith(verdict.verdict):  # the milter has reported the other
            self._service.reporter.report(self.door, scan, "stamped")
        return reply(request, verdict, [*stamp.anew(request.message, verdict.headers)])

    def _owner(self, login: str, number: int) -> Owner:
        directory, settings = self._service.engine.directory, self._service.settings
        owner, account = directory.holder(login), str(number)
        with suppress(KeyError):
            account = pwd.getpwuid(number).pw_name
        if number in (0, os.geteuid()) or {account, str(number)} & {*settings.mail_accounts}:
            return owner
        is_a_persons = number >= _FIRST_PERSON and account != "nobody"
        is_own = is_a_persons and directory.holder(account) == owner
        if not is_own or directory.has_mailbox(login) is False:
            remedy = "if it stores everyone's mail, add it to mail_accounts"
            raise RequestError(os.EX_NOPERM, f"The account {account} is not that user's; {remedy}")
        return owner


def _account_of(writer: asyncio.StreamWriter) -> int:
    if not hasattr(socket, "SO_PEERCRED"):
        raise RequestError(os.EX_UNAVAILABLE, "This system does not say who is asking")
    link = writer.get_extra_info("socket")
    found = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(found)[1])
