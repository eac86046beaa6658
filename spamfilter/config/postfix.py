"""Reading Postfix's settings and tables. Its programs do that, so any kind of table works."""

import re
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from spamfilter.errors import TemporaryError
from spamfilter.system import programs
from spamfilter.system.data_folder import signature

_WORD = re.compile(r"(?:[^\s,{}]|\{(?:[^{}]|\{[^{}]*\})*\})+")
# Postfix asks these kinds only about a whole address. A combined table goes by its first.
_OF_PATTERNS = re.compile(r"(?:\w+map:\{\s*|proxy:)*(?:regexp|pcre|tcp|socketmap|randmap):")
_FRESH = 60  # seconds to cache the answers of a table that is not a file
_PATIENCE = 5
_MOST_ANSWERS = 100_000

Key = tuple[str, bool]  # the text to look up, and whether it is only a part of the address


def settings_in(folder: str, *names: str, expanded: bool = True) -> dict[str, str]:
    flags = "-xh" if expanded else "-h"
    lines = programs.output("postconf", "-c", folder, flags, *names, seconds=_PATIENCE)
    return dict(zip(names, lines.split("\n"), strict=False))


def words(value: str) -> list[str]:
    """Split a Postfix list. `proxy:` is removed, since only Postfix's daemons may use it."""
    return [word.removeprefix("proxy:") for word in _WORD.findall(value)]


def look_up(
    folder: str, tables: list[str], keys: Collection[str], name: str = "tables"
) -> dict[str, str]:
    """Look keys up with `postmap`. The first table that has a key gives its value."""
    if not (tables and keys):
        return {}
    flags, lines = ("-c", folder, "-q", "-", *tables), "\n".join([*keys, ""])
    done = programs.run("postmap", *flags, given=lines, seconds=_PATIENCE + len(keys) / 100)
    if done.returncode not in (0, 1) or "fatal:" in done.stderr:  # 1 is "none found"
        problem = f"cannot read Postfix's {name}: {programs.complaint(done)}"
        raise TemporaryError(f"{problem}; let this user read that table")
    return dict(line.partition("\t")[::2] for line in done.stdout.split("\n") if line)


def keys_of(folder: str, tables: list[str]) -> list[str]:
    """The keys of those tables that can be listed, which one in SQL or LDAP cannot."""
    listed = (programs.run("postmap", "-c", folder, "-s", table).stdout for table in tables)
    return [line.partition("\t")[0] for lines in listed for line in lines.splitlines()]


class Tables:
    """Some of Postfix's settings at one moment, with the tables that they name. It caches."""

    def __init__(self, folder: str, lists: Collection[str], others: Collection[str]) -> None:
        self._folder = folder
        self.settings = settings_in(folder, *lists, *others)
        items = {name: words(self.settings[name]) for name in lists}
        self.tables = {name: [x for x in some if ":" in x] for name, some in items.items()}
        self._names = {
            name: {each for x in some if ":" not in x for each in names_in(x)}
            for name, some in items.items()
        }
        self._answers: dict[tuple[str, Key], str] = {}
        self._files = [x[x.find("/") :] for some in items.values() for x in some if "/" in x]
        self._signatures, self._expires = self._signed(), time.monotonic() + _FRESH

    def is_current(self) -> bool:
        is_young = time.monotonic() < self._expires and len(self._answers) < _MOST_ANSWERS
        return is_young and self._signatures == self._signed()

    def has(self, setting: str, name: str) -> bool:
        """Whether a list such as `mydestination` holds the name, itself or in a table."""
        key = name, False
        return name in self._names[setting] or bool(self.answers(setting, [key])[key])

    def answers(self, setting: str, keys: Iterable[Key]) -> dict[Key, str]:
        """Each key's value, or "". However many are new, it takes one query or two."""
        keys, every = [*keys], tuple(self.tables[setting])
        fixed = tuple(table for table in every if not _OF_PATTERNS.match(table))
        queries: dict[tuple[str, ...], set[Key]] = {}
        for key in (key for key in keys if (setting, key) not in self._answers):
            queries.setdefault(fixed if key[1] else every, set()).add(key)
        for tables, some in queries.items():
            found = look_up(self._folder, [*tables], {text for text, _ in some}, setting)
            self._answers |= {(setting, key): found.get(key[0], "") for key in some}
        return {key: self._answers[setting, key] for key in keys}

    def keys(self, setting: str) -> list[str]:
        return keys_of(self._folder, self.tables[setting])

    def _signed(self) -> list[object]:
        paths = [path + end for path in self._files for end in ("", ".db", ".lmdb", ".cdb")]
        with suppress(OSError):
            return [*map(signature, [f"{self._folder}/main.cf", *paths])]
        return []


def names_in(word: str) -> list[str]:
    """The name itself or, for a path such as Debian's /etc/mailname, the names in that file."""
    if not word.startswith("/"):
        return [word.casefold()]
    with suppress(OSError), open(word, errors="replace") as file:
        return words(file.read().casefold())
    return []
