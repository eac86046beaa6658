"""Every setting, with its default and its documentation.

Flags, `SPAMFILTER_*` variables, the config file and docs/settings.md all follow this one class.
A setting's type, from kinds.py, says how its value is read and checked.
"""

from dataclasses import dataclass, field
from typing import Any, get_args

from spamfilter.config.kinds import (
    AnyCase,
    Command,
    Count,
    Days,
    File,
    Folder,
    Host,
    LogFormat,
    Mode,
    ModelName,
    Name,
    Network,
    Peer,
    Probability,
    ResolverAddress,
    SentenceModel,
    Socket,
    StarterFile,
    Switch,
    Tls,
    Url,
    Zone,
)

MODELS: tuple[str, ...] = get_args(get_args(ModelName)[0])
LOOKUPS = ("dns", "address_blocklists", "domain_blocklists", "trusted_filter", "trusted_relays")
# The settings that every command takes as flags.
COMMON = ("data_dir", "model", "starter", "meaning", "pool", "trial", "trusted_authserv", *LOOKUPS)
THRESHOLDS = ("spam_threshold", "ham_threshold")
LISTENERS = ("listen", "lmtp", "milter", "spamd", "sieve", "web")  # each names a listener


def _setting(default: Any, doc: str = "") -> Any:
    metadata = {"doc": doc}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Account:
    """One of `[[accounts]]`. Each field but `owner` is the `imap_*` setting of its name."""

    server: Name = _setting("")
    user: Name = _setting("")
    password_file: File = _setting("")
    password_command: Command = _setting("")
    token_command: Command = _setting("")
    tls: Tls = _setting("tls")
    ca: File = _setting("")
    junk: Name = _setting("")
    ham: tuple[Name, ...] = _setting(())
    sent: Name = _setting("")
    unsure: Name = _setting("")
    categories: dict[Name, Name] = _setting({})
    rescue: Switch = _setting(False)
    daily_mb: Count = _setting(1_000)
    owner: Name = _setting("", "whose personal model it uses, if not the shared one")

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
    overridden: frozenset[str] = frozenset()  # those that a flag or a variable gives
    followed: tuple[str, object] = ("", None)  # the file for thresholds, and its state when read

    data_dir: Folder = _setting("", "where the store is")
    ledger: Url = _setting("", "a postgresql:// URL, where hosts share one ledger")
    model: ModelName = _setting("default", "default, nb-set or nb-count")
    starter: StarterFile = _setting("", "a file in place of the shipped starter, or none")
    spam_threshold: Probability = _setting(0.97, "mail at or above this probability is spam")
    ham_threshold: Probability = _setting(0.2, "mail at or below this probability is ham")
    min_lessons: Count = _setting(10, "spam and ham lessons needed, of each kind")
    max_lessons: Count = _setting(50_000, "lessons kept for each user and label")
    aliases: dict[AnyCase, Name] = _setting({}, "addresses, and the users that they mean")
    postfix: Folder = _setting("", "Postfix's config folder, whose aliases then count too")
    ignore_domain: Switch = _setting(False, "identify users by the part before the @")
    meaning: SentenceModel = _setting("", "a sentence model: its Hugging Face name, or a folder")
    pool: Switch = _setting(False, "users' lessons teach the site's model too")
    trial: Switch = _setting(False, "add only X-Spamfilter-* headers, and act on nothing")
    trusted_authserv: tuple[Host, ...] = _setting((), "whose Authentication-Results count")
    dns: ResolverAddress = _setting("", "system, or a resolver's address: checks SPF, DKIM, DMARC")
    address_blocklists: tuple[Zone, ...] = _setting((), "DNS zones that list sending hosts")
    domain_blocklists: tuple[Zone, ...] = _setting((), "DNS zones that list domains")
    trusted_filter: Peer = _setting("", "rspamd or spamassassin, if it runs before us")
    trusted_relays: tuple[Network, ...] = _setting((), "hosts of yours that pass mail on to us")
    exempt_clients: tuple[Network, ...] = _setting((), "clients whose mail is never spam")
    exempt_recipients: tuple[Name, ...] = _setting((), "addresses or @domains to exempt")

    listen: Socket = _setting("", "receive SMTP here")
    lmtp: Socket = _setting("", "receive LMTP here")
    milter: Socket = _setting("", "be a milter here")
    spamd: Socket = _setting("", "answer spamc and Exim here")
    sieve: Socket = _setting("", "answer the Sieve scripts of `init --site` on this socket")
    web: Socket = _setting("", "serve the review page, JSON routes and metrics here")
    relay: Socket = _setting("", "pass mail on to here; lmtp:ADDRESS speaks LMTP")
    deliver: Folder = _setting("", "store mail in this maildir, which may hold {user}")
    allow: tuple[Network, ...] = _setting((), "clients that may connect, beside loopback")
    workers: Count = _setting(1, "processes that handle mail")
    reject_threshold: Probability | None = _setting(
        None, "refuse spam at or above this probability"
    )
    hostname: Name = _setting("", "our name in SMTP, if not the machine's")
    tls_cert: File = _setting("", "offer STARTTLS with this PEM certificate")
    tls_key: File = _setting("", "the certificate's key, if it is in a separate file")
    relay_tls: Tls = _setting("none", "none, starttls or tls; the certificate is verified")
    relay_ca: File = _setting("", "trust these certificates, in place of the system's")
    relay_user: Name = _setting("", "log in to the next hop with this name")
    relay_password_file: File = _setting("", "a file with the next hop's password")
    relay_timeout: Count = _setting(600, "seconds to wait for the next hop")
    spamd_teach: Switch = _setting(False, "let spamc -L teach over TCP too")
    mail_accounts: tuple[Name, ...] = _setting((), "accounts that store all users' mail")
    socket_mode: Mode = _setting("660", "permissions of unix: listeners")
    max_size: Count = _setting(64 << 20, "the largest message, in bytes")
    max_memory: Count = _setting(512 << 20, "bytes of mail that one worker holds at once")
    max_connections: Count = _setting(200, "open connections for each worker")
    idle_timeout: Count = _setting(300, "seconds that a client may keep us waiting")
    web_hosts: tuple[Name, ...] = _setting((), "host names by which the page is reached")
    history: Switch = _setting(False, "remember recent mail, even with no page or trial")
    history_days: Count = _setting(30, "days that mail is remembered")
    dovecot: File = _setting("", "Dovecot's config file, for `init --site` and `doctor`")
    log_format: LogFormat = _setting("text", "text or json")

    spam: tuple[Folder, ...] = _setting((), "a folder that people sort spam into")
    ham: tuple[Folder, ...] = _setting((), "a folder that people sort good mail into")
    inbox: tuple[Folder, ...] = _setting((), "an inbox, watched for rescued and read mail")
    sent: tuple[Folder, ...] = _setting((), "a folder of mail that people sent")
    labels: dict[Name, tuple[Folder, ...]] = _setting({}, "categories, and their folders")
    settle_days: Days = _setting(7, "days after which mail left in place is learned")
    learn_guesses: Switch = _setting(True, "learn what a program left in a spam folder")

    imap_server: Name = _setting("", "the IMAP server, as HOST or HOST:PORT")
    imap_user: Name = _setting("", "the name to log in with")
    imap_password_file: File = _setting("", "a file that holds the password")
    imap_password_command: Command = _setting("", "a command that prints the password")
    imap_token_command: Command = _setting("", "a command that prints an XOAUTH2 token")
    imap_tls: Tls = _setting("tls", "tls, starttls, or none for a server on loopback")
    imap_ca: File = _setting("", "trust these certificates, in place of the system's")
    imap_junk: Name = _setting("", "the spam folder, if the server does not mark one")
    imap_ham: tuple[Name, ...] = _setting((), "a folder on the server that holds good mail")
    imap_sent: Name = _setting("", "the folder of sent mail, if the server marks none")
    imap_unsure: Name = _setting("", "move unsure mail to this folder")
    imap_categories: dict[Name, Name] = _setting({}, "categories, and a folder for each")
    imap_rescue: Switch = _setting(False, "move clearly good mail out of the spam folder")
    imap_daily_mb: Count = _setting(1_000, "megabytes a day to download for learning")
    accounts: tuple[Account, ...] = _setting((), "IMAP accounts; in the file only")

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
