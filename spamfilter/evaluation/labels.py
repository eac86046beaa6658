"""What a message really is, as far as the lessons say."""

from collections import defaultdict

from spamfilter.config.owners import SITE, Owner, seen_by
from spamfilter.engine import Choice, Engine, Listed


class Labels:
    def __init__(self, engine: Engine, owner: Owner, since: float = 0) -> None:
        """Of the mail that this owner may see."""
        self._lessons = defaultdict[bytes, list[Listed]](list)
        for scope in [seen_by(owner), *([] if owner.is_site else [SITE])]:
            for lesson in engine.overview(scope).lessons(Choice(since=since)):
                self._lessons[lesson.identity].append(lesson)

    def of(self, recipient: str, *identities: bytes, is_weak_too: bool = True) -> str:
        """Spam, ham or nothing. A person's latest act beats mail being left where it was.

        Mail for several people is the site's, and any of them may judge it.
        """
        if self._lessons.keys().isdisjoint(identities):
            return ""
        said = [
            (x.origin != "left", x.decided, "spam" if x.label == "spam" else "ham")
            for identity in identities
            for x in self._lessons.get(identity, ())
            if recipient in (SITE, x.owner) or x.owner.is_site
        ]
        is_an_act, _, label = max(said, default=(False, 0, ""))
        return label if is_an_act or is_weak_too else ""
