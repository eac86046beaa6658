"""Reading and writing starters, and the lists of domains. `make starter` writes the shipped ones.

Lessons hold features that were made with the lists, so the lists do not vary with the starter.
"""

import os
from functools import cache, lru_cache
from typing import NamedTuple

from spamfilter.errors import ConfigError
from spamfilter.features.domains import Domains
from spamfilter.models.knowledge import SparseTable
from spamfilter.models.starter import Panel, World, opinion
from spamfilter.system import mapped
from spamfilter.system.data_folder import signature

SHIPPED = os.path.join(os.path.dirname(__file__), "world.bin")
DOMAINS = os.path.join(os.path.dirname(__file__), "domains.bin")
_MAGIC, _DOMAINS_MAGIC = b"spamfilter start", b"spamfilter lists"
_FORMATS = {_MAGIC: 2, _DOMAINS_MAGIC: 1}


class Starter(NamedTuple):
    world: World
    notice: str  # credit and licences


def world(setting: str) -> World:
    """Load the starter. With "none", only the panel is kept."""
    found = read(setting).world
    if setting != "none":
        return found
    return World(
        f"{found.name} none", None, found.panel._replace(opinions=0 * found.panel.opinions)
    )


def read(setting: str) -> Starter:
    path = SHIPPED if setting in ("", "none") else setting
    return _read(path, os.access(path, os.R_OK) and signature(path))


def with_table(known: World, table: SparseTable) -> World:
    """The same panel beside another table, whose view of the strangers may differ."""
    changes = [
        sum(opinion(table, keys).sums) - sum(opinion(known.table, keys).sums)
        for keys in known.panel.strangers()
    ]
    return World(known.name, table, known.panel._replace(opinions=known.panel.opinions + changes))


def write(path: str, starter: Starter) -> None:
    _, table, panel = starter.world
    arrays = {f"panel/{name}": array for name, array in panel._asdict().items()}
    arrays |= table.arrays() if table else {}
    mapped.write(path, _MAGIC, {"format": _FORMATS[_MAGIC], "notice": starter.notice}, arrays)


@cache
def domains() -> Domains:
    return Domains(_contents(DOMAINS, _DOMAINS_MAGIC).arrays["entries"])


def write_domains(path: str, lists: Domains) -> None:
    facts = {"format": _FORMATS[_DOMAINS_MAGIC]}
    mapped.write(path, _DOMAINS_MAGIC, facts, {"entries": lists.entries})


@lru_cache(maxsize=4)
def _read(path: str, _signature: object) -> Starter:
    facts, arrays, checksum = _contents(path, _MAGIC)
    table = SparseTable(arrays["keys"], arrays["cells"])
    if facts["format"] == 1:  # a site's own, whose panel was of another kind
        name, _, panel = read("").world
        own = [sum(opinion(table, keys).sums) for keys in panel.strangers()]
        panel = panel._replace(opinions=panel.opinions.clip(min=own))
        return Starter(World(f"{checksum:x} {name}", table, panel), facts["notice"])
    panel = Panel(*(arrays[f"panel/{name}"] for name in Panel._fields))
    return Starter(World(f"{checksum:x}", table, panel), facts["notice"])


def _contents(path: str, magic: bytes) -> mapped.Contents:
    is_ours = path in (SHIPPED, DOMAINS)
    try:
        contents = mapped.read(path, magic, is_ours=is_ours)
        if contents.facts["format"] <= _FORMATS[magic]:
            return contents
        problem = "it is from a newer release"
    except OSError as error:
        problem = error.strerror or "it is not a file"
    except ValueError:
        problem = "it is damaged, or is not a starter"
    remedy = "install spamfilter again" if is_ours else "check the `starter` setting, or remove it"
    raise ConfigError(f"cannot read the starter {path}: {problem}; {remedy}")
