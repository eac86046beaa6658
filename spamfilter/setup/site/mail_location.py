"""Where Dovecot's settings put users' maildirs, as patterns with `{user}` and `{domain}`."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from spamfilter.config.places import users_in

_VARIABLE = re.compile(r"%L?([undh])|%\{([\w |]+)\}")
_MEANINGS = {"u": "user", "n": "username", "d": "domain", "h": "home"}
# What version 2.4 calls the options of 2.3's `mail_location`.
_OPTIONS = {
    "INBOX": "mail_inbox_path",
    "LAYOUT": "mailbox_list_layout",
    "DIRNAME": "mailbox_directory_name",
    "FULLDIRNAME": "mailbox_directory_name",
    "MAILBOXDIR": "mailbox_root_directory_name",
    "UTF-8": "mailbox_list_utf8",
}


class MaildirPaths(NamedTuple):
    inbox: str
    before_a_name: str  # what precedes a folder's name in its path
    after_a_name: str = ""
    separator: str = ""  # between the levels of a name, if that differs from the disk's
    is_utf8: bool = False

    def folder(self, name: str) -> str:
        from imapclient import imap_utf7

        if self.separator:
            name = name.replace(self.separator, self.before_a_name[-1])
        stored = name if self.is_utf8 else str(imap_utf7.encode(name).decode())
        return self.before_a_name + stored + self.after_a_name

    def found(self) -> list[str]:
        return [path for path, _ in users_in(self.inbox)]

    def names(self) -> list[str]:
        """The names of the users who have a maildir."""
        return [name for _, name in users_in(self.inbox)]


def in_words_of_24(location: str) -> dict[str, str]:
    """The settings that a `mail_location` of version 2.3 stands for."""
    driver, path, *options = f"{location}:".split(":")
    pairs = (option.partition("=") for option in options)
    found = {_OPTIONS[x]: value if equals else "yes" for x, equals, value in pairs if x in _OPTIONS}
    if folder := found.get("mailbox_directory_name"):  # in 2.4, the inbox stays at the top
        above = found.get("mailbox_root_directory_name", "")
        found.setdefault("mail_inbox_path", os.path.join(above, "INBOX", folder))
    return found | {"mail_driver": driver, "mail_path": path}


def maildirs(setting: Callable[[str], str], home: str, separator: str) -> MaildirPaths | None:
    """None unless the settings, by their names in version 2.4, give each user a maildir."""
    root, inbox = (pattern(setting(name), home) for name in ("mail_path", "mail_inbox_path"))
    layout = setting("mailbox_list_layout").lower()
    if setting("mail_driver") != "maildir" or layout not in ("", "maildir++", "fs"):
        return None
    if "%" in root + inbox or not re.match(r"/.*\{user\}", root):
        return None
    above = os.path.normpath(os.path.join(root, setting("mailbox_root_directory_name")))
    inside = setting("mailbox_directory_name")
    return MaildirPaths(
        os.path.normpath(os.path.join(root, inbox)),
        f"{above}/" if layout == "fs" else f"{above}/.",
        f"/{inside}" if inside else "",
        separator,
        setting("mailbox_list_utf8") == "yes",
    )


def pattern(path: str, home: str) -> str:
    """Turn Dovecot's variables into `{user}` and `{domain}`. Others are left as they are."""

    def meaning(found: re.Match[str]) -> str:
        steps = [x.strip() for x in (found[2] or _MEANINGS[found[1]]).split("|")]
        return " ".join(step for step in steps if step != "lower").removeprefix("user ")

    path = re.sub("^~", "%h", path)
    path = _VARIABLE.sub(lambda x: home if home and meaning(x) == "home" else x[0], path)
    has_domain = "domain" in map(meaning, _VARIABLE.finditer(path))
    marks = {
        "username": "{user}",
        "domain": "{domain}",
        "user": "{user}@{domain}" if has_domain else "{user}",
    }
    return _VARIABLE.sub(lambda found: marks.get(meaning(found), found[0]), path)
