"""Weights are log odds: above 0 for spam, below for ham. They add up to the score.
Without --user, a message that we stamped is explained for whom it was stamped.

examples:
  spamfilter explain msg.eml
  spamfilter explain --json < msg.eml
"""

import argparse
import json

from spamfilter.cli import options
from spamfilter.engine import MessageBytes, Purpose
from spamfilter.engine.wording import checks, counted, judgement, standing
from spamfilter.engine.wording.names import kind_of, name_of
from spamfilter.engine.wording.why import sentence
from spamfilter.errors import TemporaryError
from spamfilter.mailboxes import reading
from spamfilter.system.terminal import safe
from spamfilter.verdict import Envelope


def add_arguments(parser: argparse.ArgumentParser) -> None:
    doc = "the message (default: standard input)"
    options.add_paths(parser, "path", doc, nargs="?", default="-", metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print every feature, as JSON")
    parser.add_argument("--top", type=int, default=20, metavar="N", help="features to show (20)")


def run(args: argparse.Namespace) -> None:
    with options.engine_of(args) as engine:
        raw = reading.whole(args.path)
        mail = engine.reader.examine_in_helper(raw, Purpose.STAMP)
        if not mail.identities:
            raise TemporaryError(mail.problem)
        engine.lookups.wait_for([(mail, MessageBytes([raw]))], Envelope())
        stamped_for = mail.stamped_for
        owner = engine.owner if args.user or stamped_for is None else stamped_for
        scan = engine.scanner.scan(mail, Envelope(owner=owner))
        good = engine.progress(owner).held_out().ham
    verdict, why = scan.verdict, scan.explanation()
    terms, evidence = ([(name_of(x), x.amount) for x in some] for some in why)
    stamped = mail.signed and mail.signed.removeprefix("trial ")
    if args.json:
        features = [{"feature": name, "weight": weight} for name, weight in evidence]
        summary = [{"term": name, "weight": weight} for name, weight in terms]
        facts: dict[str, object] = {**verdict.as_json(), "user": owner.user, "stamped": stamped}
        facts["good_mail"] = {"scored": len(good), "as_high": sum(x >= verdict.score for x in good)}
        facts["checks"] = checks.sentences(scan.findings)
        print(json.dumps({**facts, "terms": summary, "features": features}))
        return
    print(judgement(verdict))
    print(
        safe(sentence(verdict.verdict, verdict.reason, why, mail.sender, mail.address, scan.rule))
    )
    if terms:  # a textbook model holds no lessons out
        print(standing(verdict.score, good))
    if stamped_for == owner and owner.is_site:
        print(f"This is for the site: it was stamped {stamped}, and the stamp names no user.")
        if stamped != verdict.verdict:
            print("Lessons or rules may have changed since. For an older stamp, try --user.")
    elif stamped_for == owner:
        print(f"This is for {safe(owner)}, for whom it was stamped {stamped}.")
        if stamped != verdict.verdict:
            print("Lessons or rules have changed since, or the envelope decided.")
    elif stamped_for is not None and not stamped_for.is_site:
        theirs = safe(stamped_for.shown)
        print(f"This is for {safe(owner.shown)}. It was stamped {stamped} for {theirs}.")
    if scan.findings:
        print("", *map(safe, checks.sentences(scan.findings)), sep="\n")
    print()
    if terms:
        for name, weight in terms:
            print(f"{weight:+8.3f}  {safe(name)}")
        print(f"{verdict.score:+8.3f}  score\n\nThe same, feature by feature:")
    for name, weight in evidence[: args.top]:
        print(f"{weight:+8.3f}  {safe(name)}")
    others: dict[str, list[float]] = {}
    for weaker in why.evidence[args.top :]:
        others.setdefault(kind_of(weaker), []).append(weaker.amount)
    for kind, weights in sorted(others.items(), key=lambda item: -abs(sum(item[1]))):
        print(f"{sum(weights):+8.3f}  {kind}, {counted(len(weights), 'weaker feature')}")
    print(f"{verdict.score:+8.3f}  score")
