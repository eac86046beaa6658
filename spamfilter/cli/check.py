"""If it cannot score, it passes the message on as Unsure, and says why on
standard error.

examples:
  spamfilter check < msg.eml > stamped.eml   as a filter, for Procmail's :0fw
  spamfilter check --quiet < msg.eml         exit 0 for spam, 1 for ham, 2 for unsure
  spamfilter check --json ~/Maildir          one line for each message
"""

import argparse
import json
import os
import sys

from spamfilter.cli import options
from spamfilter.cli.quick_check import QUIET_STATUS, write_whole
from spamfilter.config.settings import THRESHOLDS
from spamfilter.engine import MessageBytes, Purpose
from spamfilter.engine.wording import judgement
from spamfilter.errors import SpamfilterError, UsageError
from spamfilter.mail import stamp
from spamfilter.mailboxes import reading
from spamfilter.system.terminal import complain
from spamfilter.verdict import Envelope, Verdict, unscored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    doc = "the message (default: standard input); with --json, any number of files and folders"
    options.add_paths(parser, "paths", doc, nargs="*")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("-q", "--quiet", action="store_true", help="answer by the exit status alone")
    mode.add_argument("--json", action="store_true", help="print a line of JSON for each message")
    options.add_settings(parser, *THRESHOLDS)


def run(args: argparse.Namespace) -> int:
    if args.json:
        return _report(args)
    if len(args.paths) > 1 or any(map(os.path.isdir, args.paths)):
        raise UsageError("check takes one message; add --json for several")
    settings = options.settings_of(args)  # a wrong setting is an error, not a reason to be unsure
    raw = reading.whole(args.paths[0] if args.paths else "-", args.stdin)
    if args.quiet or os.isatty(1):
        verdict = _classify(args, raw)
        if not args.quiet:
            print(judgement(verdict))
        return QUIET_STATUS[verdict.to_act_on] if args.quiet else 0
    try:
        verdict = _classify(args, raw)
    except Exception as error:
        cause = str(error) if isinstance(error, SpamfilterError) else repr(error)
        complain(f"passing the message on as Unsure: {cause}")
        verdict = unscored(settings.trial)
    return write_whole(*stamp.pieces(raw, verdict.headers))


def _classify(args: argparse.Namespace, raw: bytes) -> Verdict:
    with options.engine_of(args) as engine:
        mail = engine.reader.examine_in_helper(raw, Purpose.STAMP)
        if mail.identities:
            engine.lookups.wait_for([(mail, MessageBytes([raw]))], Envelope())
            return engine.scanner.scan(mail).verdict
    complain(f"passing the message on as Unsure: {mail.problem}")
    return unscored(engine.settings.trial)


def _report(args: argparse.Namespace) -> int:
    from spamfilter.mailboxes import bulk

    named = set(args.paths or ["-"])
    files = reading.files(args.paths or ["-"])
    engine = options.engine_of(args)
    parser = engine.reader.parser(Purpose.SCORE)._replace(keeps_names=False)

    def lines_for(some: list[reading.Found]) -> list[tuple[str, int | None]]:
        """Each line, with an exit status if it is a complaint."""
        lines: list[tuple[str, int | None]] = []
        mails = parser.examine([found.raw for found in some])
        texts = (MessageBytes([found.raw]) for found in some)
        engine.lookups.wait_for([*zip(mails, texts, strict=True)], Envelope())
        scans = engine.scanner.scan_batch(mails, Envelope())
        for found, mail, scan in zip(some, mails, scans, strict=True):
            if found.problem:
                lines.append((f"skipped {found.name}: {found.problem}", os.EX_NOINPUT))
            elif found.is_deleted and (found.number or found.file not in named):
                lines.append((f"skipped {found.name}: a mail reader has marked it as deleted", 0))
            elif mail.problem and found.file not in named:
                lines.append((f"skipped {found.name}: not a mail message: {mail.problem}", 0))
            else:
                lines.append((json.dumps({"path": found.name, **scan.verdict.as_json()}), None))
        return lines

    def lost(found: reading.Found, _: str) -> tuple[str, int | None]:
        return json.dumps({"path": found.name, **unscored().as_json()}), None

    status = 0
    with engine:
        engine.admin.pin_model(engine.owner)
        engine.before_fork()
        for line, complaint in bulk.each_message(lines_for, lost, files):
            if complaint is None:
                sys.stdout.write(line + "\n")
            else:
                complain(line)
                status = max(status, complaint)
    return status
