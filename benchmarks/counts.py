"""Counts that stand in for times in CI: function calls for a message, and modules for `check`.

tests/test_counts.py fails if one is a tenth above its figure here. Lower a figure when its count
falls, and raise it only for work that is worth the time.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import SPAMFILTER, engine_in, free_port, row, server, teach, verdict_of

FIGURES = {
    "calls to teach a message": 1_262,
    "calls to check a message": 977,
    "modules of check, beyond numpy's": 167,
    "modules of check with a daemon, beyond Python's": 4,
}
_SAMPLES = Path(__file__).parents[1] / "sample_mail"


def calls_in(work):
    """Of functions in Python and in C alike."""
    events = []
    sys.setprofile(lambda _frame, event, _value: events.append(event))
    try:
        work()
    finally:
        sys.setprofile(None)
    return events.count("call") + events.count("c_call")


def modules_of(*arguments, **options):
    command = [sys.executable, "-X", "importtime", *map(str, arguments)]
    said = subprocess.run(command, capture_output=True, check=True, **options).stderr
    return {line.rpartition(b"|")[2].strip() for line in said.splitlines()}


def counts(folder):
    """On the sample mail. Each job is done once before it is counted, so that all is loaded."""
    mail = [
        (label, path.read_bytes())
        for label in ("spam", "ham")
        for path in sorted(_SAMPLES.glob(f"{label.title()}/cur/*"))
    ]
    with engine_in(folder / "first") as first, engine_in(folder / "store") as engine:
        teach(first, mail)
        yield calls_in(lambda: teach(engine, mail)) / len(mail)
        verdict_of(engine, mail[0][1])
        yield calls_in(lambda: [verdict_of(engine, raw) for _, raw in mail]) / len(mail)
    (folder / "config.toml").touch()
    store = "--data-dir", folder / "store", "--config", folder / "config.toml"
    message = {"input": (_SAMPLES / "untaught/ham-colleague.eml").read_bytes()}
    yield len(modules_of(SPAMFILTER, "check", *store, **message) - modules_of("-c", "import numpy"))
    port = free_port()
    with server([SPAMFILTER, "serve", *store, "--spamd", f"127.0.0.1:{port}"], port):
        # pip's script imports `re` or not, as its version has it.
        yield len(
            modules_of(SPAMFILTER, "check", *store, **message) - modules_of("-c", "import re")
        )


def main():
    for name in [name for name in os.environ if name.startswith("SPAMFILTER_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        found = dict(zip(FIGURES, counts(Path(folder)), strict=True))
    if "--json" in sys.argv:
        print(json.dumps(found))
        return
    for name, count in found.items():
        row(name, round(count), FIGURES[name])


if __name__ == "__main__":
    main()
