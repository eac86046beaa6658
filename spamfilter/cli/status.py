"""With a history it reports the last 30 days, and otherwise goes by the newest
lessons. With the review page on, it also prints the link to that.

examples:
  spamfilter status
  spamfilter status --json --user ada@example.org
"""

import argparse
import json
from collections import Counter
from typing import Any

from spamfilter.cli import options
from spamfilter.config import running
from spamfilter.config.owners import seen_by
from spamfilter.engine import wording
from spamfilter.engine.wording import counted
from spamfilter.evaluation import outlook
from spamfilter.sorting import unfiled, unlearned
from spamfilter.system.terminal import safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        status = engine.progress(engine.owner).status()
        daemon = status["daemon"] = running.find(engine.folder)
        page = running.page_link(engine.folder, daemon)
        found, waiting = outlook.of(engine, engine.owner, status), unlearned.counts(engine)
        backlog, warnings = (
            engine.overview(seen_by(engine.owner)).backlog(),
            unfiled.warnings(engine),
        )
        troubles = engine.lookups.troubles()
        is_behind = engine.admin.lag() > 5
    if args.json:
        of_folders = {"unlearned": waiting, "backlog": backlog, "warnings": warnings}
        print(json.dumps(status | found.as_json() | of_folders | {"lookups": troubles}))
        return
    meanwhile = wording.while_learning(status)
    is_apart = "users" in status and status["users"]["count"] > 0 and not status["pool"]
    lines = {
        "Store": status["data_dir"],
        "Ledger": status["ledger"]
        + ("; it cannot be reached, so this may be old" if is_behind else ""),
        "Config": status["config"] or "none",
        "Model": status["model"],
        "Starter": status["starter"] or "none",
        "User": status["user"],
        **_learned(status),
        "Warning": warnings,
        "Asks": [wording.of_source(*each) for each in troubles.items()],
        "Backlog": backlog and f"{counted(backlog, 'message')} in folders still to be read",
        "Waiting": unlearned.in_words(waiting, engine.settings.settle_days),
        "Needs": meanwhile and ("for a user with no lessons, " if is_apart else "") + meanwhile,
        **outlook.in_words(found),
        "Choices": [effect.line for effect in found.thresholds],
        "To do": "set pool = true" if is_apart and meanwhile else found.advice,
        "Trial": engine.settings.trial and "on; no verdict is acted on",
        "Daemon": f"running as process {daemon['pid']}" if daemon else "not running",
        "Listens": daemon and ", ".join(f"--{d} {at}" for d, at in daemon["listeners"].items()),
        "Page": page,
    }
    for name, text in lines.items():
        for number, line in enumerate(text if isinstance(text, list) else filter(None, [text])):
            print(f"{'' if number else name + ':':9}{safe(line)}")


def _learned(status: dict[str, Any]) -> dict[str, str]:
    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {label}" for label, count in counts.items())

    messages, users = status["messages"], status.get("users")
    if not users:
        more = "; the site's pool adds to that" if status["pool"] else ""
        return {"Learned": listed(messages) + more}
    if not users["count"]:
        return {"Learned": listed(messages)}
    whose, in_all = counted(users["count"], "user"), Counter(messages)
    in_all.update({} if status["pool"] else users["messages"])
    use = "pooled for everyone" if status["pool"] else "each for themselves, as pool is off"
    return {
        "Learned": listed(in_all),
        "Users": f"{whose} taught {listed(users['messages'])}; {use}",
    }
