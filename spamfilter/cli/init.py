"""It moves mail, and changes Postfix and Dovecot, only if you say so. It is safe to
run again: with --site, the flags that you give then change the config file.

examples:
  spamfilter init                     finds your maildir, or else asks for an account
  spamfilter init --maildir ~/Mail/work
  spamfilter init --spam ~/mail/junk.mbox --ham ~/mail/archive.mbox
  spamfilter init --account           asks for the address and the password
  spamfilter init --login ada@example.org --server imap.example.org --password-command 'pass mail'
  spamfilter init --site              shows what it would change in Postfix and Dovecot
  spamfilter init --site --apply --blocklists
  spamfilter init --site --apply --no-pool --maildir '/srv/mail/{domain}/{user}'
"""

import argparse
from typing import Any

from spamfilter import config
from spamfilter.cli import options
from spamfilter.errors import UsageError
from spamfilter.setup import account, maildir
from spamfilter.setup.request import InitRequest
from spamfilter.setup.site import site, site_settings

_SWITCHES = ("pool", "trial", "history", "ignore_domain")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    doc = "your maildir (default: $MAILDIR, ~/Maildir, ~/.maildir, ~/Mail or ~/mail)"
    options.add_paths(parser, "--maildir", doc, metavar="DIR")
    for label in ("spam", "ham"):
        doc = f"where your {label} is, if not found"
        options.add_paths(parser, f"--{label}", doc, action="extend", nargs="+")
    group = parser.add_argument_group("for an account at a provider; what is not given is asked")
    group.add_argument("--account", action="store_true", help="set one up")
    options.add_account(group, *account.FLAGS)
    group.add_argument("--yes", action="store_true", help="learn every folder, and move the spam")
    group = parser.add_argument_group("for a mail server; --maildir may hold {user} and {domain}")
    group.add_argument("--site", action="store_true", help="write its config file and unit")
    change = group.add_mutually_exclusive_group()
    doc = "change Postfix and Dovecot too, and start the daemon"
    change.add_argument("--apply", action="store_true", help=doc)
    change.add_argument("--undo", action="store_true", help="take those changes back")
    doc = "ask the usual public blocklists, under their terms"
    group.add_argument("--blocklists", action="store_true", help=doc)
    options.add_settings(group, *site_settings.FLAGS)
    for name in _SWITCHES:
        how: dict[str, Any] = {"dest": name, "action": "store_false", "default": None}
        group.add_argument(f"--no-{name.replace('_', '-')}", help="turn that off", **how)
    doc = "where the unit goes (default: %(default)s)"
    options.add_paths(group, "--units", doc, metavar="DIR", default=site_settings.UNITS)


def run(args: argparse.Namespace) -> None:
    flags = {name: getattr(args, name, None) for name in config.FIELDS}
    request = InitRequest(args.config or "", flags, args.user, args.maildir, args.units)
    request.account, request.yes = args.account, args.yes
    request.apply, request.undo, request.blocklists = args.apply, args.undo, args.blocklists
    if args.site:
        return site.run(request)
    is_given = any(flags[name] is not None for name in site_settings.FLAGS)
    if args.apply or args.undo or args.blocklists or is_given:
        raise UsageError("that flag is for a mail server; add --site")
    if args.account or args.imap_server or args.imap_user:
        return account.run(request)
    found = maildir.find(request)
    return maildir.run(request, found) if found else account.in_place_of_a_maildir(request)
