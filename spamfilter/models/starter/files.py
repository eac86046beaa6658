"""Reading and writing starters. `make starter` writes the shipped one."""

import os
from functools import lru_cache

from spamfilter.errors import ConfigError
from spamfilter.models.knowledge import SparseTable
from spamfilter.models.starter import Panel, Starter, opinion
from spamfilter.system import mapped
from spamfilter.system.data_folder import signature

SHIPPED = os.path.join(os.path.dirname(__file__), "shipped.bin")
_MAGIC, _FORMAT = b"spamfilter start", 2


def in_use(setting: str) -> Starter:
    """The starter that the setting names. With "none", only the panel is kept."""
    found = read(setting)
    if setting != "none":
        return found
    panel = found.panel._replace(opinions=0 * found.panel.opinions)
    return found._replace(name=f"{found.name} none", table=None, panel=panel)


def read(setting: str) -> Starter:
    path = SHIPPED if setting in ("", "none") else setting
    return _read(path, os.access(path, os.R_OK) and signature(path))


def with_table(known: Starter, table: SparseTable) -> Starter:
    """The same panel beside another table, whose view of the strangers may differ."""
    changes = [
        opinion(table, keys).total - opinion(known.table, keys).total
        for keys in known.panel.strangers()
    ]
    panel = known.panel._replace(opinions=known.panel.opinions + changes)
    return known._replace(table=table, panel=panel)


def write(path: str, starter: Starter) -> None:
    arrays = {f"panel/{name}": array for name, array in starter.panel._asdict().items()}
    arrays |= starter.table.arrays() if starter.table else {}
    mapped.write(path, _MAGIC, {"format": _FORMAT, "notice": starter.notice}, arrays)


@lru_cache(maxsize=4)
def _read(path: str, _signature: object) -> Starter:
    facts, arrays, checksum = _contents(path)
    table = SparseTable(arrays["keys"], arrays["cells"])
    if facts["format"] == 1:  # a site's own, whose panel was of another kind
        shipped = read("")
        own = [opinion(table, keys).total for keys in shipped.panel.strangers()]
        panel = shipped.panel._replace(opinions=shipped.panel.opinions.clip(min=own))
        return Starter(f"{checksum:x} {shipped.name}", table, panel, facts["notice"])
    panel = Panel(*(arrays[f"panel/{name}"] for name in Panel._fields))
    return Starter(f"{checksum:x}", table, panel, facts["notice"])


def _contents(path: str) -> mapped.Contents:
    is_ours = path == SHIPPED
    try:
        contents = mapped.read(path, _MAGIC, is_ours=is_ours)
        if contents.facts["format"] <= _FORMAT:
            return contents
        problem = "it is from a newer release"
    except OSError as error:
        problem = error.strerror or "it is not a file"
    except ValueError:
        problem = "it is damaged, or is not a starter"
    remedy = "install spamfilter again" if is_ours else "check the `starter` setting, or remove it"
    raise ConfigError(f"cannot read the starter {path}: {problem}; {remedy}")
