"""It learns from the server's Junk folder and from mail that you rescue or read,
and moves new spam from the inbox to Junk. It never deletes mail or marks it
read. `spamfilter init --account` sets an account up.

examples:
  spamfilter imap --server imap.example.org --login ada --password-file ~/.imap --dry-run
  spamfilter imap --server imap.example.org --login ada --password-command 'pass show mail'
"""

import argparse
from contextlib import closing

from spamfilter.cli import options
from spamfilter.config.settings import THRESHOLDS
from spamfilter.daemon.supervisor import Daemon
from spamfilter.engine.reporter import for_command
from spamfilter.errors import ConfigError, SpamfilterError
from spamfilter.sorting import accounts
from spamfilter.system.terminal import complain

_ACCOUNT = """server user password_file password_command token_command tls ca junk ham sent unsure
    rescue daily_mb""".split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_account(parser, *_ACCOUNT)
    options.add_settings(parser, "settle_days", "learn_guesses", "log_format", *THRESHOLDS)
    parser.add_argument("--once", action="store_true", help="make one pass, and exit")
    doc = "say what would be moved; learn and move nothing"
    parser.add_argument("--dry-run", action="store_true", help=doc)


def run(args: argparse.Namespace) -> int:
    """One account's trouble stops no other."""
    is_once, errors = args.once or args.dry_run, []
    with for_command(options.engine_of(args), dry_run=args.dry_run) as reporter:
        if not (found := reporter.engine.settings.all_accounts()):
            raise ConfigError("name the account with --server HOST and --login NAME")
        for account in found:
            try:
                if is_once:
                    with closing(
                        accounts.AccountFilter(account, reporter, dry_run=args.dry_run)
                    ) as running:
                        running.once()
                elif len(found) == 1:  # a mistake that leaves nothing to do should end it
                    with accounts.opened(account, reporter.engine):
                        pass
            except SpamfilterError as error:
                complain(f"{account.name}: {error}" if len(found) > 1 else str(error))
                errors.append(error)
    if is_once or any(isinstance(error, ConfigError) for error in errors):
        return max((error.exit_code for error in errors), default=0)
    Daemon(lambda: options.only_for(args, accounts=True), args.user).run()
    return 0
