"""One account's connection to its IMAP server: logging in, its folders, and its daily budget."""

import email.utils
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError
from imapclient.response_parser import parse_fetch_response

from spamfilter.config.addresses import Address, is_loopback
from spamfilter.config.credentials import client_tls, output_of, read_secret
from spamfilter.config.settings import Account
from spamfilter.errors import ConfigError, TemporaryError
from spamfilter.mailboxes import names
from spamfilter.system import heartbeat

TROUBLE = (OSError, IMAPClientError)
_MARKS = {  # RFC 6154, and Gmail's own
    b"\\junk": "spam", b"\\trash": "trash", b"\\sent": "sent", b"\\archive": "archive",
    b"\\all": "all", b"\\drafts": "own", b"\\flagged": "own", b"\\important": "own",
}  # fmt: skip
_FETCHED_AT_ONCE = 500  # RFC 7162 4: a command line should stay under 8,192 bytes
_SEARCHED_AT_ONCE = 50_000  # imaplib refuses a reply of over 1,000,000 bytes
# RFC 5530, and the words of servers that give no such code, as Gmail.
_BUSY = re.compile(
    r"\[(?:UNAVAILABLE|INUSE|LIMIT|SERVERBUG|THROTTLED)\]|socket error"
    r"|(?:too many|maximum number of) [\w ]*(?:connections|sessions)",
    re.I,
)
_WHILE_BUSY = (1, 3)  # seconds before each further try
_ATOM = re.compile(r"[\w@.+-]+", re.A)  # a part of what RFC 9051 allows without quotes


class Connection:
    def __init__(self, account: Account) -> None:
        self.account = account
        self.client: Any = None
        self.downloaded = (0, 0)  # the day's number, and the bytes downloaded on that day
        self._open: tuple[str, bool, dict[bytes, Any]] | None = None
        self.has_modseq = False
        self.folders: dict[str, list[str]] = {}  # by path, the use of each of its components
        self._marked: set[str] = set()
        self._limit = 0  # the most messages that one command may cover, or 0 for no limit

    def connect(self) -> None:
        """Connect and log in. Raises ConfigError only for problems that a retry cannot fix."""
        account = self.account
        try:
            self._enter()
            self._agree()
            self._list()
        except ssl.SSLCertVerificationError as error:
            problem = f"the certificate of {account.server} is not trusted: {error.verify_message}"
            raise ConfigError(f"{problem}; check the name, or give its authority as ca") from None
        except UnicodeError:
            problem = f"the server's name, the login or the password of {account.name} is not text"
            raise ConfigError(f"{problem}; check them for typing errors, and use UTF-8") from None
        except TROUBLE as error:
            if isinstance(error, LoginError) and not _BUSY.search(str(error)):
                problem = f"the server refused {account.user}: {_said(error)}"
                raise ConfigError(f"{problem}; check the name and the password or token") from None
            raise self.trouble(error) from None

    def trouble(self, error: Exception) -> TemporaryError:
        return TemporaryError(
            f"trouble with {self.account.server}: {_said(error)}; try again later"
        )

    def close(self) -> None:
        if self.client:
            with suppress(*TROUBLE):
                self.client.shutdown()
        self.client = self._open = None

    def open(
        self, path: str, *, writable: bool = False, may_stay: bool = False
    ) -> dict[bytes, Any]:
        if not (may_stay and self._open and self._open[:2] == (path, writable)):
            self._open = None
            self._open = path, writable, self.client.select_folder(path, readonly=not writable)
        return self._open[2]

    def next_uid(self, opened: dict[bytes, Any]) -> int:
        last = (
            [] if opened.get(b"UIDNEXT") or not opened[b"EXISTS"] else self.client.search("UID *")
        )
        return int(opened.get(b"UIDNEXT") or max(last, default=0) + 1)

    def search(
        self, end: int, first: int, *criteria: object, width: int = _SEARCHED_AT_ONCE
    ) -> Iterator[tuple[int, list[int]]]:
        """Yield matching UIDs below `end`, newest first, as (lowest UID of a range, its matches).

        Ranges widen where UIDs are sparse. A range that a server's limit may have cut is retried.
        """
        most = self._limit or _SEARCHED_AT_ONCE
        width = min(width, most)
        while end > first:
            low = max(end - width, first)
            try:
                found = self.client.search(["UID", f"{low}:{end - 1}", *criteria])
            except IMAPClientError as error:
                if isinstance(error, IMAPClientAbortError) or not 0 < self._limit < end - low:
                    raise
                found = [0] * self._limit
            if 0 < self._limit <= len(found) and self._limit < end - low:
                width = self._limit
                continue
            yield low, sorted((uid for uid in found if low <= uid < end), reverse=True)
            widest = max(_SEARCHED_AT_ONCE, low // 8) if 16 * len(found) < most else most
            end, width = low, min(8 * width, widest)

    def newest(self, end: int, count: int) -> list[int]:
        ranges = self.search(end, 1, width=count)
        return list(islice(chain.from_iterable(some for _, some in ranges), count))

    def fetch(self, uids: list[int], item: str) -> Iterator[tuple[int, dict[bytes, Any]]]:
        step = min(self._limit or _FETCHED_AT_ONCE, _FETCHED_AT_ONCE)
        for start in range(0, len(uids), step):
            found = self._fetch(some := uids[start : start + step], item)
            yield from ((uid, found[uid]) for uid in some if item.encode() in found.get(uid, ()))

    def _fetch(self, uids: list[int], *items: str) -> dict[int, dict[bytes, Any]]:
        heartbeat.beat()
        found = self.client.fetch(uids, items)
        # RFC 9586 3.3. IMAPClient does not know UIDFETCH replies, so take them from imaplib.
        by_uid = self.client._imap.untagged_responses.pop("UIDFETCH", [None])
        return {**found, **parse_fetch_response(by_uid, False)}

    def download(self, uid: int, most: int) -> dict[bytes, Any]:
        wanted = f"BODY.PEEK[]<0.{most}>", "INTERNALDATE", "RFC822.SIZE"
        data = self._fetch([uid], *wanted).get(uid, {})
        size = sum(len(value) for value in data.values() if isinstance(value, bytes))
        self.downloaded = _today(), self._spent() + size
        return data

    def has_budget(self) -> bool:
        """Whether more may be downloaded today. Gmail suspends an account at 2,500 MB a day."""
        return self._spent() < self.account.daily_mb * 1_000_000

    def used_for(self, use: str) -> list[str]:
        """The folders with this use. Those that the server marks for it come first."""
        return sorted(names.used_for(use, self.folders), key=lambda path: path not in self._marked)

    def ordinary_folders(self, *spam: str) -> list[str]:
        """All folders except Trash, spam folders and their subfolders."""
        self._list()
        under = tuple(f"{path}{parting}" for path in spam for parting in "/.")
        return [
            path
            for path, uses in self.folders.items()
            if {*uses}.isdisjoint(names.UNWANTED) and not f"{path}/".startswith(under)
        ]

    def has(self, path: str) -> bool:
        return path.upper() == "INBOX" or path in self.folders

    def wait(self, seconds: float, uid_next: int) -> None:
        """Wait until the inbox changes, or the time is up."""
        # A notification that arrives with the reply to IDLE sits unnoticed in a buffer. That is
        # likeliest just after other mail, so the first wait is short.
        for pause in (1, seconds - 1):
            if int(self.open("INBOX").get(b"UIDNEXT") or uid_next) != uid_next:
                return
            if not self.client.has_capability("IDLE"):
                return time.sleep(seconds)
            self.client.idle()
            if self.client.idle_check(timeout=pause) + self.client.idle_done()[1]:
                return

    def _spent(self) -> int:
        return self.downloaded[1] if self.downloaded[0] == _today() else 0

    def _agree(self) -> None:
        """Enable the extensions that we use.

        Yahoo reports HIGHESTMODSEQ without CONDSTORE, and hides old mail until UIDONLY is on.
        """
        offers = b" ".join(self.client.capabilities()).decode("latin-1").upper()
        self._limit = int("".join(re.findall(r"\bMESSAGELIMIT=(\d{1,9})\b", offers)[:1]) or 0)
        self.has_modseq = "CONDSTORE" in offers.split() and not self._limit  # RFC 9738 3.1
        wanted = "UIDONLY" if self._limit else "CONDSTORE"
        if {wanted, "ENABLE"} <= {*offers.split()}:
            with suppress(IMAPClientError):
                self.client.enable(wanted)

    def _list(self) -> None:
        listed = [
            (str(name), (parting or b"/").decode(), {*map(bytes.lower, marks)})
            for marks, parting, name in self.client.list_folders()
        ]
        marked = {path: _MARKS[x] for path, _, marks in listed for x in marks & _MARKS.keys()}
        self._marked, self.folders = {*marked}, {}
        for path, parting, marks in listed:
            above = [use for each, use in marked.items() if path.startswith(each + parting)]
            if marks.isdisjoint([rb"\noselect", rb"\nonexistent"]):
                uses = above + names.uses_of(path.split(parting))
                self.folders[path] = [marked[path]] if path in marked else uses

    def _enter(self) -> None:
        """A provider limits an account's connections, and counts one for a while after it ends."""
        for pause in (*_WHILE_BUSY, None):
            self.close()
            self._connect()
            try:
                return self._log_in()
            except LoginError as error:
                if pause is None or not _BUSY.search(str(error)):
                    raise
            time.sleep(pause)

    def _connect(self) -> None:
        account = self.account
        if not account.server or not account.user:
            raise ConfigError("name the account with --server HOST and --login NAME")
        try:
            host, port, *_ = Address.parse(account.server)
        except ValueError:
            host, port = account.server, 993 if account.tls == "tls" else 143
        if account.tls == "none" and not is_loopback(host):
            raise ConfigError("without TLS the password would cross the network; use tls")
        context = client_tls(account.ca)
        self.client = IMAPClient(
            host, port, ssl=account.tls == "tls", ssl_context=context, timeout=120
        )
        self.client.normalise_times = False
        if account.tls == "starttls":
            self.client.starttls(context)

    def _log_in(self) -> None:
        account = self.account
        if account.token_command:
            self.client.oauth2_login(account.user, output_of(account.token_command))
            return
        if account.password_command:
            password = output_of(account.password_command)
        elif account.password_file:
            password = read_secret(account.password_file)
        else:
            raise ConfigError("give --password-file, --password-command or --token-command")
        if not (account.user + password).isascii():
            self.client.plain_login(account.user, password)  # RFC 4616, which takes UTF-8
        elif _ATOM.fullmatch(account.user):
            self.client.login(account.user, password)
        else:  # imaplib quotes only the password
            self.client.login(f'"{email.utils.quote(account.user)}"', password)


def _said(error: Exception) -> str:
    """imaplib gives the server's words as the repr of bytes."""
    return re.sub(r"^b(['\"])(.*)\1$", r"\2", str(error))


def _today() -> int:
    return int(time.time() // 86_400)
