"""Labelled messages in order of arrival, from a TREC index or from folders."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from spamfilter.engine import Engine, Purpose, in_order_of_arrival
from spamfilter.errors import InputError
from spamfilter.mailboxes import labelling, reading
from spamfilter.mailboxes.folders import INBOX, SENT
from spamfilter.sorting.patterns import Maildirs


class Marks(NamedTuple):
    """What a message's headers say, including each filter's verdict."""

    sender: str = ""
    subject: str = ""
    peers: tuple[tuple[str, bool], ...] = ()  # each other filter, and whether it said spam
    trial: str = ""  # our verdict, if a trial stamped it


class Sample(NamedTuple):
    name: str
    label: str
    source: str | bytes  # a path, or the message itself where it has no file of its own
    marks: Marks = Marks()

    def read(self) -> bytes:
        return reading.whole(self.source) if isinstance(self.source, str) else self.source


def from_index(index: str) -> list[Sample]:
    samples = []
    text = os.fsdecode(reading.whole(index)).removeprefix("\ufeff")
    for number, line in enumerate(text.splitlines(), 1):
        if not (words := line.strip().split(None, 1)):
            continue
        if len(words) != 2 or words[0].lower() not in ("spam", "ham"):
            raise InputError(f"{index}, line {number}: expected `spam PATH` or `ham PATH`")
        path = os.path.join(os.path.dirname(index), words[1])
        if not os.path.isfile(path):
            raise InputError(f"{index}, line {number}: there is no file {path}; mend the index")
        samples.append(Sample(words[1], words[0].lower(), path))
    return samples


def sorted_by_people(engine: Engine, paths: dict[str, list[str]]) -> dict[str, list[str]] | None:
    """Paths of spam and of ham, from those of "spam", "ham" and "inbox", or else the settings'.

    In an inbox, only mail that has been read counts as ham.
    """
    if not any(paths.values()):
        for folder in Maildirs(engine).current():
            is_theirs = engine.owner.is_site or folder.owner == engine.owner
            if is_theirs and folder.role != SENT and os.path.isdir(folder.name):
                kind = {INBOX: "inbox", "spam": "spam"}.get(folder.role, "ham")
                paths = paths | {kind: [*paths[kind], os.fsdecode(folder.name)]}
    label_of, _ = labelling.by_file(paths)
    inbox = [file for file, label in label_of.items() if label == "inbox"]
    is_in_maildir = {x: os.path.basename(os.path.dirname(x)) in ("cur", "new") for x in inbox}
    read = [path for path in inbox if "S" in reading.flags_of(path) or not is_in_maildir[path]]
    return {"ham": [*read, *paths["ham"]], "spam": paths["spam"]} if any(paths.values()) else None


def from_folders(
    engine: Engine, folders: Mapping[str, Sequence[str]], newest: int | None = None
) -> list[Sample]:
    """Read labelled folders. Copies are dropped, since scoring them would flatter the filter."""
    samples: list[Sample] = []
    rows = {}
    label_of, _ = labelling.by_file(folders)
    for label in folders:
        files = [file for file in label_of if label_of[file] == label]
        if newest:
            files = sorted(files, key=os.path.getmtime)[-newest:]
        for found in (found for file in files for found in reading.messages(file)):
            mail = engine.reader.examine(found.raw, Purpose.TEACH)
            if not (found.problem or found.is_deleted or mail.unteachable):
                name = mail.identities[0]
                rows[name] = (len(samples), name, label, mail.arrival or found.arrival)
                has_file = not found.number and found.file != "-"
                trial = (mail.signed or "").partition("trial ")[2]
                marks = Marks(mail.sender, mail.subject, (*mail.peers.items(),), trial)
                source = found.file if has_file else found.raw
                samples.append(Sample(found.name, label, source, marks))
    ordered = [samples[index] for index in in_order_of_arrival(rows.values())]
    return ordered[-newest * len(folders) :] if newest else ordered
