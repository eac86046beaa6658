"""The verdicts that mail in the history would get under other thresholds.

A message keeps the score that it came with, since the model has learned from it since. The rules
and corrections are today's, as they are what its like will meet.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from spamfilter.config.owners import Owner, seen_by
from spamfilter.engine import Engine, Judged, policy
from spamfilter.models import NearCopy
from spamfilter.verdict import BY_THRESHOLDS, Reason, Thresholds, by_thresholds

_MOST_CHECKED = 5_000  # of the messages that the choices disagree on; older ones go by score


class Rejudged(NamedTuple):
    """Each list has a verdict for each choice of thresholds."""

    mail: Judged
    by_score: Sequence[str]
    verdicts: Sequence[str]  # with the rules and corrections


def rejudged(
    engine: Engine, owner: Owner, mails: Sequence[Judged], choices: Sequence[Thresholds]
) -> list[Rejudged]:
    """`choices` are for the owner. Under the site, a user's own thresholds still hold."""

    @cache
    def lines(user: Owner) -> list[tuple[float, float]]:
        own = {} if user == owner else engine.rules(user).thresholds()
        return [choice._replace(**own).log_odds for choice in choices]

    def weighed(mail: Judged, copy: NearCopy = NearCopy.OF_NOTHING) -> list[str]:
        if mail.reason not in BY_THRESHOLDS:
            return [mail.verdict] * len(choices)
        return [by_thresholds(policy.settled(mail.score, copy, *x), *x) for x in lines(mail.owner)]

    found = {mail: Rejudged(mail, x := weighed(mail), x) for mail in mails}
    at_stake = defaultdict[Owner, list[Judged]](list)
    for mail in [x.mail for x in found.values() if len({*x.by_score}) > 1][:_MOST_CHECKED]:
        at_stake[mail.owner].append(mail)
    for user, some in at_stake.items():
        kept = engine.history(seen_by(owner)).features(mail.id for mail in some)
        copies = dict(zip(kept, engine.progress(user).near_copies(kept.values()), strict=True))
        deciding = cache(engine.rules(user).deciding)
        for mail in some:
            copy, is_trusted = (
                copies.get(mail.id),
                mail.reason not in (Reason.MODEL, Reason.STARTER),
            )
            if mail.address and (rule := deciding(mail.address)):
                verdicts = ["spam" if rule.action == "block" else "ham"] * len(choices)
                found[mail] = found[mail]._replace(verdicts=verdicts)
            elif copy and not (is_trusted and copy is NearCopy.OF_ANOTHERS_SPAM):
                found[mail] = found[mail]._replace(verdicts=weighed(mail, copy))
    return [*found.values()]
