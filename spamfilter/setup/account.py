"""Setting up an account at a provider, from flags and a few answers."""

import getpass
import os
import re
import sys
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from spamfilter import config
from spamfilter.config.settings import Account
from spamfilter.engine.reporter import Reporter, for_command
from spamfilter.engine.wording import counted
from spamfilter.errors import ConfigError, InputError, SpamfilterError, UsageError
from spamfilter.mail import providers
from spamfilter.mailboxes.imap_connection import Connection
from spamfilter.setup import files, survey, unattended
from spamfilter.setup.maildir import report_learning
from spamfilter.setup.request import InitRequest
from spamfilter.sorting import accounts
from spamfilter.sorting.sorter import Sorter
from spamfilter.system.terminal import complain, safe

FLAGS = "server user password_file password_command token_command tls ca junk".split()
_LEARNING = 60  # seconds; the daemon learns the rest
_LIKE_SPAM = re.compile("spam|junk|phish|scam|fraud|quarant|virus", re.I)


def run(request: InitRequest) -> None:
    request.config = files.config_path(request)
    account, written = _asked(request), None
    if not (account.password_file or account.password_command or account.token_command):
        name = re.sub(r"[^\w@.-]", "_", account.name)
        account = replace(
            account, password_file=f"{os.path.dirname(request.config)}/{name}.password"
        )
        if not os.path.exists(account.password_file):
            written = account.password_file
            files.write(written, _ask("Password, or app password", is_secret=True) + "\n", 0o600)
    try:
        account = _with_folders(request, account)
    except SpamfilterError:
        if written:
            os.unlink(written)
        raise
    _add_to_config(request, account)
    with request.engine() as engine, accounts.opened(account, engine) as layout:
        seen = survey.Survey(survey.newest([layout.inbox]))
    _trust(request, providers.authserv_at(account.server) or seen.provider)
    files.write_user_unit(request)
    with for_command(request.engine(), dry_run=False) as reporter:
        engine = reporter.engine
        if trouble := engine.reader.fetch_meaning():
            complain(trouble)
        with closing(accounts.AccountFilter(account, reporter)) as running:
            running.once(partial(Sorter.learn, seconds=_LEARNING))
        report_learning(engine)
        _sort(request, account, reporter)
    print(f"\nTo sort new mail as it comes, leave this running:\n{files.to_keep_running(request)}")
    files.propose(seen.about_authserv(engine.settings))
    if trouble := unattended.trouble(account):
        complain(trouble)


def in_place_of_a_maildir(request: InitRequest) -> None:
    path = files.config_path(request)
    has_account = os.path.exists(path) and config.load({"config": path}).all_accounts()
    if request.maildir or not (has_account or sys.stdin.isatty()):
        remedy = "give --maildir DIR, or --spam and --ham, or --account for mail at a provider"
        raise InputError(f"found no maildir; {remedy}")
    request.account = not has_account
    print("Found no maildir, so this sets up an account at a provider.")
    run(request)


def _asked(request: InitRequest) -> Account:
    """The account that the flags and answers describe, or else the config file's first."""
    flags = {f"imap_{name}": request.flags[f"imap_{name}"] for name in FLAGS}
    if not (
        request.account or request.flags["imap_user"] or request.flags["imap_server"]
    ) and os.path.exists(request.config):
        return config.load({"config": request.config, **flags}).all_accounts()[0]
    flags["imap_user"] = user = flags["imap_user"] or _ask("Your address, or login name")
    usual = flags["imap_server"] or providers.server_for(user)
    flags["imap_server"] = usual or _ask("IMAP server")
    (account,) = config.combine("", b"", os.environ, flags).all_accounts()
    return replace(account, owner=request.user or "")


def _ask(question: str, *, is_secret: bool = False) -> str:
    ask = getpass.getpass if is_secret and sys.stdin.isatty() else input
    with suppress(EOFError):
        if (answer := ask(f"{question}: ")).strip():
            return answer if is_secret else answer.strip()
    raise UsageError(f"no answer to {question!r}; see `spamfilter init --help` for the flags")


def _with_folders(request: InitRequest, account: Account) -> Account:
    if known := _in_config(request, account):
        account = replace(account, ham=known.ham)
    with closing(Connection(account)) as connection:
        connection.connect()
        spam = [*dict.fromkeys(filter(None, [account.junk, *connection.used_for("spam")]))]
        ham = account.ham or connection.used_for("archive") or connection.used_for("all")
        sent = connection.used_for("sent")
        if not spam or not connection.has(spam[0]):
            raise ConfigError("found no folder for spam on the server; name one with --junk")
        taken = {*ham, account.unsure, account.sent, *account.categories.values()}
        ordinary = {x: connection.folders[x] for x in sorted(connection.ordinary_folders(*spam))}
    rest = [x for x, uses in ordinary.items() if uses and x not in taken and "sent" not in uses]
    unfit = [x for x in rest if ordinary[x][0] in ("own", "all") or _LIKE_SPAM.search(x)]
    others = [path for path in rest if path not in unfit]
    print(f"Logged in to {safe(account.server)} as {safe(account.user)}.")
    for name, paths in (("Spam", spam), ("Ham", ham), ("Sent", sent)):
        print(f"{name + ':':7}{safe(', '.join(paths) or 'none found')}")
    if unfit:
        print(f"Left out, as they may not hold good mail: {safe(', '.join(unfit))}")
    if others and known:
        print(f"To learn from these too, add them to ham in {safe(request.config)}:")
        print(f"  {safe(', '.join(others))}")
    chosen = [] if known else _chosen(others, is_agreed=request.yes)
    return replace(account, ham=(*ham, *chosen))


def _chosen(folders: list[str], *, is_agreed: bool) -> list[str]:
    if folders:
        print("All mail in these would be learned as good, so leave out any that may hold spam:")
    for number, path in enumerate(folders, 1):
        print(f"{number:5}  {safe(path)}")
    while folders and not is_agreed:
        try:
            answer = input("Learn from them? [Y/n, or the numbers to leave out]: ").strip().lower()
        except EOFError:
            print("\nThere was no answer, so none is learned. Add those that you want to ham.")
            return []
        if answer in ("y", "yes", "n", "no"):
            return folders if answer.startswith("y") else []
        numbered = {str(number): path for number, path in enumerate(folders, 1)}
        if (left_out := {*answer.replace(",", " ").split()}) <= numbered.keys():
            return [path for number, path in numbered.items() if number not in left_out]
        print(f"Answer y or n, or with numbers from 1 to {len(folders)}.")
    return folders


def _in_config(request: InitRequest, account: Account) -> Account | None:
    if not os.path.exists(request.config):
        return None
    known = config.load({"config": request.config}).all_accounts()
    return next((each for each in known if each.name == account.name), None)


def _add_to_config(request: InitRequest, account: Account) -> None:
    if not os.path.exists(request.config):
        files.write_config(request, request.config, {})
    if _in_config(request, account):
        return
    chosen = {name: x for name, x in vars(account).items() if x != getattr(Account(), name)}
    table = "\n[[accounts]]\n" + "".join(f"{k} = {files.toml(x)}\n" for k, x in chosen.items())
    with open(request.config, "r+b") as file:
        try:
            config.combine(request.config, file.read() + table.encode(), {}, {})
        except ConfigError:
            raise ConfigError(
                f"cannot add the account to {request.config}; see docs/imap.md"
            ) from None
        file.write(table.encode())
    print(f"Added the account to {safe(request.config)}.")


def _trust(request: InitRequest, authserv: str | None) -> None:
    """Trust the provider's header. Its position is checked, so a forged copy does no harm."""
    trusted = config.load({"config": request.config}).trusted_authserv
    if authserv and authserv not in trusted:
        print("The provider checks who sent each message, and spamfilter will believe it.")
        files.set_config(request, {"trusted_authserv": [*trusted, authserv]}, {})


def _sort(request: InitRequest, account: Account, reporter: Reporter) -> None:
    rehearsing = Reporter(reporter.engine, reporter.counters, None)
    with closing(accounts.AccountFilter(account, rehearsing, dry_run=True)) as rehearsal:
        outcomes = rehearsal.once(Sorter.sort).outcomes
    count = outcomes["would move"]
    print(f"Of {counted(outcomes.total(), 'unread message')}, it would move {count:,} to Junk.")
    if not count or reporter.engine.settings.trial:
        return
    with suppress(UsageError):
        if request.yes or _ask("Move them now? [y/N]").lower() in ("y", "yes"):
            with closing(accounts.AccountFilter(account, reporter)) as running:
                print(f"Moved {running.once(Sorter.sort).outcomes['moved']:,}.")
