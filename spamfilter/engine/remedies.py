"""Why a message in the history got its verdict, and what to do if it was good mail."""

import shlex
from contextlib import suppress

from spamfilter.engine import Engine
from spamfilter.engine.senders import patterns
from spamfilter.engine.wording import checks
from spamfilter.engine.wording.why import sentence
from spamfilter.errors import UsageError
from spamfilter.models.explanation import Explanation
from spamfilter.store.history import Entry
from spamfilter.verdict import Reason

_BEYOND_RULES: dict[str, str] = {
    Reason.GTUBE: "None is needed: that string is for tests, and is always spam.",
    Reason.FORGED: (
        "No rule covers mail that fails. Move it out of Junk, and mail that comes the same way is "
        "judged as usual."
    ),
}


def why_and_remedy(engine: Engine, mail: Entry) -> dict[str, str]:
    found = engine.history(mail.owner).one(mail.id)
    weights = found.why if found else Explanation([], [])
    why = sentence(mail.verdict, mail.reason, weights, mail.sender, mail.address, mail.rule)
    if mail.model is not None and mail.reason != Reason.SHARED:
        why += f" It was judged for {mail.owner.shown}"
        why += ", who had no lessons of their own." if mail.model != mail.owner else "."
    said = {"why": why}
    if found and found.findings:
        said["checks"] = " ".join(checks.sentences(found.findings))
    return said | ({"remedy": _remedy(engine, mail)} if mail.verdict == "spam" else {})


def _remedy(engine: Engine, mail: Entry) -> str:
    """It never holds a sender's text that a shell could take for more."""
    if mail.reason in _BEYOND_RULES:
        return _BEYOND_RULES[mail.reason]
    with suppress(UsageError):
        address, recipients = patterns.of_address(mail.address), mail.recipient.split(", ")
        is_own = engine.rules(mail.owner).caveats.is_own(address, recipients)
        if mail.reason == Reason.BLOCKED or not is_own:
            whose = [] if mail.owner.is_site else [f"--user={mail.owner}"]
            return shlex.join(["spamfilter", "senders", *whose, f"--allow={address}"])
    if mail.reason == Reason.BLOCKED:
        return "Remove the rule; `spamfilter senders` lists them."
    return "Move it out of Junk, which teaches it. A rule cannot vouch for this From."
