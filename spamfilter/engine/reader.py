"""Turning bytes into `Mail`, as this store and its model need it. It is the same for all users."""

import time
from collections.abc import Sequence
from contextlib import closing

from spamfilter.config.owners import SITE
from spamfilter.config.settings import Settings
from spamfilter.engine import explaining
from spamfilter.engine.examining import Mail, MailParser, Purpose
from spamfilter.errors import SpamfilterError
from spamfilter.features.record import RECIPE
from spamfilter.mail import limits
from spamfilter.models import Model
from spamfilter.store import notes
from spamfilter.store.store import Store
from spamfilter.system.helper import Helper, LostError, cores

_MOST_HELPERS, _LEAST_SHARE = 4, 10  # and messages that are worth another helper


class Reader:
    def __init__(self, store: Store, settings: Settings, model: Model) -> None:
        self._store = store
        self._meaning = settings.meaning
        self._reads_stems = model.reads_stems
        self._helpers = [Helper(MailParser.examine) for _ in range(min(cores(), _MOST_HELPERS))]
        self.recipe = f"{RECIPE} {settings.meaning}"  # mail is worth reading again if this changes

    def parser(self, purpose: Purpose) -> MailParser:
        head = self._store.local.head()
        meaning = (self._meaning, self._store.folder.root) if self._meaning else None
        return MailParser(purpose, self._reads_stems, head.began == 1, head.secret, meaning)

    def examine(self, raw: bytes, purpose: Purpose = Purpose.STAMP) -> Mail:
        return self.parser(purpose).examine([raw])[0]

    def examine_in_helper(self, raws: Sequence[bytes], purpose: Purpose) -> list[Mail]:
        """Parse in helper processes, one thread at a time. Mail that times out has a `problem`."""
        parser = self.parser(purpose)
        try:
            return self._shared_out(parser, [raw[: limits.MESSAGE_BYTES] for raw in raws])
        except LostError as error:
            if len(raws) > 1:
                return [self.examine_in_helper([raw], purpose)[0] for raw in raws]
            return [parser.examine([b""])[0]._replace(problem=str(error), identities=())]

    def _shared_out(self, parser: MailParser, raws: list[bytes]) -> list[Mail]:
        """A sentence model is too large to load in each helper."""
        helpers = self._helpers[: 1 if parser.meaning else max(len(raws) // _LEAST_SHARE, 1)]
        share = -(-len(raws) // len(helpers))
        try:
            for number, helper in enumerate(helpers):
                helper.ask(parser, raws[number * share : (number + 1) * share])
            return [mail for helper in helpers for mail in helper.answer()]
        except BaseException:
            self.close()  # or an answer that is still due would be taken for the next
            raise

    def terms(self, text: str) -> set[object]:
        """The text's words, in a form that is equal for words that the model treats as one."""
        return explaining.terms(text, stemmed=self._reads_stems)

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
            with closing(Helper(sentences.fetch)) as helper:
                commit = helper(self._meaning, self._store.folder, pinned, seconds=seconds)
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
        for helper in self._helpers:
            helper.close()
