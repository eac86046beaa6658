"""Every setting, with its default and its documentation.

Flags, `SPAMFILTER_*` variables, the config file and docs/settings.md all follow this one class.
"""

from dataclasses import dataclass, field
from typing import Any

MODELS = ("default", "nb-set", "nb-count")
# The settings that every command takes as flags.
COMMON = ("data_dir", "model", "starter", "meaning", "pool", "trial", "trusted_authserv")
LISTENERS = ("listen", "lmtp", "milter", "spamd", "sieve", "web")  # each names a listener


def _setting(default: Any, kind: str | type, doc: str) -> Any:
    """Declare a setting. A tuple default makes it a list, and a dataclass `kind` a TOML table."""
    metadata = {"kind": kind, "doc": doc}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Account:
    """One of `[[accounts]]`. Each field but `owner` is the `imap_*` setting of its name."""

    server: str = _setting("", "NAME", "")
    user: str = _setting("", "NAME", "")
    password_file: str = _setting("", "FILE", "")
    password_command: str = _setting("", "COMMAND", "")
    token_command: str = _setting("", "COMMAND", "")
    tls: str = _setting("tls", "TLS", "")
    ca: str = _setting("", "FILE", "")
    junk: str = _setting("", "NAME", "")
    ham: tuple[str, ...] = _setting((), "NAME", "")
    sent: str = _setting("", "NAME", "")
    unsure: str = _setting("", "NAME", "")
    categories: dict[str, str] = _setting({}, "PLACES", "")
    rescue: bool = _setting(False, "SWITCH", "")
    daily_mb: int = _setting(1_000, "N", "")
    owner: str = _setting("", "NAME", "whose personal model it uses, if not the shared one")

    @property
    def name(self) -> str:
        return f"{self.user}@{self.server}"

    @property
    def place(self) -> str:
        """The account's name in the history, and the prefix of its folders in watcher.sqlite."""
        return f"imap:{self.name}"


# No generated __repr__, which would show the password in `ledger`.
@dataclass(frozen=True, repr=False, eq=False)
class Settings:
    config: str = ""  # the file that was read
    in_file: frozenset[str] = frozenset()  # the settings that it names

    data_dir: str = _setting("", "DIR", "where the store is")
    ledger: str = _setting("", "URL", "a postgresql:// URL, where hosts share one ledger")
    model: str = _setting("default", "MODEL", "default, nb-set or nb-count")
    starter: str = _setting("", "STARTER", "a file in place of the shipped starter, or none")
    spam_threshold: float = _setting(0.97, "P", "mail at or above this probability is spam")
    ham_threshold: float = _setting(0.2, "P", "mail at or below this probability is ham")
    min_lessons: int = _setting(10, "N", "spam and ham lessons needed, of each kind")
    max_lessons: int = _setting(50_000, "N", "lessons kept for each user and label")
    aliases: dict[str, str] = _setting({}, "NAMES", "addresses, and the users that they mean")
    postfix: str = _setting("", "DIR", "Postfix's config folder, whose aliases then count too")
    ignore_domain: bool = _setting(False, "SWITCH", "identify users by the part before the @")
    meaning: str = _setting("", "SENTENCES", "a sentence model: its Hugging Face name, or a folder")
    pool: bool = _setting(False, "SWITCH", "users' lessons teach the site's model too")
    trial: bool = _setting(False, "SWITCH", "add only X-Spamfilter-* headers, and act on nothing")
    trusted_authserv: tuple[str, ...] = _setting((), "HOST", "whose Authentication-Results count")
    exempt_clients: tuple[str, ...] = _setting((), "NETWORK", "clients whose mail is never spam")
    exempt_recipients: tuple[str, ...] = _setting((), "NAME", "addresses or @domains to exempt")

    listen: str = _setting("", "ADDRESS", "receive SMTP here")
    lmtp: str = _setting("", "ADDRESS", "receive LMTP here")
    milter: str = _setting("", "ADDRESS", "be a milter here")
    spamd: str = _setting("", "ADDRESS", "answer spamc and Exim here")
    sieve: str = _setting("", "ADDRESS", "answer the Sieve scripts of `init --site` on this socket")
    web: str = _setting("", "ADDRESS", "serve the review page, JSON routes and metrics here")
    relay: str = _setting("", "ADDRESS", "pass mail on to here; lmtp:ADDRESS speaks LMTP")
    deliver: str = _setting("", "DIR", "store mail in this maildir, which may hold {user}")
    allow: tuple[str, ...] = _setting((), "NETWORK", "clients that may connect, beside loopback")
    workers: int = _setting(1, "N", "processes that handle mail")
    reject_threshold: float | None = _setting(None, "P", "refuse spam at or above this probability")
    hostname: str = _setting("", "NAME", "our name in SMTP, if not the machine's")
    tls_cert: str = _setting("", "FILE", "offer STARTTLS with this PEM certificate")
    tls_key: str = _setting("", "FILE", "the certificate's key, if it is in a separate file")
    relay_tls: str = _setting("none", "TLS", "none, starttls or tls; the certificate is verified")
    relay_ca: str = _setting("", "FILE", "trust these certificates, in place of the system's")
    relay_user: str = _setting("", "NAME", "log in to the next hop with this name")
    relay_password_file: str = _setting("", "FILE", "a file with the next hop's password")
    relay_timeout: int = _setting(600, "N", "seconds to wait for the next hop")
    spamd_teach: bool = _setting(False, "SWITCH", "let spamc -L teach over TCP too")
    mail_accounts: tuple[str, ...] = _setting((), "NAME", "accounts that store all users' mail")
    socket_mode: str = _setting("660", "MODE", "permissions of unix: listeners")
    max_size: int = _setting(64 << 20, "N", "the largest message, in bytes")
    max_memory: int = _setting(512 << 20, "N", "bytes of mail that one worker holds at once")
    max_connections: int = _setting(200, "N", "open connections for each worker")
    idle_timeout: int = _setting(300, "N", "seconds that a client may keep us waiting")
    web_hosts: tuple[str, ...] = _setting((), "NAME", "host names by which the page is reached")
    history: bool = _setting(False, "SWITCH", "remember recent mail, even with no page or trial")
    history_days: int = _setting(30, "N", "days that mail is remembered")
    dovecot: str = _setting("", "FILE", "Dovecot's config file, for `init --site` and `doctor`")
    log_format: str = _setting("text", "FORMAT", "text or json")

    spam: tuple[str, ...] = _setting((), "DIR", "a folder that people sort spam into")
    ham: tuple[str, ...] = _setting((), "DIR", "a folder that people sort good mail into")
    inbox: tuple[str, ...] = _setting((), "DIR", "an inbox, watched for rescued and read mail")
    sent: tuple[str, ...] = _setting((), "DIR", "a folder of mail that people sent")
    labels: dict[str, tuple[str, ...]] = _setting({}, "FOLDERS", "categories, and their folders")
    settle_days: float = _setting(7, "DAYS", "days after which mail left in place is learned")
    learn_guesses: bool = _setting(True, "SWITCH", "learn what a program left in a spam folder")

    imap_server: str = _setting("", "NAME", "the IMAP server, as HOST or HOST:PORT")
    imap_user: str = _setting("", "NAME", "the name to log in with")
    imap_password_file: str = _setting("", "FILE", "a file that holds the password")
    imap_password_command: str = _setting("", "COMMAND", "a command that prints the password")
    imap_token_command: str = _setting("", "COMMAND", "a command that prints an XOAUTH2 token")
    imap_tls: str = _setting("tls", "TLS", "tls, starttls, or none for a server on loopback")
    imap_ca: str = _setting("", "FILE", "trust these certificates, in place of the system's")
    imap_junk: str = _setting("", "NAME", "the spam folder, if the server does not mark one")
    imap_ham: tuple[str, ...] = _setting((), "NAME", "a folder on the server that holds good mail")
    imap_sent: str = _setting("", "NAME", "the folder of sent mail, if the server marks none")
    imap_unsure: str = _setting("", "NAME", "move unsure mail to this folder")
    imap_categories: dict[str, str] = _setting({}, "PLACES", "categories, and a folder for each")
    imap_rescue: bool = _setting(False, "SWITCH", "move clearly good mail out of the spam folder")
    imap_daily_mb: int = _setting(1_000, "N", "megabytes a day to download for learning")
    accounts: tuple[Account, ...] = _setting((), Account, "IMAP accounts; in the file only")

    @property
    def has_bare_users(self) -> bool:
        """Whether a user is named by the part of their address before the @."""
        return self.ignore_domain or ("{user}" in self.deliver and "{domain}" not in self.deliver)

    @property
    def takes_mail(self) -> bool:
        return bool(self.listen or self.lmtp or self.milter or self.spamd)

    @property
    def has_folders(self) -> bool:
        return bool(self.inbox or self.spam or self.ham or self.sent or self.labels)

    def all_accounts(self) -> list[Account]:
        own = {name[5:]: value for name, value in vars(self).items() if name.startswith("imap_")}
        return [*([Account(**own)] if self.imap_server or self.imap_user else []), *self.accounts]
