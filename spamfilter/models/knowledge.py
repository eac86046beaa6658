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
_MOST_REPLACED = 200_000  # rows in a dictionary, where each takes six times the room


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
    """Rows under sorted keys. Additions gather in a small run, so the large one is seldom copied.

    A table is used either through `read` and `add`, or, where a message has only a few keys,
    through `get` and `put`. For so few, a dictionary is many times quicker than arrays.
    """

    def __init__(self, keys: Keys, cells: Floats) -> None:
        self._runs = [(keys, cells)]
        self._replaced: dict[int, list[float]] = {}

    def read(self, keys: Keys) -> Floats:
        rows = _find(*self._runs[0], keys)
        if len(self._runs) == 2:
            rows += _find(*self._runs[1], keys)
        return rows

    def add(self, keys: Keys, amounts: Floats) -> None:
        if not (keys[1:] > keys[:-1]).all():
            keys, first = np.unique(keys, return_index=True)
            amounts = amounts[first]
        recent = keys, amounts.astype(self._runs[0][1].dtype)
        if len(self._runs) == 2:
            recent = _merge(*self._runs.pop(), *recent)
        self._runs.append(recent)
        if len(recent[0]) ** 2 > 2_000 * len(self._runs[0][0]):  # balances the two costs of copying
            self.arrays()

    def get(self, keys: list[int]) -> list[list[float]]:
        known, cells = self._runs[0]
        if len(known):
            rows: list[list[float]] = _find(known, cells, np.array(keys, known.dtype)).tolist()
        else:
            rows = [[0.0] * cells.shape[1]] * len(keys)
        return [*map(self._replaced.get, keys, rows)] if self._replaced else rows

    def put(self, keys: list[int], row: list[float]) -> None:
        self._replaced.update(dict.fromkeys(keys, row))
        if len(self._replaced) > _MOST_REPLACED:
            self.arrays()

    def arrays(self) -> Arrays:
        if replaced := self._replaced:
            keys, self._replaced = np.array([*replaced], self._runs[0][0].dtype), {}
            self.add(keys, np.array([*replaced.values()]) - self.read(keys))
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
    is_new = keys.take(places, mode="clip") != more_keys
    places += is_new.cumsum() - is_new  # in the merged run
    is_old = np.ones(len(keys) + np.count_nonzero(is_new), bool)
    is_old[places.compress(is_new)] = False
    all_keys = np.empty(len(is_old), keys.dtype)
    all_keys[is_old], all_keys[places] = keys, more_keys
    merged = np.zeros((len(is_old), cells.shape[1]), cells.dtype)
    rows = _whole_rows(merged)
    rows[is_old] = _whole_rows(cells)
    rows.put(places, _whole_rows(merged.take(places, 0) + more))
    return all_keys, merged


class Knowledge:
    def __init__(self, expected_lessons: int = 0) -> None:
        self._expected = expected_lessons
        self.base: Knowledge | None = None
        self.lessons: dict[str, int] = {}  # by label
        self.totals: dict[str, float] = {}
        self.fitted: dict[str, list[float]] = {}  # set by the last replay; not additive
        self.tables: dict[str, DenseTable | SparseTable] = {}

    def all_lessons(self) -> dict[str, int]:
        if not self.base:
            return dict(sorted(self.lessons.items()))
        below = self.base.lessons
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

    def sparse(self, shape: Shape, key_type: str) -> SparseTable:
        """This layer's own table, for `get` and `put`. It is made if there is none."""
        if shape.name not in self.tables:
            self.tables[shape.name] = self._new_table(shape, np.zeros(0, key_type))
        table = self.tables[shape.name]
        assert isinstance(table, SparseTable)
        return table

    def layers(self, shape: Shape) -> list[SparseTable]:
        """The tables of this shape that exist: a user's, and then the site's."""
        table = self.tables.get(shape.name)
        below = self.base.layers(shape) if self.base else []
        return [table, *below] if isinstance(table, SparseTable) else below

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
