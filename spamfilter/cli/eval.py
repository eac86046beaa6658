"""Mail is scored oldest first, in a store that is thrown away. Yours is not touched.
Folders, by default those in the config file, are learned as the daemon would:
each mistake is corrected at once, other good mail is learned after settle_days,
and spam that was caught teaches nothing. Of an INDEX, every message is taught.

examples:
  spamfilter eval --spam ~/Maildir/.Junk --inbox ~/Maildir --report report.html
  spamfilter eval corpus/full/index --results results.txt --compare nb-count
  spamfilter eval corpus/full/index --mistakes-only --mislabel 0.05
"""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import replace

from spamfilter.cli import options
from spamfilter.config.owners import Owner
from spamfilter.config.settings import MODELS, THRESHOLDS, Settings
from spamfilter.errors import InputError, UsageError
from spamfilter.evaluation import choices, corpus, measures, simulation
from spamfilter.evaluation.choices import Effect
from spamfilter.evaluation.measures import Result
from spamfilter.system.terminal import safe, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    doc = "a TREC index: `spam PATH` or `ham PATH` on each line"
    options.add_paths(parser, "index", doc, nargs="?", metavar="INDEX")
    options.add_sorted(parser)
    options.add_paths(parser, "--results", "write a line for each message", metavar="FILE")
    options.add_paths(parser, "--report", "write charts to this HTML file", metavar="FILE")
    doc = "other models to measure beside --model"
    parser.add_argument(
        "--compare", nargs="+", choices=MODELS, default=[], metavar="MODEL", help=doc
    )
    options.add_settings(parser, *THRESHOLDS)
    user = parser.add_argument_group("a user who...")
    doc = "stops teaching after N messages"
    user.add_argument("--learn-first", type=int, default=sys.maxsize, metavar="N", help=doc)
    doc = "teaches only mistakes and unsure mail"
    user.add_argument("--mistakes-only", action="store_true", help=doc)
    doc = "gives the wrong label to this share of messages"
    user.add_argument("--mislabel", type=float, default=0, metavar="P", help=doc)
    user.add_argument("--seed", type=int, default=0, metavar="N", help="picks which ones")


def run(args: argparse.Namespace) -> None:
    if (folders := options.sorted_paths(args)) and args.index:
        raise UsageError("give an INDEX or folders, not both")
    if not 0 <= args.mislabel <= 1 or args.learn_first < 0:
        raise UsageError("--mislabel is from 0 to 1, such as 0.05, and --learn-first is 0 or more")
    with options.engine_of(args) as engine:
        settings, owner = simulation.settings_of(engine), engine.owner
        if args.index:
            samples = corpus.from_index(args.index)
        elif folders := folders or corpus.watched(engine):
            samples = corpus.from_folders(engine, folders)
        else:
            remedy = "give an INDEX, or both --spam and --ham"
            remedy += "; copy an account's folders here first" if settings.all_accounts() else ""
            raise UsageError(f"nothing to measure on; {remedy}")
    if len({sample.label == "spam" for sample in samples}) < 2:
        raise InputError("measuring needs both spam and ham; check the index or the folders")

    habits = args.learn_first, args.mistakes_only, args.mislabel, args.seed
    teacher = simulation.Teacher(*habits, only_sorts=not args.index)
    with ExitStack() as stack:  # opened first, so that a bad path does not waste a long run
        results_file, report_file = (
            path and stack.enter_context(open(path, "w", encoding="utf-8", errors="replace"))
            for path in (args.results, args.report)
        )
        runs = {}
        for model in dict.fromkeys([settings.model, *args.compare]):
            stream = with_progress(samples, len(samples), model)
            runs[model] = list(simulation.simulate(replace(settings, model=model), stream, teacher))
            _print(model, runs[model])
        stream = with_progress(samples, len(samples), "trying another threshold")
        effects = simulation.effects(settings, stream, teacher, runs[settings.model])
        _advise(settings, owner, effects)
        if results_file:
            results_file.writelines(result.line() for result in runs[settings.model])
        if report_file:
            from spamfilter.web import report

            report_file.write(
                report.render(runs, effects, settings, owner, _options_used(args, settings))
            )


def _options_used(args: argparse.Namespace, settings: Settings) -> list[str]:
    names = ("spam_threshold", "ham_threshold", "min_lessons", "max_lessons", "starter", "meaning")
    used = [f"{name} = {value}" for name in names if (value := getattr(settings, name))]
    used.append("every message taught" if args.index else "learned as the daemon would")
    if args.learn_first < sys.maxsize:
        used.append(f"--learn-first {args.learn_first}")
    if args.mistakes_only:
        used.append("--mistakes-only")
    if args.mislabel:
        used.append(f"--mislabel {args.mislabel} --seed {args.seed}")
    return used


def _print(model: str, results: list[Result]) -> None:
    summary = measures.summarise(results)
    warm_up = f"{summary.warm_ham:,} ham and {summary.warm_spam:,} spam"
    warm_up = warm_up if summary.warm_ham or summary.warm_spam else "none"
    print(
        f"Model {model}, on {summary.ham:,} ham and {summary.spam:,} spam\n"
        f"  (1-ROCA)%                     {summary.roca:.4f}\n"
        f"  spam missed at 0.1% ham lost  {summary.missed_at_01:.2f}%\n"
        f"  warm-up, left out below       {warm_up}\n"
        f"  ham called spam               {summary.ham_lost:,}"
        f" (and {summary.ham_unsure - summary.warm_ham:,} called unsure)\n"
        f"  spam not called spam          {summary.spam_missed - summary.warm_spam:,}"
        f" ({summary.spam_unsure - summary.warm_spam:,} of them unsure)\n"
        "  calibration                   messages  mean probability  really spam"
    )
    for band in measures.calibration(results):
        span = f"{band.low} to {band.high}"
        print(f"    {span:28}{band.size:8,}{band.said:18.2%}{band.found:13.2%}")


def _advise(settings: Settings, owner: Owner, effects: list[Effect]) -> None:
    print(f"Thresholds, for model {settings.model}. {choices.ESTIMATES}")
    print(*(f"  {effect.line}" for effect in effects), sep="\n")
    advice = choices.advice(settings, owner, choices.better(effects)) or choices.KEEP
    print(f"  Advice: {safe(advice)}.")
