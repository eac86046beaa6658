"""Turning bytes into `Mail`, as this store and its model need it. It is the same for all users."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from spamfilter.config.owners import SITE
from spamfilter.config.settings import Settings
from spamfilter.engine.examining import MailParser
from spamfilter.engine.facts import Mail, Purpose
from spamfilter.errors import SpamfilterError
from spamfilter.features.record import RECIPE
from spamfilter.mail import limits
from spamfilter.models import Model
from spamfilter.store import notes
from spamfilter.store.store import Store
from spamfilter.system.helper import LostError, cores
from spamfilter.system.pool import Pool

_HELPERS = 4
_LEAST_SHARE = 10  # messages that are worth another helper


class Reader:
    def __init__(self, store: Store, settings: Settings, model: Model) -> None:
        self._store = store
        self._scores_by_keys = model.scores_by_keys
        self._meaning = settings.meaning
        self._pool = Pool(MailParser.examine)
        self._with_domains = bool(settings.dns and settings.domain_blocklists)
        self._relays = settings.trusted_relays
        # Mail is worth reading again if this changes.
        self.recipe = f"{RECIPE} with routes {settings.meaning}"

    def parser(self, purpose: Purpose) -> MailParser:
        head = self._store.local.head()
        with_keys = self._scores_by_keys or purpose >= Purpose.RECORD
        meaning = (self._meaning, self._store.folder.root) if self._meaning and with_keys else None
        for_lookups = self._with_domains, self._relays
        return MailParser(purpose, head.began == 1, head.secret, meaning, with_keys, *for_lookups)

    def examine(self, raw: bytes, purpose: Purpose = Purpose.STAMP) -> Mail:
        return self.parser(purpose).examine([raw])[0]

    def examine_in_helper(self, raw: bytes, purpose: Purpose) -> Mail:
        """Mail that hangs or crashes the helper has a `problem`, and no identity."""
        parser = self.parser(purpose)
        try:
            return self.reserve(parser, raw)()[0]
        except LostError as error:
            return _unread(parser, str(error))

    def examine_in_helpers(self, raws: Sequence[bytes], purpose: Purpose) -> list[Mail]:
        """The same for a batch, whose scores cannot be explained."""
        if not raws:
            return []
        parser = self.parser(purpose)._replace(keeps_names=False)
        cut = [raw[: limits.MESSAGE_BYTES] for raw in raws]
        most = 1 if parser.meaning else min(cores(), _HELPERS)  # that model is too large for each
        size = max(-(-len(cut) // most), _LEAST_SHARE)
        batches = [cut[start : start + size] for start in range(0, len(cut), size)]
        found = self._pool.map(
            batches, parser, helpers=len(batches), lost=lambda _, why: _unread(parser, why)
        )
        return [*found]

    def reserve(self, parser: MailParser, raw: bytes) -> Callable[[], list[Mail]]:
        """A helper's work on this message, for another thread to wait for. See `Pool.reserve`."""
        return self._pool.reserve(parser, [raw[: limits.MESSAGE_BYTES]])

    def fetch_meaning(self, seconds: int = 600) -> str | None:
        """Fetch the sentence model if there is none yet. Returns the trouble, if any."""
        if not self._meaning:
            return None
        from spamfilter.engine import sentences

        key = f"meaning:{self._meaning}"
        try:  # in a child process, since the libraries start threads and a daemon will fork
            store = self._store
            pins = notes.find(store.local, [SITE], [key]) or notes.find(store.ledger, [SITE], [key])
            pinned = "".join(pin.value or "" for pin in pins)
            with closing(Pool(sentences.fetch)) as pool:
                commit = pool.call(self._meaning, self._store.folder, pinned, seconds=seconds)
            if commit and not pinned:
                self._store.note([notes.Note(SITE, key, commit, time.time())])
        except LostError:
            return f"fetching the sentence model {self._meaning} took too long; try again"
        except SpamfilterError as error:
            return str(error)
        return None

    def verify_meaning(self) -> None:
        from spamfilter.engine import sentences

        sentences.verify(self._meaning, self._store.folder.root)

    def close(self) -> None:
        self._pool.close()


def _unread(parser: MailParser, problem: str) -> Mail:
    return replace(parser.examine([b""])[0], problem=problem, identities=())
