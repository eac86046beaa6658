"""Setting up one person's maildir."""

import os
import shlex
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

from spamfilter.engine import Engine, wording
from spamfilter.engine.wording import counted
from spamfilter.evaluation import corpus, measures, simulation
from spamfilter.mailboxes import delivering, finding, reading
from spamfilter.mailboxes.finding import FoundFolders
from spamfilter.mailboxes.training import teach_paths
from spamfilter.setup import files, survey
from spamfilter.setup.request import InitRequest
from spamfilter.sorting import unlearned
from spamfilter.sorting.patterns import Maildirs
from spamfilter.sorting.watcher import Watcher
from spamfilter.system.terminal import complain, safe, with_progress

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
    {{
        `test -e "{junk}" || mkdir -p "{junk}cur" "{junk}new" "{junk}tmp"`
        to "{junk}"
    }}

  Sieve, behind `spamfilter serve` (docs/postfix.md, docs/dovecot.md):
    require "fileinto";
    if header :is "X-Spam" "Yes" {{ fileinto "Junk"; stop; }}

  After each run of mbsync or offlineimap:
    {sort}

To keep learning as you sort your mail, leave this running:
{watch}"""


def find(request: InitRequest) -> FoundFolders | None:
    """The flags --spam and --ham take the place of the folders that are found."""
    found = finding.find(request.maildir)
    spam = [*map(os.path.abspath, request.flags["spam"] or found.spam)]
    ham = [*map(os.path.abspath, request.flags["ham"] or found.ham)]
    return found._replace(spam=spam, ham=ham) if found.inbox or spam or ham else None


def run(request: InitRequest, found: FoundFolders) -> None:
    _, spam, ham, sent = found
    reading.files(spam + ham)
    for name, paths in (("Inbox", [found.inbox]), ("Spam", spam), ("Ham", ham), ("Sent", sent)):
        print(f"{name + ':':7}{safe(', '.join(filter(None, paths)) or 'none found')}")
    junk = spam[0] if spam else f"{found.inbox or '$HOME/Maildir'}/{delivering.JUNK}"
    inbox = [found.inbox] if found.inbox and found.inbox not in spam + ham else []
    roles = {"spam": spam, "ham": ham, "inbox": inbox, "sent": sent}
    folders = {name: [*filter(os.path.isdir, some)] for name, some in roles.items()}
    request.flags |= folders
    request.config = files.config_path(request)
    files.write_config(
        request, request.config, folders | ({} if spam or not found.inbox else {"spam": [junk]})
    )
    files.write_user_unit(request)
    with request.engine() as engine:
        _learn(engine, spam, ham)
        _measure(engine, spam, ham, inbox)
        mboxes = (islice(reading.messages(x), 30) for x in filter(os.path.isfile, ham + spam))
        in_mboxes = (each.raw for each in chain.from_iterable(mboxes))
        seen = survey.Survey(chain(survey.newest(Maildirs(engine).current()), in_mboxes))
    check, sort = (shlex.join(files.command(request, name)) for name in ("check", "sort"))
    sort += " " + shlex.quote(found.inbox or "MAILDIR")
    if not os.path.isfile(junk):
        junk += "/"
    print(
        _RECIPES.format(command=check, sort=sort, watch=files.to_keep_running(request), junk=junk)
    )
    files.propose(seen.about_trial(engine.settings), seen.about_authserv(engine.settings))


def report_learning(engine: Engine) -> None:
    status = engine.progress(engine.owner).status()
    print(f"Learned {status['messages']['spam']:,} spam and {status['messages']['ham']:,} ham.")
    if waiting := unlearned.in_words(unlearned.counts(engine), engine.settings.settle_days):
        print(f"{waiting}.")
    if meanwhile := wording.while_learning(status):
        print(f"For now, {meanwhile}.")
        if status["starter"]:
            print(f"Expect {wording.FIRST_DAY}.")
        for kind in (kind for kind, count in status["needs"].items() if count):
            print(f"If you have kept more {kind}, run `spamfilter train --{kind} PATH`.")


def _learn(engine: Engine, spam: list[str], ham: list[str]) -> None:
    """Folders go by the watcher's rules, so another filter's guesses are not taken on trust."""
    spam, ham = ([*filter(os.path.isfile, paths)] for paths in (spam, ham))
    teach_paths(engine, {"spam": spam, "ham": ham})
    maildirs = Maildirs(engine)
    for warning in [*maildirs.verify(), *maildirs.unreadable()]:
        complain(warning)
    with closing(Watcher(engine)) as watcher:
        watcher.catch_up(maildirs.current())
    report_learning(engine)


def _measure(engine: Engine, spam: list[str], ham: list[str], inbox: list[str]) -> None:
    samples = corpus.from_folders(engine, {"spam": spam, "ham": ham or inbox}, newest=_MEASURED)
    stream = with_progress(samples, len(samples), "measuring")
    results = list(
        simulation.simulate(replace(engine.settings, meaning=""), stream, simulation.Teacher())
    )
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
