"""The files that make Dovecot file spam by each recipient's own verdict, and report moves where no
watcher can see them.

All are in a folder of their own, and one line at the end of Dovecot's config file includes them.
"""

import json
import os
import re
import shlex
from importlib.resources import files

from spamfilter.config.addresses import Address
from spamfilter.config.settings import Settings
from spamfilter.errors import ConfigError
from spamfilter.mailboxes import names
from spamfilter.setup.site.changes import ChangedFiles
from spamfilter.setup.site.doveconf import DELIVERY, SIEVE_LISTS
from spamfilter.setup.site.dovecot import Dovecot
from spamfilter.setup.site.handover import Handover
from spamfilter.system import programs

_PROGRAMS = {"filter": "spamfilter-stamp", "pipe": "spamfilter-teach"}  # by Sieve's command
_UNNAMED = "namespace"  # such a block cannot be added to: a second one makes a second namespace


def wanted(
    dovecot: Dovecot,
    journal: ChangedFiles,
    settings: Settings,
    handover: Handover | None,
    lmtp: str,
) -> dict[str, str]:
    """The text of each file, by path. `lmtp` is the socket by which Postfix hands over mail."""
    if not programs.find("sievec"):
        raise ConfigError("Dovecot has no Sieve to file spam with; install dovecot-sieve")
    folder = _folder_of(dovecot)
    filing = _script("file.sieve", dovecot)
    texts = {f"{folder}/file.sieve": filing}
    lines = ["# `spamfilter init --site` writes this file.", *_filing(dovecot, folder)]
    if settings.sieve:
        if not (spamc := programs.find("spamc")):
            raise ConfigError("Dovecot's Sieve needs spamc to reach the daemon; install spamc")
        commands = ["filter"] if settings.spam else ["filter", "pipe"]
        client = shlex.join([spamc, "-U", Address.parse(settings.sieve).path])
        for command in commands:
            script = _script(_PROGRAMS[command], dovecot).replace("spamc -U SOCKET", client)
            texts[program(dovecot, command)] = script
        requires, _, rules = filing.partition("\n")
        texts[f"{folder}/file.sieve"] = f"{requires}\n{_script('own.sieve', dovecot)}{rules}"
        lines += _running(dovecot, commands)
        if not settings.spam:
            texts[f"{folder}/moves.sieve"] = _script("moves.sieve", dovecot)
            lines += _reporting(dovecot, folder)
    if handover:
        lines += _receiving(dovecot, lmtp, handover)
    main = (journal.without_ours(dovecot.config) or "").removesuffix("\n")
    texts[f"{folder}/dovecot.conf"] = "\n".join(lines) + "\n"
    return texts | {dovecot.config: f"{main}\n!include_try {folder}/dovecot.conf\n"}


def program(dovecot: Dovecot, command: str) -> str:
    """The path of our program for this command. Sieve runs them from one folder only."""
    folder = dovecot.anywhere(f"sieve_{command}_bin_dir") or _folder_of(dovecot)
    return f"{folder}/{_PROGRAMS[command]}"


def _folder_of(dovecot: Dovecot) -> str:
    return f"{os.path.dirname(dovecot.config)}/spamfilter"


def _script(name: str, dovecot: Dovecot) -> str:
    def marked(use: str) -> list[str]:
        return [re.sub("^INBOX[./]", "", folder) for folder in dovecot.marked(use)]

    values = {
        '"Junk"': dovecot.junk,
        "PREFIXES": _spellings([f"{x}*" for x in ("INBOX.", "INBOX/", dovecot.prefix) if x]),
        "SPAM_FOLDERS": _spellings([*marked("Junk"), *names.of_use("spam")]),
        "GOOD_FOLDERS": _spellings(["INBOX", *marked("Archive"), *names.of_use("archive")]),
    }
    text = files(__package__).joinpath("scripts", name).read_text("utf-8")
    return re.sub("|".join(values), lambda x: json.dumps(values[x[0]], ensure_ascii=False), text)


def _spellings(folders: list[str]) -> list[str]:
    """Each as Sieve's `:lower` may leave it, which changes only ASCII letters."""
    forms = (form for x in folders for form in (x, x.capitalize(), x.title(), x.upper()))
    return [*dict.fromkeys(os.fsdecode(os.fsencode(form).lower()) for form in forms)]


def _block(heading: str, *lines: str) -> list[str]:
    return [f"{heading} {{", *(f"  {line}" for line in lines), "}"]


def _plugin(dovecot: Dovecot, protocol: str, name: str) -> list[str]:
    if dovecot.is_24:
        return _block(f"protocol {protocol}", *_block("mail_plugins", f"{name} = yes"))
    return _block(f"protocol {protocol}", f"mail_plugins = $mail_plugins {name}")


def _number(dovecot: Dovecot, folder: str, protocol: str, *names: str) -> str:
    """The number for our script in a series of 2.3's settings, which ends at its first gap."""

    def values(number: str) -> str:
        found = [name.format(number) for name in names]
        own = (dovecot.value(x, f"protocol {protocol}", "plugin") for x in found)
        return " ".join(x or dovecot.value(y, "plugin") for x, y in zip(own, found, strict=True))

    numbers = ["" if names[0].endswith("}") else "1", *map(str, range(2, 100))]
    taken = [x for x in numbers if values(x).strip() and f"{folder}/" not in values(x)]
    free = next(number for number in numbers if number not in taken)
    if not values(free).strip() and (beyond := taken[numbers.index(free) :]):
        problem = f"{names[0].format(beyond[0])} is unused, since no {names[0].format(free)} is set"
        raise ConfigError(f"{problem}, and ours would wake it; remove it, or give it that name")
    return free


def warnings(dovecot: Dovecot) -> list[str]:
    found = []
    if dovecot.namespace == _UNNAMED and not dovecot.mailbox_blocks("Junk"):
        problem = "the inbox's namespace has no name, so Junk is made when the first spam comes"
        lines = " / ".join(map(str.strip, _junk_block(dovecot)))
        remedy = f"for mail readers to know it, put these four lines in that block: {lines}"
        found.append(f"{problem}; {remedy}")
    if own := [user for user in dovecot.people() if "sieve_before" in dovecot.fields(user)]:
        problem = f"the user database gives {own[0]} a sieve_before, which may hide ours"
        remedy = f"add sieve_before2={_folder_of(dovecot)}/file.sieve to each such entry"
        found.append(f"{problem}; if their spam is not filed, {remedy}")
    return found


def _junk_block(dovecot: Dovecot) -> list[str]:
    """Users are subscribed to Junk, or they would not see mail that is wrongly filed there."""
    name = dovecot.marked("Junk")[0]
    key = dovecot.mailbox_blocks("Junk").get(name, name).removeprefix("mailbox ").strip('"')
    named = [] if key == name else [f'name = "{name}"']  # or our heading would rename it
    return _block(f'mailbox "{key}"', *named, "auto = subscribe", r"special_use = \Junk")


def _filing(dovecot: Dovecot, folder: str) -> list[str]:
    if dovecot.namespace == _UNNAMED:
        lines = ["lda_mailbox_autosubscribe = yes"]
    else:
        lines = _block(dovecot.namespace, "inbox = yes", *_junk_block(dovecot))
    lines += _plugin(dovecot, "lmtp", "sieve") + _plugin(dovecot, "lda", "sieve")
    if dovecot.is_24:
        return lines + _block(
            "sieve_script file-spam", "type = before", f"path = {folder}/file.sieve"
        )
    numbers = {x: _number(dovecot, folder, x, "sieve_before{}") for x in ("", *DELIVERY)}
    for protocol, number in numbers.items():
        setting = _block("plugin", f"sieve_before{number} = {folder}/file.sieve")
        if not protocol:
            lines += setting
        elif number != numbers[""]:
            lines += _block(f"protocol {protocol}", *setting)
    return lines


def _running(dovecot: Dovecot, commands: list[str]) -> list[str]:
    """Let our scripts run programs, also under a protocol whose own lists hide the global ones."""
    folders = [f"sieve_{x}_bin_dir = {os.path.dirname(program(dovecot, x))}" for x in commands]
    lines = folders if dovecot.is_24 else _block("plugin", *folders)
    lines += _extending(dovecot, "", commands)
    for protocol in (*DELIVERY, "imap"):
        own = (x for x in dovecot.settings if x.within[:1] == (f"protocol {protocol}",))
        if any({x.name, *x.within} & {*SIEVE_LISTS} for x in own):
            lines += _block(f"protocol {protocol}", *_extending(dovecot, protocol, commands))
    return lines


def _extending(dovecot: Dovecot, protocol: str, commands: list[str]) -> list[str]:
    """An extension that is made global is taken from users, so one that they have stays theirs."""
    now = {name: dovecot.sieve_list(name, protocol) for name in SIEVE_LISTS}
    plugins = ["sieve_extprograms", *(["sieve_imapsieve"] if "pipe" in commands else [])]
    of_users = {name.removeprefix("+") for name in now["sieve_extensions"]}
    of_users -= {name.removeprefix("+") for name in now["sieve_global_extensions"]}
    is_ours = {f"vnd.dovecot.{x}": f"vnd.dovecot.{x}" not in of_users for x in commands}
    if dovecot.is_24:
        switches = (f"{name} = {'yes' if is_ours[name] else 'no'}" for name in is_ours)
        lines = _block("sieve_plugins", *(f"{name} = yes" for name in plugins))
        return lines + _block("sieve_global_extensions", *switches)
    added = {"sieve_plugins": plugins}
    added["sieve_global_extensions"] = [f"+{name}" for name in is_ours if is_ours[name]]
    lines = [f"{name} = {' '.join(dict.fromkeys(now[name] + added[name]))}" for name in added]
    return _block("plugin", *lines)


def _reporting(dovecot: Dovecot, folder: str) -> list[str]:
    """Outlook and offlineimap move a message by APPEND."""
    lines, path = _plugin(dovecot, "imap", "imap_sieve"), f"{folder}/moves.sieve"
    if dovecot.is_24:
        facts = "type = before", "cause = copy append", f"path = {path}"
        return lines + _block("sieve_script teach-moves", *facts)
    stem = "imapsieve_mailbox{}"
    stem = stem.format(_number(dovecot, folder, "imap", f"{stem}_name", f"{stem}_before"))
    rule = {"name": "*", "causes": "COPY APPEND", "before": f"file:{path}"}
    return lines + _block("plugin", *(f"{stem}_{name} = {value}" for name, value in rule.items()))


def _receiving(dovecot: Dovecot, socket: str, handover: Handover) -> list[str]:
    if "lmtp" not in dovecot.run("doveconf", "protocols"):
        problem = "Postfix stores the mail itself, so no Sieve script could file it"
        raise ConfigError(f"{problem}; install dovecot-lmtpd, to have Dovecot store it")
    formats = ("%{user | lower}", "%{user | username | lower}") if dovecot.is_24 else ("%Lu", "%Ln")
    listener = _block(f"unix_listener {socket}", "mode = 0600", "user = postfix")
    names = f"auth_username_format = {formats[handover.is_bare]}"
    delimiter = f"recipient_delimiter = {handover.delimiter}"
    return _block("service lmtp", *listener) + _block("protocol lmtp", names, delimiter)
