"""Logging in to an IMAP server, and staying logged in."""

import ssl
import subprocess
import time
from contextlib import suppress

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from spamfilter import logs
from spamfilter.addresses import Address, is_loopback
from spamfilter.credentials import client_tls, read_secret
from spamfilter.errors import ConfigError, TemporaryError
from spamfilter.mailboxes.imap import Account, Sorter
from spamfilter.mailboxes.watcher import Watcher
from spamfilter.settings import Settings

_PAUSE = 60  # seconds between passes; IDLE tells of the inbox sooner, but not of other folders
_LONGEST_RETRY = 300


def run(watcher: Watcher, *, once: bool, dry_run: bool) -> None:
    settings = watcher.engine.settings
    retry, has_worked = 1, False
    while True:
        client = None
        try:
            client = _connect(settings)
            _log_in(client, settings, has_worked)
            account = Account(client, f"{settings.imap_user}@{settings.imap_server}")
            sorter = Sorter(account, watcher, dry_run=dry_run)
            while True:
                watcher.engine.catch_up()
                newest = _next_uid(client)
                sorter.sort()
                retry, has_worked = 1, True
                if once:
                    return
                _wait(account, newest)
        except (OSError, IMAPClientError, TemporaryError) as error:
            if isinstance(error, ssl.SSLCertVerificationError) and not has_worked:
                problem = f"the certificate of {settings.imap_server} is not trusted"
                remedy = "check the name, or give its authority with --ca"
                raise ConfigError(f"{problem}: {error.verify_message}; {remedy}") from None
            if once:
                problem = f"trouble with {settings.imap_server}: {error}"
                raise TemporaryError(f"{problem}; check the server and try again") from None
            logs.warning("will connect again", reason=error, seconds=retry)
        finally:
            if client:
                with suppress(OSError, IMAPClientError):
                    client.shutdown()
        time.sleep(retry)
        retry = min(2 * retry, _LONGEST_RETRY)


def _connect(settings: Settings) -> IMAPClient:
    if not settings.imap_server or not settings.imap_user:
        raise ConfigError("name the account with --server HOST and --login NAME")
    try:
        host, port, *_ = Address.parse(settings.imap_server)
    except ValueError:
        host, port = settings.imap_server, 993 if settings.imap_tls == "tls" else 143
    if settings.imap_tls == "none" and not is_loopback(host):
        raise ConfigError("without TLS the password would cross the network; use tls or starttls")
    context = client_tls(settings.imap_ca)
    client = IMAPClient(
        host, port, ssl=settings.imap_tls == "tls", ssl_context=context, timeout=120
    )
    client.normalise_times = False
    if settings.imap_tls == "starttls":
        client.starttls(context)
    return client


def _log_in(client: IMAPClient, settings: Settings, has_worked: bool) -> None:
    try:
        if settings.imap_token_command:
            client.oauth2_login(settings.imap_user, _output_of(settings.imap_token_command))
            return
        if settings.imap_password_command:
            password = _output_of(settings.imap_password_command)
        elif settings.imap_password_file:
            password = read_secret(settings.imap_password_file)
        else:
            raise ConfigError("give --password-file, --password-command or --token-command")
        log_in = client.login if password.isascii() else client.plain_login
        log_in(settings.imap_user, password)
    except (LoginError, ConfigError) as error:
        if has_worked:  # servers refuse logins while they restart
            raise TemporaryError(str(error)) from None
        if isinstance(error, ConfigError):
            raise
        remedy = "check the name and the password or token"
        raise ConfigError(f"the server refused {settings.imap_user}: {error}; {remedy}") from None


def _output_of(command: str) -> str:
    """The command is the user's own setting, and nothing is put into it."""
    result = subprocess.run(command, shell=True, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode or not result.stdout.strip():
        problem = f"the password or token command gave nothing (exit {result.returncode})"
        raise ConfigError(f"{problem}; try it in a shell")
    return result.stdout.splitlines()[0]


def _next_uid(client: IMAPClient) -> object:
    return client.select_folder("INBOX", readonly=True).get(b"UIDNEXT")


def _wait(account: Account, newest: object) -> None:
    client = account.client
    if _next_uid(client) != newest:  # mail came during the pass, and IDLE would not tell of it
        return
    if not client.has_capability("IDLE"):
        time.sleep(_PAUSE)
        return
    client.idle()
    client.idle_check(timeout=_PAUSE)
    client.idle_done()
