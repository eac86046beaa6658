"""Changing other programs' files so that it can be undone.

Each file is copied before its first change. A journal holds its text before and after, so that
undoing takes out our lines alone and keeps what the administrator has changed since.
"""

import difflib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from spamfilter.config import postfix
from spamfilter.errors import ConfigError
from spamfilter.system.data_folder import rewrite

COPY = ".before-spamfilter"
Files = dict[str, str | None]  # the text of each path, or None for no file


class _Entry(NamedTuple):
    before: str | None
    after: str


def read(path: str) -> str | None:
    try:
        return os.fsdecode(Path(path).read_bytes())
    except FileNotFoundError:
        return None


def difference(path: str, wanted: str | None) -> list[str]:
    now, then = ((text or "").splitlines() for text in (read(path), wanted))
    return list(difflib.unified_diff(now, then, n=0, lineterm=""))[2:]


def write(files: Files) -> Files:
    """Write each file atomically, keeping its owner and mode. Returns the old contents."""
    were = {path: read(path) for path in files}
    try:
        for path, text in files.items():
            if text != were[path]:
                _write(os.path.realpath(path), text)
    except BaseException:
        for path in (path for path in files if read(path) != were[path]):
            _write(os.path.realpath(path), were[path])
        raise
    return were


class ChangedFiles:
    def __init__(self, path: str) -> None:
        self._path = path
        try:
            kept = json.loads(read(path) or "{}")
            self._entries = {name: _Entry(*entry) for name, entry in kept.items()}
        except (ValueError, TypeError, AttributeError):
            remedy = f"put back the files that end in {COPY}, and delete it"
            raise ConfigError(f"{path} is damaged; {remedy}") from None

    def without_ours(self, path: str) -> str | None:
        """The file as it would be now, had we never changed it."""
        now, entry = read(path), self._entries.get(path)
        if entry is None or now is None or now == entry.before:
            return now
        if now == entry.after or entry.before is None:
            return entry.before
        before, after, lines = map(_logical_lines, (entry.before, entry.after, now))
        replaced = {_name(line): line for line in before if line not in after}
        for ours in (line for line in after if line not in before):
            was = replaced.get(_name(ours), "")
            for index, line in enumerate(lines):
                if _name(line) == _name(ours):
                    lines[index] = was if line == ours else _less(line, ours, was)
        return "".join(lines)

    def undoing(self) -> Files:
        return {path: self.without_ours(path) for path in self._entries}

    def recording(self, wanted: dict[str, str]) -> Files:
        """The files to write for these changes, in order: backups, the journal, then the rest."""
        before = {path: self.without_ours(path) for path in wanted}
        entries = {x: _Entry(before[x], text) for x, text in wanted.items() if text != before[x]}
        copies = {x + COPY: entry.before for x, entry in entries.items() if x not in self._entries}
        journal = json.dumps(entries, indent=1) if entries else None
        return {**copies, self._path: journal, **self.undoing(), **wanted}

    def forget(self) -> None:
        write({self._path: None})


def _logical_lines(text: str) -> list[str]:
    """In main.cf, a line that starts with a space continues the one before."""
    return re.split(r"(?<=\n)(?=[^ \t])", text)


def _name(line: str) -> str:
    return line.partition("=")[0].strip()


def _less(line: str, ours: str, was: str) -> str:
    """Remove the items that we added from a list that the administrator has since edited."""
    items, kept = (postfix.words(x.partition("=")[2]) for x in (ours, was))
    for item in (re.escape(item) for item in items if item not in kept):
        line = re.sub(rf"(?<==)[ \t]*{item}[,\s]+(?=\S)|[,\s]*{item}(?![^,\s])", " ", line, count=1)
    return re.sub(r" +([,\n])", r"\1", line)


def _write(path: str, text: str | None) -> None:
    folder, name = os.path.split(path)
    if text is None:
        with suppress(OSError):
            os.unlink(path)
            os.unlink(path.removesuffix(".sieve") + ".svbin")  # Dovecot's compiled form
        if os.path.basename(folder) == "spamfilter":
            with suppress(OSError):
                os.rmdir(folder)
        return
    if not os.path.isdir(folder):
        os.makedirs(folder)
        os.chmod(folder, 0o755)
    # A backup holds its original's secrets, and the journal holds those of every file.
    mode = 0o600 if name.endswith(".json") else 0o755 if text.startswith("#!") else 0o644
    rewrite(path, text, mode, like=path.removesuffix(COPY))
