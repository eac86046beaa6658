"""Which mailboxes Postfix, where it stores mail itself, can safely hand to Dovecot and its Sieve.

A mailbox is handed over only if Dovecot would store its mail in the same place. Catch-alls,
aliases, accounts with a command of their own and whatever else Postfix knows stay with Postfix.
"""

import os
import pwd
from typing import NamedTuple

from spamfilter.config import postfix
from spamfilter.mail.people import domain_of
from spamfilter.setup.site.dovecot import Dovecot, is_a_persons

_READ = """virtual_mailbox_maps virtual_mailbox_base transport_maps mailbox_transport_maps
    mailbox_command_maps home_mailbox mail_spool_directory recipient_delimiter""".split()


class Handover(NamedTuple):
    keys: list[str]  # the mailboxes, spelled as keys of a Postfix table
    left: list[str]
    is_bare: bool  # whether Dovecot's user names have no domain
    delimiter: str
    extending: list[str]  # those left whose names Postfix would take for another's with an ending


def of_virtual_users(folder: str, dovecot: Dovecot, is_bare: bool) -> Handover:
    now = postfix.settings_in(folder, *_READ)
    maps = postfix.words(now["virtual_mailbox_maps"])
    keys = postfix.keys_of(folder, maps)
    # A table in SQL or LDAP cannot be listed, but it can be asked about Dovecot's users.
    known = [*dovecot.users, *(dovecot.maildirs.names() if dovecot.maildirs else ())]
    found = postfix.look_up(folder, maps, [key for key in keys + known if "@" in key])
    names = [*found, *map(domain_of, found)]
    routes = postfix.look_up(folder, postfix.words(now["transport_maps"]), names)
    places = {
        address: f"{now['virtual_mailbox_base']}/{path}"
        for address, path in found.items()
        if (routes.get(address) or routes.get(domain_of(address), "virtual:")) == "virtual:"
    }
    return _checked(dovecot, places, [*found], is_bare, now["recipient_delimiter"])


def of_accounts(folder: str, dovecot: Dovecot) -> Handover:
    now = postfix.settings_in(folder, *_READ)
    accounts = [*filter(is_a_persons, pwd.getpwall())]
    names = [account.pw_name for account in accounts]
    maps = postfix.words(f"{now['mailbox_transport_maps']} {now['mailbox_command_maps']}")
    own_ways, inside = postfix.look_up(folder, maps, names), now["home_mailbox"]
    # To lock an mbox in the spool, Dovecot needs its group, unless anyone may write there.
    spool = now["mail_spool_directory"]
    can_lock = bool(dovecot.value("mail_privileged_group") or dovecot.value("mail_access_groups"))
    can_lock |= os.path.isdir(spool) and bool(os.stat(spool).st_mode & 0o002)
    places = {
        x.pw_name: f"{x.pw_dir}/{inside}" if inside else f"{spool}/{x.pw_name}"
        for x in accounts
        if x.pw_name not in own_ways and (inside or can_lock)
    }
    return _checked(dovecot, places, names, True, now["recipient_delimiter"])


def _checked(
    dovecot: Dovecot, places: dict[str, str], names: list[str], is_bare: bool, delimiter: str
) -> Handover:
    def is_safe(name: str) -> bool:
        local = name.partition("@")[0]
        if name not in places or not local or any(x in local for x in f"{delimiter} "):
            return False
        login = local if is_bare else name
        theirs = dovecot.ask("mailbox", "path", "-t", "mailbox", "-u", login, "INBOX")
        return [*map(os.path.realpath, theirs)] == [os.path.realpath(places[name])]

    safe = {name for name in names if is_safe(name)}
    extending = sorted(x for x in places if "@" in x and {*x.partition("@")[0]} & {*delimiter})
    return Handover(sorted(safe), sorted({*names} - safe), is_bare, delimiter, extending)
