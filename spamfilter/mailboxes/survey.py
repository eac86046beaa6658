"""What a sample of someone's mail says of their set-up, for `init` and `doctor` to propose."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from spamfilter.mail import authentication, peers
from spamfilter.mail.message import parse
from spamfilter.mailboxes.folders import SENT, Folder
from spamfilter.settings import Settings

_SAMPLE, _FOLDERS = 30, 10
_HOST = re.compile(r"[a-z0-9][\w.-]{0,253}", re.A)


def newest(folders: Iterable[Folder]) -> Iterator[bytes]:
    """Good mail where there is any, since spam forges more."""
    received = [folder for folder in folders if folder.role != SENT]
    for folder in sorted(received, key=lambda folder: folder.role == "spam")[:_FOLDERS]:
        changes = folder.changes("", set)
        for key in list(changes.entries if changes else ())[:_SAMPLE]:
            if fetched := folder.fetch(key, is_urgent=True):
                yield fetched.raw


class Survey:
    def __init__(self, raws: Iterable[bytes]) -> None:
        servers, filters, count = Counter[str](), Counter[str](), 0
        for message in (parse(raw[:65_536]) for raw in raws):
            count += 1
            servers.update(result.server for result in authentication.results(message)[:1])
            filters.update(peers.verdicts(message, with_ours=False).keys())
        # Only the user's own server is on top in most of their mail, whatever senders write.
        usual = [name for name, times in servers.items() if 2 * times > count]
        self.authserv = next(filter(_HOST.fullmatch, usual), None)
        self.peer = next((x for x, times in filters.most_common(1) if 10 * times >= count), None)

    def about_authserv(self, settings: Settings) -> str | None:
        if not self.authserv or settings.trusted_authserv:
            return None
        return (
            f"{self.authserv} checks your mail's senders. To know forgeries by that, set "
            f'trusted_authserv = ["{self.authserv}"]. Do so only if that server removes forged '
            "copies of its Authentication-Results header."
        )

    def about_trial(self, settings: Settings) -> str | None:
        if not self.peer or settings.trial:
            return None
        return (
            f"Your mail bears the marks of another filter ({self.peer}). To try spamfilter beside "
            "it without risk, set trial = true, and later run `spamfilter compare`."
        )
