"""Changing settings in a config file. Its comments stay, and it is never left wrong."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from spamfilter import config
from spamfilter.system.data_folder import nearest, rewrite

_TABLE = re.compile(r"^(?:[ \t]*+(?:#.*)?\n)*+[ \t]*+\[", re.M)  # with the comments above it


def is_writable(path: str) -> bool:
    folder = nearest(os.path.dirname(path := os.path.realpath(path)))
    return all(os.access(each, os.W_OK) for each in filter(os.path.exists, (path, folder)))


def change(
    path: str, values: Mapping[str, object], defaults: Mapping[str, object]
) -> dict[str, object]:
    """Returns what was written. `defaults` are for the settings that the file does not name."""
    raw = b""
    with suppress(FileNotFoundError):
        raw = Path(path).read_bytes()
    now, text = config.combine(path, raw, {}, {}), config.decoded(raw)
    changed = {name: x for name, x in defaults.items() if x and name not in {*now.in_file, *values}}
    changed |= {name: x for name, x in values.items() if x != getattr(now, name)}
    for name, value in changed.items():
        text = _with(text, name, value)
    if changed:
        config.combine(path, os.fsencode(text), {}, {})
        rewrite(os.path.realpath(path), text.replace("\n", "\r\n") if b"\r\n" in raw else text)
    return changed


def _with(text: str, name: str, value: object) -> str:
    """A new setting goes under the comment that shows its default, or else after the last one."""
    import tomlkit  # slow to import

    document = tomlkit.parse(text)
    if value == "":
        document.pop(name, None)
    elif name in document or isinstance(value, dict):
        document[name] = value
    else:
        table = _TABLE.search(text)
        shown = re.search(rf"^#{name} = .*\n", text[: table.end()] if table else text, re.M)
        before = text[: shown.end() if shown else table.start() if table else None]
        newline = "\n" if before and not before.endswith("\n") else ""
        return before + newline + tomlkit.dumps({name: value}) + text[len(before) :]
    return document.as_string()
