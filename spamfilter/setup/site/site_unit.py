"""A site's systemd unit, with the least access that works, and starting it."""

import os
import pwd
import shutil
from contextlib import suppress

from spamfilter.config.settings import Settings
from spamfilter.errors import ConfigError
from spamfilter.setup import files
from spamfilter.setup.request import InitRequest
from spamfilter.setup.site import changes
from spamfilter.setup.site.site_settings import STORE, UNITS
from spamfilter.sorting.patterns import Maildirs
from spamfilter.system import programs

_USER = "spamfilter"
_AS_OWNER = "# The mail's owner, whom the unit keeps from writing it.\n[Service]\nUser="


def write(request: InitRequest, settings: Settings, maildirs: Maildirs) -> str:
    """Returns the account that the daemon runs as."""
    unit, account = f"{os.path.abspath(request.units)}/spamfilter.service", _USER
    files.write(unit, files.unit(request, "spamfilter.service"))
    files.write(f"{unit}.d/site.conf", _for_this_site(settings), replace=True)
    if maildirs:
        account, anyones = _owner_of_all(settings, maildirs), files.unit(request, "read-mail.conf")
        there = changes.read(path := f"{unit}.d/read-mail.conf") or ""
        is_unedited = there == anyones or (there.startswith(_AS_OWNER) and there.count("\n") == 3)
        text = anyones if account == _USER else f"{_AS_OWNER}{account}\n"
        files.write(path, text, replace=is_unedited)
    return account


def start(request: InitRequest, settings: Settings, account: str) -> bool:
    """False if no systemd reads the unit."""
    if has_systemd := _has_systemd(request):
        try:
            pwd.getpwnam(_USER)
        except KeyError:
            how = "--system", "--user-group", "--shell", "/usr/sbin/nologin", "--home-dir", STORE
            programs.output("useradd", *how, _USER)
        if not os.path.exists(settings.data_dir):
            os.makedirs(settings.data_dir)
            shutil.chown(settings.data_dir, int(account) if account.isdecimal() else account, _USER)
            os.chmod(settings.data_dir, 0o2770)
        programs.output("systemctl", "daemon-reload")
        programs.output("systemctl", "enable", "spamfilter")
        if programs.run("systemctl", "restart", "spamfilter", seconds=200).returncode:
            remedy = "`journalctl -u spamfilter` says why. Postfix and Dovecot are as they were"
            raise ConfigError(f"the daemon did not start; {remedy}")
    return has_systemd


def is_running(request: InitRequest) -> bool:
    asking = "systemctl", "is-active", "spamfilter"
    return _has_systemd(request) and not programs.run(*asking).returncode


def put_back(request: InitRequest, was_running: bool) -> None:
    """After `start`, once the config file is as it was."""
    if _has_systemd(request):
        how = ["restart"] if was_running else ["disable", "--now"]
        programs.run("systemctl", *how, "spamfilter", seconds=200)


def _has_systemd(request: InitRequest) -> bool:
    return os.path.isdir("/run/systemd/system") and os.path.abspath(request.units) == UNITS


def _for_this_site(settings: Settings) -> str:
    store = settings.data_dir.replace("%", "%%")
    lines = ["# `spamfilter init --site` rewrites this file. Put settings of your own in another."]
    lines += [
        "[Service]",
        f'Environment="SPAMFILTER_DATA_DIR={store}"',
        f'ReadWritePaths="-{store}"',
    ]
    if settings.postfix:
        lines += ["# postconf and postmap list the interfaces, and some tables are the group's."]
        lines += ["RestrictAddressFamilies=AF_NETLINK", "SupplementaryGroups=postfix"]
    return "\n".join(lines) + "\n"


def _owner_of_all(settings: Settings, maildirs: Maildirs) -> str:
    """The account to run as. If one owns all mail, as with virtual users, it is that one."""
    folders = [folder for folder in maildirs.current() if os.path.isdir(folder.name)]
    tops = filter(os.path.isdir, (os.path.dirname(x.partition("{")[0]) for x in settings.inbox))
    owners = {os.stat(path).st_uid for path in [x.name for x in folders] or tops}
    if len(owners) != 1 or owners == {0}:
        return _USER
    name = str(owner := owners.pop())
    with suppress(KeyError):
        name = pwd.getpwuid(owner).pw_name
    return _USER if any(folder.owner == name for folder in folders) else name
