"""One account's connection to its IMAP server: logging in, its folders, and its daily budget."""

import re
import ssl
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from spamfilter.addresses import Address, is_loopback
from spamfilter.credentials import client_tls, read_secret
from spamfilter.errors import ConfigError, TemporaryError
from spamfilter.mailboxes.folders import SPAM_NAMES, TRASH_NAMES
from spamfilter.settings import Account

TROUBLE = (OSError, IMAPClientError)
_PASSING = re.compile(r"\[(?:UNAVAILABLE|INUSE|LIMIT|SERVERBUG|THROTTLED)\]|socket error", re.I)


class Connection:
    def __init__(self, account: Account) -> None:
        self.account = account
        self.client: Any = None
        self.downloaded = (0, 0)  # a day's number, and its bytes
        self._open: tuple[str, bool, dict[bytes, Any]] | None = None
        self._folders: list[tuple[set[bytes], str, str]] = []  # marks, last name, path

    def connect(self) -> None:
        """Raises ConfigError only for what waiting cannot mend."""
        self.close()
        account = self.account
        try:
            self._connect()
            self._log_in()
            if self.client.has_capability("CONDSTORE") and self.client.has_capability("ENABLE"):
                with suppress(IMAPClientError):
                    self.client.enable("CONDSTORE")
            self._list()
        except ssl.SSLCertVerificationError as error:
            problem = f"the certificate of {account.server} is not trusted: {error.verify_message}"
            raise ConfigError(f"{problem}; check the name, or give its authority as ca") from None
        except TROUBLE as error:
            if isinstance(error, LoginError) and not _PASSING.search(str(error)):
                problem = f"the server refused {account.user}: {error}"
                raise ConfigError(f"{problem}; check the name and the password or token") from None
            raise self.trouble(error) from None

    def trouble(self, error: Exception) -> TemporaryError:
        return TemporaryError(f"trouble with {self.account.server}: {error}; try again later")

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

    def download(self, uid: int, most: int) -> dict[bytes, Any]:
        wanted = [f"BODY.PEEK[]<0.{most}>", "INTERNALDATE", "RFC822.SIZE"]
        data: dict[bytes, Any] = self.client.fetch([uid], wanted).get(uid, {})
        size = sum(len(value) for value in data.values() if isinstance(value, bytes))
        self.downloaded = _today(), self._spent() + size
        return data

    def has_budget(self) -> bool:
        """Gmail suspends an account that downloads 2,500 MB in a day."""
        return self._spent() < self.account.daily_mb * 1_000_000

    def special(self, mark: bytes, names: Sequence[str] = ()) -> list[str]:
        """The folders with a special use (RFC 6154), or else with one of its usual names."""
        marked = [path for marks, _, path in self._folders if mark.lower() in marks]
        return marked or [path for _, name, path in self._folders if name in names]

    def ordinary_folders(self) -> list[str]:
        self._list()
        unwanted = {*self.special(rb"\Trash", TRASH_NAMES), *self.special(rb"\Junk", SPAM_NAMES)}
        return [
            path
            for marks, name, path in self._folders
            if path not in unwanted and name not in TRASH_NAMES and rb"\noselect" not in marks
        ]

    def has(self, path: str) -> bool:
        return path.upper() == "INBOX" or any(path == each for _, _, each in self._folders)

    def wait(self, seconds: float, uid_next: int) -> None:
        """Until the inbox changes, or the time is up."""
        if int(self.open("INBOX").get(b"UIDNEXT") or uid_next) != uid_next:
            return  # mail came meanwhile, and IDLE would not tell of it
        if not self.client.has_capability("IDLE"):
            time.sleep(seconds)
            return
        self.client.idle()
        self.client.idle_check(timeout=seconds)
        self.client.idle_done()

    def _spent(self) -> int:
        return self.downloaded[1] if self.downloaded[0] == _today() else 0

    def _list(self) -> None:
        self._folders = [
            (
                {*map(bytes.lower, marks)},
                path.rpartition((parting or b"/").decode())[2].lower(),
                path,
            )
            for marks, parting, name in self.client.list_folders()
            for path in [str(name)]
        ]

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
            self.client.oauth2_login(account.user, _output_of(account.token_command))
            return
        if account.password_command:
            password = _output_of(account.password_command)
        elif account.password_file:
            password = read_secret(account.password_file)
        else:
            raise ConfigError("give --password-file, --password-command or --token-command")
        log_in = self.client.login if password.isascii() else self.client.plain_login
        log_in(account.user, password)


def _today() -> int:
    return int(time.time() // 86_400)


def _output_of(command: str) -> str:
    """The command is the user's own setting, and nothing is put into it."""
    result = subprocess.run(command, shell=True, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode or not result.stdout.strip():
        problem = f"the password or token command gave nothing (exit {result.returncode})"
        raise ConfigError(f"{problem}; try it in a shell")
    return result.stdout.splitlines()[0]
