"""A model as one mapped file. It is written beside its place and renamed, and never changed."""

import os
from contextlib import suppress
from dataclasses import dataclass, field

from xxhash import xxh3_128_hexdigest

from spamfilter.config.owners import SITE
from spamfilter.models import Model, Saved
from spamfilter.store.ledger import Mark
from spamfilter.system import mapped
from spamfilter.system.data_folder import DataFolder

FOLDER = "snapshots"
_MAGIC = b"spamfilter mod 4"


@dataclass
class Snapshot:
    model: Model
    parameters: str
    mark: Mark  # the point in the ledger that the model reflects
    base: int = 0  # the position at which the site's model was replayed
    provisional: int = 0  # lessons added since the replay, out of their order
    replayed_spam: int = 0  # the number of spam lessons in the replay
    pooled: int = 0  # the position up to which users' lessons were considered
    revised: int = 0  # lessons replaced or forgotten since, whose traces remain
    rebuilt: int = 0  # of the site's: the position at which it was last rebuilt on command
    # Of a user's tiny model: each lesson's position, and the site's margin for it at the replay.
    by_the_site: list[tuple[int, float]] = field(default_factory=list)


def stem_of(owner: str) -> str:
    """How the names of the owner's files begin. A user's name is never a path."""
    return "site." if owner == SITE else f"user-{xxh3_128_hexdigest(owner.encode())}."


def write(folder: DataFolder, name: str, snapshot: Snapshot) -> None:
    saved = snapshot.model.saved()
    with folder.draft(name, replace=True) as path:
        mapped.write(path, _MAGIC, {**vars(snapshot), "model": saved.facts}, saved.arrays)


def read(path: str, kind: Model, parameters: str) -> Snapshot | None:
    """None if it is missing, damaged or made otherwise. Later learning stays in memory."""
    try:
        facts, arrays, _ = mapped.read(path, _MAGIC)
    except (OSError, ValueError):
        return None
    if facts["parameters"] != parameters:
        return None
    model = kind.loaded(Saved(facts.pop("model"), arrays))
    return Snapshot(model, mark=Mark(*facts.pop("mark")), **facts)


def remove(folder: DataFolder, containing: str) -> None:
    for name in folder.names(FOLDER):
        if containing in name:
            with suppress(FileNotFoundError):
                os.unlink(folder.path(f"{FOLDER}/{name}"))


def remove_damaged(folder: DataFolder) -> list[str]:
    """Delete damaged snapshots, and return their paths. A file of another kind is not one."""
    damaged = []
    for path in (folder.path(f"{FOLDER}/{name}") for name in folder.names(FOLDER)):
        try:
            with open(path, "rb") as file:
                if file.read(len(_MAGIC)) == _MAGIC and not path.endswith(".draft"):
                    mapped.read(path, _MAGIC)
        except ValueError:
            damaged.append(path)
            os.unlink(path)
        except FileNotFoundError:  # a draft that has been renamed
            pass
    return damaged
