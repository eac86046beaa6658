"""It overwrites nothing and changes no mail, so it is safe to run again.

examples:
  spamfilter init
  spamfilter init --maildir ~/Mail/work
  spamfilter init --spam ~/mail/junk.mbox --ham ~/mail/archive.mbox
"""

import argparse
import json
import os
import shlex
import sys
from contextlib import closing

from spamfilter import config
from spamfilter.cli import options
from spamfilter.cli.teaching import teach_paths
from spamfilter.cli.terminal import counted, safe, with_progress
from spamfilter.engine import Engine
from spamfilter.errors import InputError
from spamfilter.evaluation import corpus, measures, simulation
from spamfilter.mailboxes import finding, reading
from spamfilter.mailboxes.maildir import Maildirs
from spamfilter.mailboxes.watcher import Watcher
from spamfilter.settings import Settings

_MEASURED = 1_000  # the newest messages of each kind
_ENOUGH_TO_MEASURE = 20
_RECIPES = """
To filter new mail, paste the lines for your mail program.

  ~/.procmailrc:
    :0fw
    | {command}
    :0
    * ^X-Spam: Yes
    {junk}

  ~/.mailfilter, for maildrop:
    xfilter "{command}"
    if (/^X-Spam: Yes/)
        to "{junk}"

  Sieve, behind `spamfilter serve` (docs/postfix.md, docs/dovecot.md):
    require "fileinto";
    if header :is "X-Spam" "Yes" {{ fileinto "Junk"; stop; }}

To keep learning as you sort your mail, leave this running:
    {watch}"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    doc = "your maildir (default: $MAILDIR, ~/Maildir, ~/.maildir, ~/Mail or ~/mail)"
    options.add_paths(parser, "--maildir", doc, metavar="DIR")
    for label in ("spam", "ham"):
        doc = f"where your {label} is, if not found"
        options.add_paths(parser, f"--{label}", doc, action="extend", nargs="+")


def run(args: argparse.Namespace) -> None:
    found = finding.find(args.maildir)
    spam = [os.path.abspath(path) for path in args.spam or found.spam]
    ham = [os.path.abspath(path) for path in args.ham or found.ham]
    if not (spam or ham or found.inbox):
        remedy = "give --maildir DIR, or --spam and --ham; for mail at a provider see docs/imap.md"
        raise InputError(f"found no maildir; {remedy}")
    reading.files(spam + ham)
    for name, paths in (("Inbox", [found.inbox]), ("Spam", spam), ("Ham", ham)):
        print(f"{name + ':':7}{safe(', '.join(filter(None, paths)) or 'none found')}")

    args.config = _write_config(args, {"spam": spam, "ham": ham, "inbox": [found.inbox]})
    args.spam, args.ham = ([*filter(os.path.isdir, paths)] for paths in (spam, ham))
    args.inbox = [found.inbox] if found.inbox and found.inbox not in spam + ham else []
    with options.engine_of(args) as engine:
        _learn(engine, spam, ham)
        _measure(engine, spam, ham, args.inbox)

    is_script = sys.argv[0].endswith("spamfilter")
    program = [sys.argv[0]] if is_script else [sys.executable, "-m", "spamfilter"]
    flags = [] if args.config in config.config_places() else ["--config", args.config]
    flags += ["--data-dir", engine.settings.data_dir] if args.data_dir else []
    flags += ["--user", args.user] if args.user else []
    program[0] = os.path.abspath(program[0])
    junk = spam[0] if spam else f"{found.inbox or '$HOME/Maildir'}/.Junk"
    check, watch = (shlex.join([*program, command, *flags]) for command in ("check", "watch"))
    print(_RECIPES.format(command=check, watch=watch, junk=junk + "/" * (not os.path.isfile(junk))))


def _write_config(args: argparse.Namespace, folders: dict[str, list[str]]) -> str:
    places = config.config_places()
    path = args.config or os.environ.get("SPAMFILTER_CONFIG")
    path = os.path.abspath(path or next(filter(os.path.exists, places), places[0]))
    if os.path.lexists(path):
        print(f"Keeping the config file {safe(path)} as it is.")
        return path
    chosen: dict[str, object] = {n: [*filter(os.path.isdir, p)] for n, p in folders.items()}
    if set(folders["inbox"]) & {*folders["spam"], *folders["ham"]}:
        chosen["inbox"] = []
    given = config.combine("", b"", {}, {"data_dir": args.data_dir, "model": args.model})
    chosen |= {name: getattr(given, name) for name in ("data_dir", "model") if getattr(args, name)}
    lines = ["# Settings for spamfilter. A line that starts with # shows the default."]
    for name, field in config.FIELDS.items():
        value = chosen.get(name) or getattr(Settings(), name)
        text = json.dumps("" if value is None else value, ensure_ascii=False)
        remark = "" if chosen.get(name) else "#"
        lines.append(f"\n# {field.metadata['doc']}\n{remark}{name} = {text}")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "x", encoding="utf-8", errors="surrogateescape") as file:
        file.write("\n".join(lines) + "\n")
    print(f"Wrote {safe(path)}.")
    return path


def _learn(engine: Engine, spam: list[str], ham: list[str]) -> None:
    """Folders go by the watcher's rules, so another filter's guesses are not taken on trust."""
    teach_paths(
        engine, {"spam": [*filter(os.path.isfile, spam)], "ham": [*filter(os.path.isfile, ham)]}
    )
    with closing(Watcher(engine)) as watcher:
        watcher.look(Maildirs(engine).current())
    status = engine.status()
    print(f"Learned {status['messages']['spam']:,} spam and {status['messages']['ham']:,} ham.")
    for kind, count in status["needs"].items():
        if count:
            print(f"Verdicts need {count} more {kind}: run `spamfilter train --{kind} PATH`.")


def _measure(engine: Engine, spam: list[str], ham: list[str], inbox: list[str]) -> None:
    samples = corpus.from_folders(engine, {"spam": spam, "ham": ham or inbox}, newest=_MEASURED)
    stream = with_progress(samples, len(samples), "measuring")
    results = list(simulation.simulate(engine.settings, stream, simulation.Teacher()))
    results = results[len(samples) // 2 :]
    if len(results) < _ENOUGH_TO_MEASURE or len({result.is_spam for result in results}) < 2:
        print("That is too little mail of both kinds to measure accuracy on.")
        return
    summary = measures.summarise(results)
    caught = summary.spam - summary.spam_missed
    print(
        f"Accuracy on your newest {counted(len(results), 'message')}, each scored before it was "
        f"learned:\n  {caught:,} of {summary.spam:,} spam caught; "
        f"{summary.ham_lost:,} of {summary.ham:,} good messages called spam."
    )
