"""What other filters wrote in a message. Any of it may be the sender's own invention."""

import re

from spamfilter.mail import regexes
from spamfilter.mail.message import Message

_YES_OR_NO = regexes.lazy(rb"\s*(?:(yes|true|spam)|no|false|ham|unsure)\b", re.I)
_RSPAMD_RESULT = regexes.lazy(rb"\s*\w+: (?:(True)|False)")
_RSPAMD_ACTION = regexes.lazy(rb"\s*(?:(add header|rewrite subject|reject)|\w)")
_FIELDS = {
    b"x-bogosity": ("bogofilter", _YES_OR_NO),
    b"x-rspamd-action": ("Rspamd", _RSPAMD_ACTION),
    b"x-spamd-result": ("Rspamd", _RSPAMD_RESULT),
    b"x-spam-flag": ("SpamAssassin", _YES_OR_NO),
    b"x-spam-status": ("SpamAssassin", _YES_OR_NO),
    b"x-spam": ("Rspamd", _YES_OR_NO),
    b"x-spam-action": ("Rspamd", _RSPAMD_ACTION),
    b"x-dspam-result": ("DSPAM", regexes.lazy(rb"\s*(?:(Spam)|\w)")),
    b"x-ms-exchange-organization-scl": ("Exchange", regexes.lazy(rb"\s*(?:([5-9])|[-\d])")),
}
_TAGGED = regexes.lazy(rb"\s*[*\[{(]+\s*(?:\w+ )?spam\b", re.I)
_OURS = b"x-spam-probability"


def verdicts(message: Message, *, with_ours: bool = True) -> dict[str, bool]:
    """Whether each filter called it spam, also where a later stamp of ours renamed its fields."""
    first = message.first
    found: dict[str, bool] = {}
    for prefix in (b"x-", b"x-old-"):
        is_ours = prefix + _OURS[2:] in first
        for field, (name, pattern) in _FIELDS.items():
            value = first.get(prefix + field[2:])
            if is_ours and field in (b"x-spam", b"x-spam-flag", b"x-spam-status"):
                name = "spamfilter" if with_ours else ""
            if name and value is not None and (said := pattern.match(value)):
                found[name] = found.get(name, False) or bool(said[1])
    if _TAGGED.match(first.get(b"subject", b"")) and not any(found.values()):
        found["a subject tag"] = True
    return found
