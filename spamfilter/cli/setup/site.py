"""Setting up a mail server's daemon: its config file and unit, and what is left to do."""

import argparse
import os
import pwd
from contextlib import suppress

from spamfilter import config, wording
from spamfilter.cli.setup import files
from spamfilter.engine import Engine
from spamfilter.mailboxes import survey
from spamfilter.mailboxes.patterns import Maildirs

_MILTER = "127.0.0.1:11340"
_USER = "spamfilter"
_POOL = """\
Each user's lessons count only for them. To have them teach the site's model too, so that a new \
user has their help from the first message, set pool = true."""
_LEFT = """
Left to do:
{add_user}    systemctl daemon-reload
    systemctl enable --now spamfilter
    postconf -e "smtpd_milters = $(postconf -h smtpd_milters) inet:{milter}"
    postconf -e "milter_default_action = accept"
    postfix reload
{train}    spamfilter doctor
Then have Dovecot or Procmail file mail with `X-Spam: Yes` in Junk (docs/dovecot.md)."""


def run(args: argparse.Namespace) -> None:
    chosen: dict[str, object] = {"milter": _MILTER}
    if inbox := args.maildir and os.path.abspath(args.maildir):
        chosen |= {"inbox": [inbox], "spam": [f"{inbox}/.Junk"], "sent": [f"{inbox}/.Sent"]}
    given = {"spam": args.spam, "ham": args.ham}
    chosen |= {name: [*map(os.path.abspath, paths)] for name, paths in given.items() if paths}
    args.config = files.config_path(args, config.config_places()[-1])
    files.write_config(args, args.config, chosen)
    settings = config.load({"config": args.config})
    with Engine(settings) as engine:
        maildirs, has_starter = Maildirs(engine), engine.status()["starter"]
        seen = survey.Survey(survey.newest(maildirs.current()))
        owners = {os.stat(x.name).st_uid for x in maildirs.current() if os.path.isdir(x.name)}

    unit = f"{os.path.abspath(args.units)}/spamfilter.service"
    files.write(unit, files.unit(args, "spamfilter.service"))
    if maildirs:
        files.write(f"{unit}.d/read-mail.conf", _access(args, owners))
    add_user = f"    useradd --system --home-dir /var/lib/spamfilter {_USER}\n"
    with suppress(KeyError):
        add_user *= not pwd.getpwnam(_USER)
    train = "" if maildirs else "    spamfilter train --spam PATH --ham PATH\n"
    print(_LEFT.format(add_user=add_user, milter=settings.milter or _MILTER, train=train))
    if has_starter:
        print(f"Expect {wording.FIRST_DAY}.")
    pool = None if settings.pool else _POOL
    files.propose(seen.about_trial(settings), pool, seen.about_authserv(settings))


def _access(args: argparse.Namespace, owners: set[int]) -> str:
    """Where one account owns all mail, as with virtual users, being that account is enough."""
    if len(owners) == 1 and owners != {0}:
        name = str(owner := owners.pop())
        with suppress(KeyError):
            name = pwd.getpwuid(owner).pw_name
        return f"# The mail's owner, whom the unit keeps from writing it.\n[Service]\nUser={name}\n"
    return files.unit(args, "read-mail.conf")
