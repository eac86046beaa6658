"""Times vary too much for a test, so what takes the time is counted."""

import json
import sys

from benchmarks.counts import FIGURES
from tests.support.mail import ROOT
from tests.support.running import run


def test_neither_the_calls_for_a_message_nor_the_modules_of_check_have_grown_by_a_tenth():
    said = run("-m", "benchmarks.counts", "--json", command=[sys.executable], cwd=ROOT).stdout
    ratios = {name: count / FIGURES[name] for name, count in json.loads(said).items()}
    assert ratios.keys() == FIGURES.keys()
    assert all(0 < ratio < 1.1 for ratio in ratios.values()), (ratios, "see benchmarks/counts.py")
