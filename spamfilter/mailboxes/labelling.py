"""Which label each file gets, where the paths that a person gave lie within one another."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import TypeVar

from spamfilter.errors import UsageError
from spamfilter.mailboxes import names, reading

Label = TypeVar("Label", bound=str | None)


def by_file(paths: Mapping[Label, Sequence[str]]) -> tuple[dict[str, Label], list[str]]:
    """Each file's label, from the most specific path that holds it; and the files left out.

    Those lie under a path of good mail, but in a folder whose name says spam or trash.
    """
    real_folder = cache(os.path.realpath)
    nearest: dict[tuple[str, str], tuple[list[str], str, Label]] = {}
    for label, path, file in _files(paths):
        folder, name = os.path.split(os.path.realpath(file) if file == path != "-" else file)
        key, steps = (real_folder(folder), name), file[len(path) :].split("/")
        steps = [step for step in steps if step]
        before = nearest.get(key)
        if before and len(before[0]) == len(steps) and before[2] != label:
            if path == "-":
                raise UsageError("standard input can be read once; give `-` for one label")
            raise UsageError(f"{path} is given with two labels; give it one")
        if not before or len(steps) < len(before[0]):
            nearest[key] = steps, file, label
    labels, left_out = {}, []
    is_unwanted = cache(lambda name: names.use_of(name) in ("spam", "trash"))
    for steps, file, label in nearest.values():
        is_mbox = steps and is_unwanted(steps[-1]) and next(reading.messages(file)).is_in_mbox
        if label not in ("spam", None) and (is_mbox or any(map(is_unwanted, steps[:-1]))):
            left_out.append(file)
        else:
            labels[file] = label
    return labels, left_out


def _files(paths: Mapping[Label, Sequence[str]]) -> Iterator[tuple[Label, str, str]]:
    for label, some in paths.items():
        yield from ((label, path, file) for path in some for file in reading.files([path]))
