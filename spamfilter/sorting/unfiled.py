"""Mail that is first seen in an inbox with our spam stamp: a rescue, or a missing mail rule?

Taking the one for the other would teach all spam as good mail. So it is a rescue only where the
spam folder shows that the message may have left it.
"""

import os
import time
from collections.abc import Iterable

from spamfilter.config import places
from spamfilter.config.owners import seen_by
from spamfilter.config.settings import Settings
from spamfilter.engine import Copy, Engine, WatcherDatabase
from spamfilter.mailboxes import finding
from spamfilter.mailboxes.folders import Fetched, Folder
from spamfilter.mailboxes.maildir import Maildir

_AT_ONCE = 0.01  # seconds between the times that one move gives to a file and to its old folder


def was_rescued(
    database: WatcherDatabase,
    settings: Settings,
    inbox: Folder,
    watched: Iterable[Folder],
    copy: Copy,
    fetched: Fetched,
) -> bool:
    if not isinstance(inbox, Maildir) or database.is_sorted(inbox.name):
        return False
    spam = [x for x in watched if x.role == "spam" and x.owner == inbox.owner]
    paths = [os.fsdecode(x.name) for x in spam if inbox.is_beside(x.name, x.role)]
    paths = paths or _not_yet_watched(settings, inbox)
    times = (each for path in paths for each in Maildir(path, "spam", inbox.owner).change_times())
    since = [each / 1e9 for each in times if each / 1e9 > fetched.stored]
    moved = fetched.moved or 0
    if moved > fetched.stored and any(abs(each - moved) < _AT_ONCE for each in since):
        return True
    return bool(since and copy.is_read) and inbox.name not in database.unfiling(inbox.owner)


def _not_yet_watched(settings: Settings, inbox: Maildir) -> list[str]:
    """The inbox's spam folders. The first spam may have made one only a moment ago."""
    patterns = [*filter(places.is_pattern, settings.spam)]
    users = filter(None, (places.user_of(pattern, inbox.path) for pattern in settings.inbox))
    named = (places.maildir_of(pattern, x, x) for x in users for pattern in patterns)
    usual = finding.find(inbox.home).spam if os.path.isdir(inbox.home) else []
    return [*filter(None, named), *usual]


def warnings(engine: Engine) -> list[str]:
    """For `status` and `doctor`. One lasts until stamped spam is next delivered to Junk."""
    found = engine.overview(seen_by(engine.owner)).unfiling()
    return [
        f"nothing files spam: mail stamped as spam reached the inbox {os.fsdecode(inbox)} on "
        f"{time.strftime('%Y-%m-%d', time.localtime(when))}; add a rule that moves mail with "
        "`X-Spam: Yes` to Junk, as `spamfilter init` shows"
        for inbox, when in sorted(found.items(), key=lambda item: -item[1])[:10]
    ]
