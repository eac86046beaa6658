"""A site's config file. A new site gets all that it needs; one that runs changes only by flags."""

import os
import socket
from itertools import count

from spamfilter import config
from spamfilter.config.owners import EVERYONE
from spamfilter.config.settings import COMMON, Settings
from spamfilter.daemon.sockets import RUNTIME
from spamfilter.engine import Engine
from spamfilter.mailboxes import finding
from spamfilter.setup import files
from spamfilter.setup.request import InitRequest
from spamfilter.setup.site import for_postfix
from spamfilter.setup.site.applying import Server
from spamfilter.setup.site.dovecot import Dovecot
from spamfilter.setup.site.mail_location import MaildirPaths
from spamfilter.system import programs
from spamfilter.system.terminal import safe

FLAGS = "milter sieve web history postfix dovecot ignore_domain mail_accounts".split()
STORE, UNITS = "/var/lib/spamfilter", "/etc/systemd/system"
_MILTER, _WEB = 11_340, 8_025
_SETTLE_DAYS = 2  # a new site has no good mail to compare its spam with until then
_SAMPLE = 200  # maildirs
_OFFERS = {
    "pool": "--pool, so that users' lessons protect one another",
    "history": "--history, so that `spamfilter log` can say what became of mail",
    "dns": "--dns system, to check SPF, DKIM and DMARC",
    "postfix": "--postfix {}, so that its aliases count",
    "web": "--web {}, for the review page",
    "inbox": "--maildir '{}', to learn from moves",
    "ham": "--maildir '{}', to learn from Archive too",
}
_BLOCKLISTS = {"address_blocklists": "zen.spamhaus.org", "domain_blocklists": "dbl.spamhaus.org"}
_TERMS = (
    "Spamhaus's lists are free only for small, non-commercial use through your own resolver, and "
    "each query tells them of a host or a domain in your mail."
)
Values = dict[str, object]


def write(request: InitRequest, server: Server, known: Settings) -> Settings:
    """Returns the settings as --apply leaves them."""
    names = [name for name in (*COMMON, *FLAGS, "spam", "ham") if request.flags[name] is not None]
    checked = config.combine("", b"", {}, {name: request.flags[name] for name in names})
    given: Values = {name: getattr(checked, name) for name in names}
    if request.blocklists:
        lists = {x: (*dict.fromkeys([*getattr(known, x), y]),) for x, y in _BLOCKLISTS.items()}
        given = lists | {"dns": known.dns or "system"} | given
    layout = server.dovecot.maildirs if server.dovecot else None
    if request.maildir:
        inbox = os.path.abspath(request.maildir)
        layout = layout if layout and layout.inbox == inbox else MaildirPaths(inbox, f"{inbox}/.")
        given = _folders(layout, server.dovecot) | given
    store = str(given.get("data_dir") or _store())
    usual, for_sieve = _usual(server, layout, store), _for_sieve(request, server.dovecot, store)
    is_running = known.takes_mail
    if is_running and request.maildir and usual["ignore_domain"] and known.postfix:
        given = {"ignore_domain": True} | given
    defaults = usual | for_sieve if not is_running else for_sieve if request.apply else {}
    files.set_config(request, given, defaults=defaults)
    now = config.load({"config": request.config})
    if (now.postfix, now.ignore_domain) != (known.postfix, known.ignore_domain):
        _keep_names(request, now)
    offers = [x for x in _OFFERS if usual.get(x) and not getattr(now, x) and x not in given]
    if is_running and offers:
        print("A config file that is in use changes only by flags. A new site would have:")
        for name in offers:
            value = layout.inbox if layout and name in ("inbox", "ham") else usual[name]
            print(f"    {safe(_OFFERS[name].format(value))}")
    _about_lookups(now, is_chosen=request.blocklists)
    if defaults or now.sieve or "sieve" in given:
        return now
    return config.load({"config": request.config, **for_sieve})


def _about_lookups(settings: Settings, *, is_chosen: bool) -> None:
    if settings.dns:
        print(f"SPF, DKIM and DMARC are checked, since dns = {files.toml(settings.dns)}.")
    if is_chosen:
        print(_TERMS)
    elif not (settings.address_blocklists or settings.domain_blocklists):
        print(f"To catch more from the first day, add --blocklists. {_TERMS}")


def _store() -> str:
    return os.path.abspath(os.environ.get("SPAMFILTER_DATA_DIR") or STORE)


def _usual(server: Server, layout: MaildirPaths | None, store: str) -> Values:
    values: Values = {"data_dir": store, "pool": True, "history": True, "dns": "system"}
    values |= {"milter": _free_address(_MILTER), "web": _free_address(_WEB)}
    values |= {"postfix": server.postfix, "dovecot": server.dovecot and server.dovecot.config}
    if layout:
        values |= _folders(layout, server.dovecot) | {"settle_days": _SETTLE_DAYS}
    names = layout.names() if layout else []
    names = names or (server.dovecot.people() if server.dovecot else [])
    is_bare = not any("@" in name for name in names) and bool(names or layout)
    is_bare &= not (layout and "{domain}" in layout.inbox)
    has_domains = not server.postfix or for_postfix.has_virtual_users(server.postfix)
    return values | {"ignore_domain": is_bare and has_domains}


def _for_sieve(request: InitRequest, dovecot: Dovecot | None, store: str) -> Values:
    """Every account must reach the socket, so it is not in the store."""
    if not dovecot or (dovecot.maildirs and not programs.find("spamc")):
        return {}
    is_usual = os.path.abspath(request.units) == UNITS
    path = f"{RUNTIME}/sieve.sock" if is_usual else f"{store}.sock"
    return {"sieve": f"unix:{path}", "mail_accounts": dovecot.mail_accounts()}


def _folders(layout: MaildirPaths, dovecot: Dovecot | None) -> Values:
    """The folders to watch: those that Dovecot marks, and those that mail readers have made."""
    found: dict[str, list[str]] = {"inbox": [layout.inbox]}
    for role, use in (("spam", "Junk"), ("ham", "Archive"), ("sent", "Sent")):
        found[role] = [*map(layout.folder, dovecot.marked(use) if dovecot else [use])]
    for inbox in filter(os.path.isdir, layout.found()[:_SAMPLE]):
        mailbox = finding.find(inbox)
        for role in ("spam", "ham", "sent"):
            paths = (os.path.relpath(path, inbox) for path in getattr(mailbox, role))
            found[role] += (os.path.normpath(f"{layout.inbox}/{path}") for path in paths)
    return {role: (*dict.fromkeys(paths),) for role, paths in found.items()}


def _free_address(first: int) -> str:
    for port in count(first):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)):
                break
    return f"127.0.0.1:{port}"


def _keep_names(request: InitRequest, settings: Settings) -> None:
    """Lessons under ada@example.org must not be left behind now that her mailbox is called ada."""
    with Engine(settings) as engine:
        owners = engine.overview(EVERYONE).users()
        renamed = {engine.directory.holder(owner): owner for owner in sorted(owners)}
    if kept := {str(new): str(old) for new, old in renamed.items() if new not in owners}:
        files.set_config(request, {"aliases": settings.aliases | kept}, defaults={})
