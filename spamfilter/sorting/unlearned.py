"""How much inbox mail the watcher has not learned, and why, for `init`, `status` and `doctor`."""

from collections import Counter

from spamfilter.config.owners import seen_by
from spamfilter.engine import Engine
from spamfilter.engine.wording import counted
from spamfilter.mailboxes.folders import INBOX
from spamfilter.sorting import life
from spamfilter.sorting.life import State

_WAITING = State.ARRIVED, State.UNFILED, State.WAITING, State.DOUBTED, State.LEFT


def counts(engine: Engine) -> dict[str, int]:
    found = Counter(
        dict.fromkeys(["unread", "recent", "doubted", "marked", "stamped", "queued"], 0)
    )
    overview = engine.overview(seen_by(engine.owner))
    for state, is_read, keyword, count in overview.tally(INBOX, _WAITING):
        if life.contradicts(INBOX, keyword):
            found["marked"] += count
        elif state == State.UNFILED:
            found["stamped"] += count
        elif not is_read:
            found["unread"] += count
        elif state is None:
            found["queued"] += count
        else:
            found["doubted" if state in (State.DOUBTED, State.LEFT) else "recent"] += count
    return dict(found)


def in_words(found: dict[str, int], settle_days: float) -> str:
    """Empty if all of it is learned."""
    reasons = {
        "unread": "unread",
        "recent": f"not yet {settle_days:g} days old",
        "doubted": f"doubted, and learned from {settle_days + life.DAYS_OF_DOUBT:g} days old",
        "marked": "marked as junk in a mail reader",
        "stamped": "stamped as spam",
        "queued": "still to be fetched by the watcher",
    }
    why = "; ".join(f"{count:,} {reasons[name]}" for name, count in found.items() if count)
    return why and f"{counted(sum(found.values()), 'inbox message')} not learned: {why}"
