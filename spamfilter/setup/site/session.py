"""A user's mailbox, through Dovecot's own IMAP process. Root needs no password for that.

It works for any format of mailbox, and a move sets off the same Sieve scripts as a mail reader's.
"""

import imaplib
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from imapclient import imap_utf7

from spamfilter.errors import ConfigError
from spamfilter.setup.site.dovecot import Dovecot
from spamfilter.system import programs


class ImapSession:
    def __init__(self, imap: imaplib.IMAP4, dovecot: Dovecot, login: str) -> None:
        self._imap = imap
        self._dovecot = dovecot
        self._login = login

    def deliver(self, raw: bytes) -> None:
        """Store a message by Dovecot's own agent, which runs Sieve."""
        flags = "-c", self._dovecot.config, "-d", self._login
        programs.run(self._dovecot.program("dovecot-lda"), *flags, given=raw.decode())

    def next_uid(self, folder: str) -> int:
        answer, (line, *_) = self._imap.status(_quoted(folder), "(UIDNEXT)")
        return int(re.findall(rb"\d+", line)[-1]) if answer == "OK" else 1

    def find(self, folder: str, first: int, message_id: str) -> tuple[int, bytes] | None:
        if self._imap.select(_quoted(folder))[0] != "OK":
            return None
        (uids,) = self._uid("SEARCH", "UID", f"{first}:*", "HEADER", "Message-ID", message_id)
        for uid in uids.decode().split():
            return int(uid), self._uid("FETCH", uid, "(BODY.PEEK[])")[0][1]
        return None

    def move(self, folder: str, uid: int, target: str) -> None:
        """Mark a message as read and move it, as a person would."""
        self._imap.select(_quoted(folder))
        self._uid("STORE", str(uid), "+FLAGS", r"(\Seen)")
        self._imap.create(_quoted(target))
        self._uid("MOVE", str(uid), _quoted(target))

    def delete(self, folder: str, uid: int) -> None:
        self._imap.select(_quoted(folder))
        self._uid("STORE", str(uid), "+FLAGS", r"(\Deleted)")
        self._uid("EXPUNGE", str(uid))

    def _uid(self, command: str, *arguments: str) -> list[Any]:
        answer, data = self._imap.uid(command, *arguments)
        if answer != "OK":
            raise imaplib.IMAP4.error(f"{command} failed: {data}")
        return data


@contextmanager
def opened(dovecot: Dovecot, names: list[str]) -> Iterator[ImapSession]:
    """Open the mailbox of the first of `names` that Dovecot knows."""
    known = (x for x in names if any(line.startswith("uid") for line in dovecot.ask("user", x)))
    if (name := next(known, None)) is None:
        remedy = "check the address, start Dovecot, and run this as root"
        raise ConfigError(f"Dovecot knows no user {names[0]}; {remedy}")
    # `doveadm exec` would drop the settings that are for IMAP alone.
    command = [dovecot.program("imap"), "-c", dovecot.config, "-u", name]
    with tempfile.NamedTemporaryFile("r", errors="replace") as log:
        try:
            with imaplib.IMAP4_stream(f"{shlex.join(command)} 2>{shlex.quote(log.name)}") as imap:
                yield ImapSession(imap, dovecot, name)
        except (imaplib.IMAP4.error, BrokenPipeError) as error:
            cause = "".join(log.read().splitlines()[-1:]) or error
            raise ConfigError(f"cannot use the mailbox of {name}: {cause}; mend that") from None


def _quoted(folder: str) -> str:
    return f'"{imap_utf7.encode(folder).decode()}"'
