"""The files that make Dovecot file spam, and report moves where no watcher can see them.

All are in a folder of their own, and one line at the end of Dovecot's config file includes them.
"""

import os
import shlex
from importlib.resources import files
from itertools import count

from spamfilter.config.settings import Settings
from spamfilter.errors import ConfigError
from spamfilter.processes import programs
from spamfilter.server.changes import Journal
from spamfilter.server.dovecot import Dovecot
from spamfilter.server.handover import Handover

GROUP = "spamfilter"
_TEACH = "spamfilter-teach"


def wanted(
    dovecot: Dovecot, journal: Journal, settings: Settings, handover: Handover | None, lmtp: str
) -> dict[str, str]:
    """The text of each file, by path. `lmtp` is the socket by which Postfix hands over mail."""
    if not programs.find("sievec"):
        raise ConfigError("Dovecot has no Sieve to file spam with; install dovecot-sieve")
    folder = f"{os.path.dirname(dovecot.config)}/spamfilter"
    texts = {f"{folder}/file.sieve": _script("file.sieve", dovecot)}
    lines = ["# `spamfilter init --site` writes this file.", *_filing(dovecot, folder)]
    if settings.spamd.startswith("unix:") and not settings.spam:
        if not (spamc := programs.find("spamc")):
            raise ConfigError("Dovecot needs spamc to report moves in this mail; install spamc")
        pipes = dovecot.value("sieve_pipe_bin_dir", *["plugin"] * (not dovecot.is_24)) or folder
        texts |= {f"{folder}/{x}": _script(x, dovecot) for x in ("spam.sieve", "ham.sieve")}
        command = shlex.join([spamc, "-U", settings.spamd.removeprefix("unix:")])
        texts[f"{pipes}/{_TEACH}"] = _script(_TEACH, dovecot).replace("spamc -U SOCKET", command)
        lines += (_reporting_24 if dovecot.is_24 else _reporting_23)(dovecot, folder, pipes)
    if handover:
        lines += _receiving(dovecot, lmtp, handover)
    main = (journal.without_ours(dovecot.config) or "").removesuffix("\n")
    texts[f"{folder}/dovecot.conf"] = "\n".join(lines) + "\n"
    return texts | {dovecot.config: f"{main}\n!include_try {folder}/dovecot.conf\n"}


def _script(name: str, dovecot: Dovecot) -> str:
    text = files(__package__).joinpath("scripts", name).read_text("utf-8")
    for folder in ("Spam", "Archive", "Ham"):
        text = text.replace(f'"{folder}"', f'"{dovecot.prefix}{folder}"')
    return text.replace('"Junk"', f'"{dovecot.junk}"')


def _block(heading: str, *lines: str) -> list[str]:
    return [f"{heading} {{", *(f"  {line}" for line in lines), "}"]


def _plugin(dovecot: Dovecot, protocol: str, name: str) -> list[str]:
    if dovecot.is_24:
        return _block(f"protocol {protocol}", *_block("mail_plugins", f"{name} = yes"))
    return _block(f"protocol {protocol}", f"mail_plugins = $mail_plugins {name}")


def _free(dovecot: Dovecot, folder: str, *names: str) -> bool:
    """Whether these numbered settings of version 2.3 are unused, or used only by us."""
    values = [dovecot.value(name, "plugin") for name in names]
    return not any(values) or any(f"{folder}/" in value for value in values)


def _filing(dovecot: Dovecot, folder: str) -> list[str]:
    # Subscribe users to Junk, or they would not see mail that is wrongly filed there.
    junk = _block(
        f'mailbox "{dovecot.marked("Junk")[0]}"', "auto = subscribe", r"special_use = \Junk"
    )
    lines = _block(dovecot.namespace, "inbox = yes", *junk)
    lines += _plugin(dovecot, "lmtp", "sieve") + _plugin(dovecot, "lda", "sieve")
    if dovecot.is_24:
        return lines + _block(
            "sieve_script file-spam", "type = before", f"path = {folder}/file.sieve"
        )
    names = (f"sieve_before{number if number > 1 else ''}" for number in count(1))
    name = next(name for name in names if _free(dovecot, folder, name))
    return lines + _block("plugin", f"{name} = {folder}/file.sieve")


def _reporting_23(dovecot: Dovecot, folder: str, pipes: str) -> list[str]:
    def with_more(name: str, more: str) -> str:
        words = dict.fromkeys(f"{dovecot.value(name, 'plugin')} {more}".split())
        return f"{name} = {' '.join(words)}"

    lines = [
        with_more("sieve_plugins", "sieve_imapsieve sieve_extprograms"),
        with_more("sieve_global_extensions", "+vnd.dovecot.pipe +vnd.dovecot.environment"),
        f"sieve_pipe_bin_dir = {pipes}",
    ]
    rules = [  # Outlook and offlineimap move a message by APPEND
        {"name": "*", "causes": "COPY APPEND", "before": f"file:{folder}/spam.sieve"},
        {"name": "INBOX", "causes": "APPEND", "before": f"file:{folder}/ham.sieve"},
        *(
            {"name": "*", "from": f"{x}*", "causes": "COPY", "before": f"file:{folder}/ham.sieve"}
            for x in _spam_folders(dovecot)
        ),
    ]
    stems = (f"imapsieve_mailbox{number}" for number in count(1))
    free = (x for x in stems if _free(dovecot, folder, f"{x}_name", f"{x}_before"))
    for rule, stem in zip(rules, free, strict=False):
        lines += [f"{stem}_{name} = {value}" for name, value in rule.items()]
    plugin = _plugin(dovecot, "imap", "imap_sieve")
    return [
        *plugin,
        *_block("protocol imap", f"mail_access_groups = $mail_access_groups {GROUP}"),
        *_block("plugin", *lines),
    ]


def _reporting_24(dovecot: Dovecot, folder: str, pipes: str) -> list[str]:
    def script(name: str, cause: str, label: str) -> list[str]:
        facts = "type = before", f"cause = {cause}", f"path = {folder}/{label}.sieve"
        return _block(f"sieve_script {name}", *facts)

    lines = _block("mail_access_groups", f"{GROUP} = yes") + _plugin(dovecot, "imap", "imap_sieve")
    lines += _block("sieve_plugins", "sieve_imapsieve = yes", "sieve_extprograms = yes")
    extensions = "vnd.dovecot.pipe = yes", "vnd.dovecot.environment = yes"
    lines += [*_block("sieve_global_extensions", *extensions), f"sieve_pipe_bin_dir = {pipes}"]
    lines += script("teach-spam", "copy append", "spam")
    for name in _spam_folders(dovecot):
        lines += _block(f'imapsieve_from "{name}"', *script("teach-ham", "copy", "ham"))
    return lines + _block("mailbox INBOX", *script("teach-appended", "append", "ham"))


def _spam_folders(dovecot: Dovecot) -> list[str]:
    return [*dict.fromkeys([dovecot.junk, dovecot.prefix + "Spam"])]


def _receiving(dovecot: Dovecot, socket: str, handover: Handover) -> list[str]:
    if "lmtp" not in dovecot.run("doveconf", "protocols"):
        problem = "Postfix stores the mail itself, so no Sieve script could file it"
        raise ConfigError(f"{problem}; install dovecot-lmtpd, to have Dovecot store it")
    formats = ("%{user | lower}", "%{user | username | lower}") if dovecot.is_24 else ("%Lu", "%Ln")
    listener = _block(f"unix_listener {socket}", "mode = 0600", "user = postfix")
    names = f"auth_username_format = {formats[handover.is_bare]}"
    delimiter = f"recipient_delimiter = {handover.delimiter}"
    return _block("service lmtp", *listener) + _block("protocol lmtp", names, delimiter)
