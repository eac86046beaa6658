"""What a model has learned: named totals, and named tables of rows of numbers.

Learning only ever adds. So a user's knowledge holds just their own additions, and the site's values
are added when it is read.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Floats = NDArray[np.floating[Any]]
Keys = NDArray[np.integer[Any]]
Arrays = dict[str, NDArray[Any]]
# A lesson brings some fifty features never seen before. Exact keys cost little for a small model;
# for a large one, an array with this many rows is quicker and loses next to nothing.
_DENSE_FROM, _ROWS_A_LESSON, _MOST_BITS = 4_000, 150, 22


class Shape(NamedTuple):
    name: str
    columns: int
    key_bits: int = 0  # if given, a large site's table is one array, where keys may share a row
    dtype: str = "<f4"


class DenseTable:
    """Rows found by the top bits of their keys. Additions to a mapped array are kept beside it."""

    def __init__(self, cells: Floats, shift: Keys) -> None:
        self._cells = cells
        self._shift = shift
        self._recent: SparseTable | None = None

    def read(self, keys: Keys) -> Floats:
        places = keys >> self._shift
        rows: Floats = self._cells.take(places, axis=0)
        return rows + self._recent.read(places) if self._recent else rows

    def add(self, keys: Keys, amounts: Floats) -> None:
        places = keys >> self._shift
        if self._cells.flags.writeable:
            _whole_rows(self._cells).put(places, _whole_rows(self._cells.take(places, 0) + amounts))
        else:
            self._recent = self._recent or SparseTable(places[:0], self._cells[:0])
            self._recent.add(places, amounts)

    def arrays(self) -> Arrays:
        cells = self._cells
        if self._recent:
            cells, recent = cells.copy(), self._recent.arrays()
            cells[recent["keys"]] += recent["cells"]
        return {"cells": cells, "shift": self._shift}


class SparseTable:
    """Rows under sorted keys. Additions gather in a small run, so the large is seldom copied."""

    def __init__(self, keys: Keys, cells: Floats) -> None:
        self._runs = [(keys, cells)]

    def read(self, keys: Keys) -> Floats:
        found = [_find(*run, keys) for run in self._runs]
        return found[0] if len(found) == 1 else found[0] + found[1]

    def add(self, keys: Keys, amounts: Floats) -> None:
        keys, first = np.unique(keys, return_index=True)
        recent = keys, amounts[first].astype(self._runs[0][1].dtype)
        if len(self._runs) == 2:
            recent = _merge(*self._runs.pop(), *recent)
        self._runs.append(recent)
        if len(recent[0]) ** 2 > 2_000 * len(self._runs[0][0]):  # balances the two costs of copying
            self.arrays()

    def arrays(self) -> Arrays:
        if len(self._runs) == 2:
            self._runs = [_merge(*self._runs[0], *self._runs[1])]
        return {"keys": self._runs[0][0], "cells": self._runs[0][1]}


def _whole_rows(cells: Floats) -> NDArray[np.void]:
    """View each row as one item, which moves several times quicker than with 2-D indexing."""
    return cells.view(f"V{cells.shape[1] * cells.itemsize}").reshape(-1)


def _find(keys: Keys, cells: Floats, wanted: Keys) -> Floats:
    if not len(keys):
        return np.zeros((len(wanted), cells.shape[1]), cells.dtype)
    places = keys.searchsorted(wanted)
    rows: Floats = cells.take(places, axis=0, mode="clip")
    rows *= (keys.take(places, mode="clip") == wanted)[:, None]
    return rows


def _merge(keys: Keys, cells: Floats, more_keys: Keys, more: Floats) -> tuple[Keys, Floats]:
    if not len(keys):
        return more_keys, more
    places = keys.searchsorted(more_keys)
    new = keys.take(places, mode="clip") != more_keys
    keys = np.insert(keys, places[new], more_keys[new])
    merged = np.insert(_whole_rows(cells), places[new], _whole_rows(more[new]))
    cells = merged.view(cells.dtype).reshape(len(keys), -1)
    cells[keys.searchsorted(more_keys[~new])] += more[~new]
    return keys, cells


class Knowledge:
    def __init__(self, base: "Knowledge | None" = None, expected_lessons: int = 0) -> None:
        self._expected = expected_lessons
        self.base = base
        self.lessons: dict[str, int] = {}  # by label
        self.totals: dict[str, float] = {}
        self.fitted: dict[str, list[float]] = {}  # set by the last replay; not additive
        self.tables: dict[str, DenseTable | SparseTable] = {}

    def all_lessons(self) -> dict[str, int]:
        below = self.base.lessons if self.base else {}
        labels = sorted({*self.lessons, *below})
        return {label: self.lessons.get(label, 0) + below.get(label, 0) for label in labels}

    def total(self, name: str, base_share: float = 1) -> float:
        return self.totals.get(name, 0) + (base_share * self.base.total(name) if self.base else 0)

    def raise_total(self, name: str, amount: float) -> None:
        self.totals[name] = self.totals.get(name, 0) + amount

    def count_lesson(self, label: str) -> None:
        self.lessons[label] = self.lessons.get(label, 0) + 1

    def read(self, shape: Shape, keys: Keys, base_share: float = 1) -> Floats:
        """A row for each key, with zeros where nothing is known."""
        table = self.tables.get(shape.name)
        if self.base is None:
            return table.read(keys) if table else np.zeros((len(keys), shape.columns), shape.dtype)
        rows = self.base.read(shape, keys) * base_share
        return rows + table.read(keys) if table else rows

    def add(self, shape: Shape, keys: Keys, amounts: Floats) -> None:
        if shape.name not in self.tables:
            self.tables[shape.name] = self._new_table(shape, keys)
        self.tables[shape.name].add(keys, amounts)

    def _new_table(self, shape: Shape, keys: Keys) -> DenseTable | SparseTable:
        if self.base or not shape.key_bits or self._expected < _DENSE_FROM:
            return SparseTable(keys[:0], np.zeros((0, shape.columns), shape.dtype))
        bits = min((self._expected * _ROWS_A_LESSON).bit_length(), _MOST_BITS)
        cells = np.zeros((1 << bits, shape.columns), shape.dtype)
        return DenseTable(cells, np.array([shape.key_bits - bits], keys.dtype))


def keys_by_label(keys: Keys, labels: list[str]) -> Keys:
    """A row of keys for each label, so that one table serves any number of labels."""
    salts = np.array([xxh3_64_intdigest(label.encode()) for label in labels], np.uint64)
    return keys.astype(np.uint64) + salts[:, None]
