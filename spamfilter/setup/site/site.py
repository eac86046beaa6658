"""Setting up a mail server: the config file and unit, and the changes to Postfix and Dovecot."""

import os
import shlex
import signal

from spamfilter import config
from spamfilter.config import postfix, running
from spamfilter.config.settings import Settings
from spamfilter.engine import Engine, wording
from spamfilter.errors import ConfigError, SpamfilterError, UsageError
from spamfilter.setup import files, survey
from spamfilter.setup.request import InitRequest
from spamfilter.setup.site import applying, changes, site_settings, site_unit
from spamfilter.setup.site.applying import Server
from spamfilter.setup.site.dovecot import Dovecot
from spamfilter.sorting.patterns import Maildirs
from spamfilter.system import programs
from spamfilter.system.data_folder import DataFolder, nearest
from spamfilter.system.terminal import safe


def run(request: InitRequest) -> None:
    request.config = files.config_path(request, config.config_places()[-1])
    if request.user:
        raise UsageError("a site is for all its users; leave out --user")
    if not os.access(nearest(request.config), os.W_OK):
        raise UsageError(f"cannot write {request.config}; run this as root, or give --config")
    known = (
        config.load({"config": request.config}) if os.path.exists(request.config) else Settings()
    )
    journal = changes.ChangedFiles(f"{os.path.splitext(request.config)[0]}-changes.json")
    server = _server(request, known)
    if request.undo:
        return _undo(server, journal)
    before = changes.read(request.config)
    settings = site_settings.write(request, server, known)
    with Engine(settings) as engine:
        maildirs = Maildirs(engine)
        maildirs.verify()
        seen = survey.Survey(survey.newest(maildirs.current()))
        account = site_unit.write(request, settings, maildirs)
    try:
        plan = applying.plan(server, settings, journal)
    except SpamfilterError as error:
        if request.apply:
            changes.write({request.config: before})
            raise ConfigError(f"{error}. The config file is as it was") from None
        return print(f"\nPostfix and Dovecot cannot be set up yet: {safe(str(error))}.")
    is_changed = _show({**journal.undoing(), **plan.for_dovecot, **plan.for_postfix})
    if request.apply:
        if not (server.postfix or server.dovecot):
            raise ConfigError(
                "there is no Postfix or Dovecot to change; see docs/spamd.md for Exim"
            )
        was_running = site_unit.is_running(request)
        for number in (signal.SIGTERM, signal.SIGHUP):  # as Ctrl-C, so that the files are put back
            signal.signal(number, signal.default_int_handler)
        try:
            is_started = site_unit.start(request, settings, account)
            plan.warnings.extend(applying.apply(server, plan, journal))
        except BaseException:
            changes.write({request.config: before})
            site_unit.put_back(request, was_running)
            raise
        _report(request, settings, is_changed, is_started)
    else:
        print("\nNothing of Postfix's or Dovecot's was changed." if is_changed else "")
        print("To put all this into effect, run the same command with --apply.")
    files.propose(*(f"Note: {warning}." for warning in plan.warnings))
    files.propose(seen.about_trial(settings), seen.about_authserv(settings))


def _server(request: InitRequest, known: Settings) -> Server:
    """Find Postfix and Dovecot. A missing one is an error only if a flag or setting names it."""
    folder, named, dovecot = (
        request.flags["postfix"] or known.postfix,
        request.flags["dovecot"] or known.dovecot,
        None,
    )
    try:
        usual = folder or programs.output("postconf", "-h", "config_directory").strip()
        (version,) = postfix.settings_in(usual := os.path.abspath(usual), "mail_version").values()
        print(f"Postfix {version}, in {safe(folder := usual)}, as postconf has it.")
    except SpamfilterError as error:
        if folder:
            raise ConfigError(f"{error}; check --postfix") from None
        print(f"Found no Postfix: {safe(str(error))}.")
    try:
        dovecot = Dovecot(named and os.path.abspath(named))
        print(f"Dovecot {dovecot.version}, in {safe(dovecot.config)}, as doveconf has it.")
    except SpamfilterError as error:
        if named:
            raise ConfigError(f"{error}; check --dovecot") from None
        print(f"Found no Dovecot, so nothing will file spam: {safe(str(error))}.")
    return Server(folder, dovecot)


def _show(wanted: changes.Files) -> bool:
    differences = {path: changes.difference(path, text) for path, text in wanted.items()}
    for path, lines in differences.items():
        if lines:
            print(f"\n{safe(path)}{'' if os.path.exists(path) else ', a new file'}:")
            print("\n".join(f"  {safe(x.expandtabs())}" for x in lines if not x.startswith("@@")))
    return any(differences.values())


def _report(request: InitRequest, settings: Settings, is_changed: bool, is_started: bool) -> None:
    if is_changed:
        print(f"\nMade those changes. Each file has a copy that ends in {changes.COPY},")
        print("and `spamfilter init --site --undo` takes them back.")
    else:
        print("\nPostfix and Dovecot needed no change.")
    if is_started:
        folder = DataFolder(settings.data_dir)
        link = running.page_link(folder, running.find(folder))
        print("The daemon is running." + (f" Its page is {link}" if link else ""))
    else:
        print("No systemd took the unit. Start the daemon, or restart it, with:")
        print(f"    {shlex.join(files.command(request, 'serve'))}")
    if settings.starter != "none" and settings.model == "default":
        print(f"With no mail to learn from, expect {wording.FIRST_DAY}.")
    print("To prove the whole chain with one user's address:")
    print(f"    {shlex.join(files.command(request, 'doctor'))} --to ADDRESS")


def _undo(server: Server, journal: changes.ChangedFiles) -> None:
    if not _show(journal.undoing()):
        print("There is no change to take back.")
    if applying.undo(server, journal):
        print("\nTook the changes back. The config file and the lessons are kept.")
        print("To stop the daemon too: systemctl disable --now spamfilter")
