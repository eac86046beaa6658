"""What a sample of someone's mail shows about their set-up, for `init` and `doctor`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from spamfilter.config.settings import Settings
from spamfilter.mail import peers, reports
from spamfilter.mail.message import parse
from spamfilter.mail.providers import PROVIDERS
from spamfilter.mailboxes.folders import SENT, Folder

_SAMPLE, _FOLDERS = 30, 10
_HOST = re.compile(r"[a-z0-9][\w.-]{0,253}", re.A)


def newest(folders: Iterable[Folder]) -> Iterator[bytes]:
    """Yield a sample of recent mail. Good mail comes first, since spam has more forged headers."""
    received = [folder for folder in folders if folder.role != SENT]
    for folder in sorted(received, key=lambda folder: folder.role == "spam")[:_FOLDERS]:
        changes = folder.changes("", set)
        for key in list(changes.entries if changes else ())[:_SAMPLE]:
            if fetched := folder.fetch(key, is_urgent=True):
                yield fetched.raw


class Survey:
    def __init__(self, raws: Iterable[bytes]) -> None:
        messages = [parse(raw[:65_536]) for raw in raws]
        self._reports = [reports.of(message) for message in messages]
        filters = Counter(x for each in messages for x in {y.writer for y in peers.marks(each)})
        usual = (name for name, times in filters.most_common(1) if 10 * times >= len(messages))
        self.peer = next(usual, None)
        # Senders can forge reports, but only the user's own server is topmost in most mail.
        tops = [some[0].server for some in self._reports if some]
        self.provider = self._usual(tops, (each.authserv for each in PROVIDERS))
        self.authserv = self.provider or self._usual(tops, filter(_HOST.fullmatch, tops))

    def about_authserv(self, settings: Settings) -> str | None:
        trusted = reports.names_in(settings.trusted_authserv)
        if settings.dns and not (trusted or self.provider):
            return None
        if trusted and (self._believing(trusted) or not self._reports):
            return None
        idle = "No recent mail has a result from a server in trusted_authserv. " if trusted else ""
        if not self.authserv:
            return (
                f"{idle}Check the name, and that the server checks DKIM or DMARC." if idle else None
            )
        names = ", ".join(f'"{name}"' for name in (*trusted, self.authserv))
        caution = (
            " Do so only if that server removes forged copies of its Authentication-Results header."
        )
        return (
            f"{idle}{self.authserv.lstrip('.')} checks your mail's senders. To know forgeries by "
            f"that, set trusted_authserv = [{names}].{'' if self.provider else caution}"
        )

    def _usual(self, tops: list[str], names: Iterable[str]) -> str | None:
        def times(name: str) -> int:
            on_top = sum(reports.is_among(server, [name]) for server in tops)
            return min(on_top, self._believing([name]))

        return next((x for x in dict.fromkeys(names) if 2 * times(x) > len(self._reports)), None)

    def _believing(self, trusted: list[str]) -> int:
        return sum(any(reports.believed(some, trusted)) for some in self._reports)

    def about_trial(self, settings: Settings) -> str | None:
        if not self.peer or settings.trial:
            return None
        return (
            f"Your mail bears the marks of another filter ({self.peer}). To try spamfilter beside "
            "it without risk, set trial = true, and later run `spamfilter compare`."
        )
