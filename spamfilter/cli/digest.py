"""It lists what was junked since the last digest, the least sure first, with links
to the review page. It prints nothing if there is nothing to list. It needs the
history, which is kept if `history` is set or the page is on.

examples:
  spamfilter digest --dry-run
  spamfilter digest --user ada@example.org > mail && test -s mail && sendmail -t < mail
"""

import argparse
import getpass
import sys

from spamfilter.cli import options
from spamfilter.config import running
from spamfilter.config.owners import seen_by
from spamfilter.engine import Purpose, whose
from spamfilter.errors import UsageError
from spamfilter.system.terminal import complain
from spamfilter.web import digest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    doc = "its recipient (default: the --user, or else your login name)"
    parser.add_argument("--to", metavar="ADDRESS", help=doc)
    doc = "its sender (default: your login name, at this machine's mail domain)"
    parser.add_argument("--from", dest="sender", metavar="ADDRESS", help=doc)
    parser.add_argument("--limit", type=int, default=25, metavar="N", help="messages to list (25)")
    doc = "also what earlier digests listed"
    parser.add_argument("--all", action="store_true", help=doc)
    doc = "print it, but list the same messages again next time"
    parser.add_argument("--dry-run", action="store_true", help=doc)


def run(args: argparse.Namespace) -> None:
    if args.limit < 1:
        raise UsageError("--limit must be 1 or more")
    to = args.to or args.user or getpass.getuser()
    with options.engine_of(args) as engine:
        sender = args.sender or f"spamfilter <{digest.own_address(engine.settings)}>"
        digest.check_addresses(head := {"From": sender, "To": to})
        whose.demand_mail(engine, args.user, engine.owner)
        history = engine.history(seen_by(engine.owner))
        junked, last = history.since_digest(args.all) if history.demand() else ([], 0)
        if mails := digest.unreviewed(engine, junked):
            engine.admin.create()  # for its secret
            page = running.public_address(engine.folder, engine.settings)
            secret = engine.reader.parser(Purpose.STAMP).secret
            mail = digest.compose(mails, args.limit, engine.owner, page, head, secret)
            sys.stdout.buffer.write(mail)
            sys.stdout.flush()
        elif sys.stderr.isatty():
            complain("nothing was junked since the last digest")
        if last and not args.dry_run:
            history.note_digest(last)
