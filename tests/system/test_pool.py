"""The pool of helpers, with real processes."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from spamfilter.errors import UsageError
from spamfilter.system.helper import LostError
from spamfilter.system.pool import Pool


def work(factor, numbers):
    if "crash" in numbers:
        os.kill(os.getpid(), signal.SIGKILL)
    if "hang" in numbers:
        time.sleep(60)
    if "wrong" in numbers:
        raise UsageError("no number")
    time.sleep(0.02 if numbers[0] % 3 else 0)
    return [(factor * number, os.getpid()) for number in numbers]


@pytest.fixture
def pool():
    with closing(Pool(work)) as opened:
        yield opened


def test_results_come_in_order_from_no_more_helpers_than_were_asked_for(pool):
    found = [*pool.map(([n, n + 1] for n in range(0, 80, 2)), 10, helpers=2, lost=None)]
    assert [value for value, _ in found] == [*range(0, 800, 10)]
    assert len({pid for _, pid in found} - {os.getpid()}) == 2


def test_only_the_item_that_crashes_a_batch_is_lost(pool):
    found = pool.map([[1, "crash", 2], [3]], 1, helpers=2, lost=lambda item, _: (f"no {item}", 0))
    assert [value for value, _ in found] == [1, "no crash", 2, 3]


@pytest.mark.parametrize(("item", "error"), [("hang", LostError), ("wrong", UsageError)])
def test_the_call_after_one_that_failed_gets_its_own_answer(pool, item, error):
    with pytest.raises(error):
        pool.call(1, [item], seconds=1)
    assert pool.call(2, [4])[0][0] == 8


def test_a_helper_that_died_while_idle_costs_no_call(pool):
    ((_, pid),) = pool.call(1, [3])
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert pool.call(1, [3])[0][1] != pid


def test_an_error_of_the_work_costs_no_helper(pool):
    before = pool.call(1, [3])
    with pytest.raises(UsageError):
        pool.call(1, ["wrong"])
    assert pool.call(1, [3]) == before


def test_calls_that_are_reserved_at_once_fork_here_and_closing_ends_them(pool, monkeypatch):
    ((_, pid),) = pool.call(1, [3])
    calls = [pool.reserve(1, numbers) for numbers in (["hang"], [6], [9])]
    monkeypatch.delattr(os, "fork")
    with ThreadPoolExecutor(3) as threads:
        hanging, *others = map(threads.submit, calls)
        assert [future.result(30)[0][0] for future in others] == [6, 9]
        pool.close()
        assert isinstance(hanging.exception(5), LostError) and not os.path.exists(f"/proc/{pid}")
