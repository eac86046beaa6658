"""The verdicts that mail in the history would get under other thresholds.

A message keeps the score that it came with, since the model has learned from it since. The rules
and corrections are today's, as they are what its like will meet. Mail that one of them decided on
arrival has no score of its own, and keeps its verdict.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from spamfilter.config.owners import Owner, seen_by
from spamfilter.engine import Engine, Judged, policy
from spamfilter.models import NearCopy
from spamfilter.verdict import BY_THRESHOLDS, Reason, Thresholds, by_thresholds

Verdicts = tuple[str, ...]  # one for each choice of thresholds
_MOST_CHECKED = 5_000  # of the messages that the choices disagree on; older ones go by score


class Hindsight:
    def __init__(self, engine: Engine, owner: Owner, choices: Sequence[Thresholds]) -> None:
        """`choices` are for the owner. Under the site, a user's own thresholds still hold."""
        self._engine = engine
        self._owner = owner
        self._choices = choices
        self._lines = cache(self._lines_of)
        self._always = {x: (x,) * len(choices) for x in ("spam", "unsure", "ham")}

    def of(self, mails: Sequence[Judged]) -> Iterator[tuple[Judged, Verdicts, Verdicts]]:
        """Each message, its verdicts by score alone, and those with the rules and corrections."""
        by_score = [*map(self._weighed, mails)]
        at_stake = [x for x, y in zip(mails, by_score, strict=True) if y != self._always[y[0]]]
        by_user = defaultdict[str, list[Judged]](list)
        for mail in at_stake[:_MOST_CHECKED]:
            by_user[mail.user].append(mail)
        ordered: dict[int, Verdicts] = {}
        for user, some in by_user.items():
            ordered.update(self._ordered(Owner(user), some))
        return ((x, y, ordered.get(x.id, y)) for x, y in zip(mails, by_score, strict=True))

    def _ordered(self, user: Owner, mails: list[Judged]) -> Iterator[tuple[int, Verdicts]]:
        engine = self._engine
        kept = engine.history(seen_by(self._owner)).with_features(mail.id for mail in mails)
        copies = engine.progress(user).near_copies(features for _, features in kept)
        deciding = cache(engine.rules(user).deciding)
        for (mail, _), copy in zip(kept, copies, strict=True):
            rule = deciding(mail.address, mail.list_id)
            is_trusted = mail.reason not in (Reason.MODEL, Reason.STARTER)
            if rule and rule.time > mail.time:  # an older one did not hold for it
                yield mail.id, self._always["spam" if rule.action == "block" else "ham"]
            elif copy and not (is_trusted and copy is NearCopy.OF_ANOTHERS_SPAM):
                scores = ((policy.settled(mail.score, copy, *x), x) for x in self._lines(user)[1])
                yield mail.id, tuple(by_thresholds(score, *line) for score, line in scores)

    def _weighed(self, mail: Judged) -> Verdicts:
        lowest, lines = self._lines(mail.user)
        if mail.reason not in BY_THRESHOLDS:
            return self._always[mail.verdict]
        if mail.score < lowest:  # as most is, of up to a quarter of a million
            return self._always["ham"]
        return tuple(by_thresholds(mail.score, *x) for x in lines)

    def _lines_of(self, user: str) -> tuple[float, list[tuple[float, float]]]:
        own = {} if user == self._owner else self._engine.rules(Owner(user)).thresholds()
        lines = [choice._replace(**own).log_odds for choice in self._choices]
        return min(map(min, lines)), lines
