"""What other filters wrote in a message. Any of it may be the sender's own invention."""

import re
from itertools import takewhile

from spamfilter.mail import regexes
from spamfilter.mail.headers import Field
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
_OF_A_FILTER = b"x-spam", b"x-rspamd", b"x-virus", b"authentication-", b"arc-", b"dkim-"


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


def calls_it_spam(message: Message, peer: str, hops_above: int) -> bool:
    """Whether this filter, on our own server, says so. `hops_above` are that server's `Received`.

    Such a filter writes above the sender's fields, or as a milter, after them all. A sender can
    write there too, but only a verdict of spam counts, so that would gain them nothing.
    """
    hops = [at for at, (name, _) in enumerate(message.fields) if name == b"received"][:hops_above]
    top = message.fields[: hops[-1]] if hops else _of_filters(message.fields)
    writers = {peer, "spamassassin"}  # Rspamd can also write SpamAssassin's fields
    return any(
        (said := _FIELDS[name][1].match(value)) and said[1]
        for name, value in top + _of_filters(message.fields[::-1])
        if name in _FIELDS and _FIELDS[name][0].lower() in writers
    )


def _of_filters(fields: list[Field]) -> list[Field]:
    return [*takewhile(lambda field: field[0].startswith(_OF_A_FILTER), fields)]
