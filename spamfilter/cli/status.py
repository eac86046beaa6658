"""With the review page on, it also prints the link to that.

examples:
  spamfilter status
  spamfilter status --json --user ada@example.org
"""

import argparse
import json

from spamfilter import running, wording
from spamfilter.cli import options
from spamfilter.cli.terminal import safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        status = engine.status()
        daemon = status["daemon"] = running.find(engine.folder)
        page = running.page_link(engine.folder, daemon)
        is_behind = engine.lag() > 5
    if args.json:
        print(json.dumps(status))
        return
    meanwhile, caught = wording.standing_in(status), status["expected_catch"]
    expected = wording.FIRST_DAY if meanwhile and status["starter"] else ""
    expected = expected if caught is None else wording.catch(caught)
    lines = {
        "Store": status["data_dir"],
        "Ledger": status["ledger"] + ("; it cannot be reached, so this may be old" * is_behind),
        "Config": status["config"] or "none",
        "Model": status["model"],
        "Starter": status["starter"] or "none",
        "User": status["user"],
        "Learned": ", ".join(f"{count:,} {label}" for label, count in status["messages"].items()),
        "Needs": meanwhile,
        "Expect": expected and f"{expected}; good mail is seldom lost",
        "To do": status["advice"],
        "Trial": engine.settings.trial and "on; no verdict is acted on",
        "Daemon": f"running as process {daemon['pid']}" if daemon else "not running",
        "Listens": daemon and ", ".join(f"--{d} {at}" for d, at in daemon["listeners"].items()),
        "Page": page,
    }
    for name, text in lines.items():
        if text:
            print(f"{name + ':':9}{safe(text)}")
