"""A lesson was told (by a command, the page or spamc), sorted (a person moved or
marked the message) or left (it stayed where it was). Lessons hold no text, so a
message is named only where the history or the watcher knows it.

It lists everyone's lessons, but forgets only the site's or the --user's.

examples:
  spamfilter lessons --since yesterday --label spam
  spamfilter lessons --origin watcher --since tuesday --forget --dry-run
  spamfilter lessons --user ada@example.org --since 2026-03-01 --until 3d --forget
"""

import argparse
import json
import os
import time

from spamfilter.cli import options, when
from spamfilter.config.owners import EVERYONE, SITE, seen_by
from spamfilter.engine import Choice, Engine, Listed
from spamfilter.engine.wording import counted
from spamfilter.errors import UsageError
from spamfilter.system.terminal import coloured, complain, safe

_ORIGINS = {"told": ["told"], "sorted": ["sorted"], "left": ["left"], "watcher": ["sorted", "left"]}
_SHOWN = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", metavar="WHEN", help=f"taught from then on: {when.FORMS}")
    parser.add_argument("--until", metavar="WHEN", help="taught before then")
    parser.add_argument("--label", dest="only_label", metavar="NAME", help="only with this label")
    doc = "only these; watcher is sorted and left"
    parser.add_argument("--origin", nargs="+", action="extend", choices=_ORIGINS, help=doc)
    doc = f"only the newest N (default: list {_SHOWN}, and forget all)"
    parser.add_argument("--limit", type=int, metavar="N", help=doc)
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each lesson")
    parser.add_argument("--forget", action="store_true", help="take the chosen lessons back")
    doc = "forget every user's too, not only the site's"
    parser.add_argument("--everyone", action="store_true", help=doc)
    parser.add_argument("--dry-run", action="store_true", help="only list what would be forgotten")


def run(args: argparse.Namespace) -> None:
    if args.forget and not any(
        [args.since, args.until, args.only_label, args.origin, args.limit, args.user]
    ):
        raise UsageError("choose what to forget, with --since, --origin, --label or --user")
    if args.everyone and args.user:
        raise UsageError("give --user or --everyone, not both")
    if args.limit is not None and args.limit < 1:
        raise UsageError("--limit must be 1 or more")
    origins = {x for name in args.origin or _ORIGINS for x in _ORIGINS[name]}
    with options.engine_of(args) as engine:
        is_cut = not (args.json or args.forget or args.limit)
        limit = _SHOWN + 1 if is_cut else args.limit or Choice().limit
        choice = Choice(args.only_label, (*origins,), limit=limit)
        since, until = when.moment(args.since, 0), when.moment(args.until, 1e18)
        choice = choice._replace(since=since, until=until)
        scope = engine.owner if args.forget and not args.everyone else seen_by(engine.owner)
        found = engine.overview(scope).lessons(choice)
        if scope == SITE and any(x.owner for x in engine.overview(EVERYONE).lessons(choice)):
            complain("users' lessons match too, and stay; for those, add --user NAME or --everyone")
        if args.forget and not args.dry_run:
            with engine.admin.batch() as batch:
                batch.record([lesson.retraction(time.time()) for lesson in found])
            print(f"Forgot {counted(len(found), 'lesson')}.")
            return
        shown = found[:_SHOWN] if is_cut else found
        _list(engine, shown[::-1], args.json)
    if args.forget and not args.json:
        print(f"Would forget {counted(len(found), 'lesson')}.")
    elif len(shown) < len(found) or not found:
        complain(f"only the newest {_SHOWN} are shown; see --limit" if found else "none match")


def _list(engine: Engine, lessons: list[Listed], as_json: bool) -> None:
    rows = engine.history(EVERYONE).described([lesson.identity for lesson in lessons])
    places = engine.overview(EVERYONE).whereabouts([(x.owner, x.identity) for x in lessons])
    for lesson, found in zip(lessons, places, strict=True):
        names = [os.fsdecode(each.folder + b"/" + each.key) for each in found if each.key]
        row = rows.get(lesson.identity)
        name = f"{row.sender}  {row.subject}" if row else "".join(names[:1])
        if as_json:
            facts = {"time": lesson.taught, "user": lesson.owner.user, "label": lesson.label}
            print(json.dumps({**facts, "origin": lesson.origin, "message": name or None}))
        else:
            taught = time.strftime("%Y-%m-%d %H:%M", time.localtime(lesson.taught))
            rest = safe(f"{lesson.origin:6}  {lesson.owner.user or '(site)'}  {name}")
            print(f"{taught}  {coloured(lesson.label, 4)}  {rest}".rstrip())
