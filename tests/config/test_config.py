from dataclasses import dataclass

import pytest

from spamfilter.config import kinds
from spamfilter.config.settings import _setting


@dataclass(frozen=True)
class Inner:
    port: kinds.Count = _setting(1)
    file: kinds.File = _setting("")


@dataclass(frozen=True)
class Outer:
    tables: tuple[Inner, ...] = _setting(())


def test_a_setting_can_be_a_list_of_tables_and_each_is_checked():
    given = {"tables": [{"port": 2}, {"file": "a"}]}
    assert kinds.table_of(Outer, given, "/etc") == {"tables": (Inner(2), Inner(1, "/etc/a"))}
    for wrong, cause in (({"prot": 2}, "did you mean 'port'"), ({"port": 0}, "whole number")):
        with pytest.raises(ValueError, match=cause):
            kinds.table_of(Outer, {"tables": [wrong]}, "")
