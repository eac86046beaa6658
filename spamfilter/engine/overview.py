"""Reading what is stored of one owner, or of everyone."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TypeVar

from spamfilter.config import owners
from spamfilter.config.owners import Owner, Scope
from spamfilter.engine.senders.rules import Rule
from spamfilter.engine.teaching import MARK
from spamfilter.engine.wording import counted
from spamfilter.features import senders
from spamfilter.mail import people
from spamfilter.store import notes
from spamfilter.store.lessons import Choice, Listed
from spamfilter.store.store import Store
from spamfilter.store.watcher_database import WatcherDatabase
from spamfilter.store.watcher_rows import Tally, Whereabouts

ADDED = "user:"  # the key of the note that a user was made on purpose
_T = TypeVar("_T")


class Overview:
    def __init__(self, store: Store, scope: Scope) -> None:
        self._store = store
        self._only = owners.only(scope)

    def by_owner(self) -> dict[Owner, dict[str, int]]:
        """For each owner, the number of lessons with each label."""
        return self._store.local.counts(self._only)

    def by_label(self) -> dict[str, int]:
        found = Counter({"spam": 0, "ham": 0})
        for counts in self.by_owner().values():
            found.update(counts)
        return dict(found)

    def of_users(self) -> tuple[int, dict[str, int]]:
        """How many users have lessons, and how many of each kind. Their categories are private."""
        by_user = self._store.local.users_counts()
        users = [counts for owner, counts in by_user.items() if self._only in (None, owner)]
        spam, total = (sum(x.get("spam", 0) for x in users), sum(sum(x.values()) for x in users))
        return len(users), {"spam": spam, "ham": total - spam}

    def users(self) -> set[Owner]:
        """The users who have lessons, or have set something."""
        return {owner for owner in [*self.by_owner(), *self.preferences()] if not owner.is_site}

    def lessons(self, choice: Choice) -> list[Listed]:
        return self._store.local.listing(self._only, choice)

    def search(self, choice: Choice, identities: set[bytes], address: str) -> list[Listed]:
        """The lessons about these messages, and about any from this address."""
        sender = senders.digest(people.without_detail(people.canonical(address)))
        found = self.lessons(choice)
        return [x for x in found if x.identity in identities or (sender and x.sender == sender)]

    def marks(self) -> set[tuple[Owner, float]]:
        """The owner and `decided` time of each lesson that was given on the review page."""
        return {(Owner(x.owner), x.time) for x in self._notes(MARK)}

    def corrections(self, since: float) -> list[float]:
        return self._store.local.corrections(since, self._only)

    def rules(self) -> list[Rule]:
        return sorted(map(Rule.of, self._notes("rule:")))

    def preferences(self) -> dict[Owner, list[str]]:
        """What each owner has set, in words."""
        rules = Counter(note.owner for note in self._notes("rule:"))
        facts = [(owner, counted(count, "rule")) for owner, count in rules.items()]
        for note in self._notes("threshold:"):
            facts.append((note.owner, f"{note.key.partition(':')[2]} threshold {note.value}"))
        for prefix, text in (("link:", "a link"), (ADDED, "added")):
            facts += [(note.owner, text) for note in self._notes(prefix)]
        found: dict[Owner, list[str]] = {}
        for owner, text in facts:
            found.setdefault(Owner(owner), []).append(text)
        return found

    def whereabouts(self, messages: Sequence[tuple[Owner, bytes]]) -> list[list[Whereabouts]]:
        """For each owner and identity, where the message was last seen in each mailbox."""

        def places(database: WatcherDatabase, owner: Owner, identity: bytes) -> list[Whereabouts]:
            return database.whereabouts(owner, identity) if self._only in (None, owner) else []

        return self._ask(lambda database: [places(database, *each) for each in messages])

    def in_state(self, state: str) -> set[tuple[Owner, bytes]]:
        """The owner and identity of each delivery that is in this state."""
        found = self._ask(lambda database: database.in_state(state))
        return {(x.owner, x.identity) for x in found if self._only in (None, x.owner)}

    def tally(self, role: str, states: Sequence[str]) -> list[Tally]:
        return self._ask(lambda database: database.tally(self._only, role, states))

    def unfiling(self) -> dict[bytes, float]:
        return self._ask(lambda database: database.unfiling(self._only))

    def backlog(self) -> int:
        return self._ask(lambda database: database.backlog(self._only))

    def _ask(self, question: Callable[[WatcherDatabase], _T]) -> _T:
        with closing(WatcherDatabase.if_any(self._store.folder)) as database:
            return database.run(lambda: question(database))

    def _notes(self, prefix: str) -> list[notes.Note]:
        return notes.starting(self._store.local, prefix, self._only)
