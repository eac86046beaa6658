"""The digest: a short mail that lists what was junked, for a person who never looks in Junk.

It is 8-bit plain text, so that it is still readable when cron mails it. Text that a sender wrote
appears only in the body, on indented lines, and in a form that no mail reader turns into a link.
"""

import email.policy
import getpass
import re
import socket
import time
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from spamfilter.config import postfix
from spamfilter.config.owners import SITE, Owner
from spamfilter.config.settings import Settings
from spamfilter.engine import Engine, Entry
from spamfilter.engine.wording import counted, percent, shortened, visible
from spamfilter.engine.wording.why import by_rule
from spamfilter.errors import UsageError
from spamfilter.mail import seal
from spamfilter.sorting.locating import Locator, Sought

_LINKING = re.compile(r"(?<=\w)[.:。．](?=[^\W\d]|//)|(?<=\d)\.(?=\d+\.\d)")
_WIDEST = 70  # characters of a sender's text. A line may have 998 bytes (RFC 5322 2.1.1).
_LOOKING = 60  # seconds to spend on checking maildirs
_NOT_BY_US = {"junked": "junked by another filter", "refused": "refused, so it is not in Junk"}


def unreviewed(engine: Engine, mails: list[Entry]) -> list[Entry]:
    """The junked messages that nobody has dealt with since, the least sure first.

    Mail that was marked as good still needs dealing with while it is in Junk.
    """
    is_acted_on = not engine.settings.trial
    mails = [x for x in mails if x.outcome == "junked" or (is_acted_on and _was_junked(x))]
    mails = [*{(mail.owner, mail.identity): mail for mail in mails}.values()]
    found = Locator(engine).locate([Sought.of(engine, mail) for mail in mails], _LOOKING)
    left = []
    for mail, places in zip(mails, found, strict=True):
        lessons = (engine.teaching(owner).known(mail.identity) for owner in {mail.owner, SITE})
        labels = {x.label for x in lessons if x and x.label and x.origin != "left"}
        is_in_junk = any(x.is_there and x.role == "spam" for x in places)
        if "spam" not in labels and (is_in_junk or not (places or labels)):
            left.append(mail)
    return sorted(left, key=lambda mail: mail.score)


def own_address(settings: Settings) -> str:
    """The address of the account that we run as, completed as this machine's sendmail would."""
    origin = "/etc/mailname"  # Debian's, for whichever mail server is installed
    if settings.postfix:
        (origin,) = postfix.settings_in(settings.postfix, "myorigin").values()
    domain = [*postfix.names_in(origin), settings.hostname or socket.gethostname()][0]
    login = getpass.getuser()
    return login if "@" in login else f"{login}@{domain}"


def check_addresses(head: dict[str, str]) -> None:
    for name, value in head.items():
        try:
            found = email.policy.SMTPUTF8.header_factory(name, value).addresses
        except Exception:  # the parser raises errors of many kinds
            found = ()
        if not (value.isprintable() and found and all(each.username for each in found)):
            flag = f"--{name.lower()}"
            raise UsageError(f"{value!r} is no address; give {flag} one, on one line")


def compose(
    mails: list[Entry],
    most: int,
    reader: Owner,
    page: str | None,
    head: dict[str, str],
    secret: str,
) -> bytes:
    """`head` has From and To. `page` is the address of the review page, if there is one."""
    total = counted(len(mails), "message")
    lines = [f"Taken for spam: {total}. The likeliest to be good mail comes first.", ""]
    for mail in mails[:most]:
        facts = [time.strftime("%a %d %b %H:%M", time.localtime(mail.time))]
        chance = f"{percent(mail.probability)} chance of spam"
        facts += [_inert(by_rule(mail.reason, mail.rule), 2) if mail.rule else chance]
        facts += [_NOT_BY_US[mail.outcome]] if mail.outcome in _NOT_BY_US else []
        facts += [f"for {_inert(mail.owner)}"] if reader.is_site and mail.owner else []
        lines += [f"* {_inert(mail.subject) or '(no subject)'}"]
        lines += [f"  from {_inert(mail.sender) or 'nobody'}", f"  {', '.join(facts)}"]
        has_page = page and (reader.is_site or mail.owner == reader)
        lines += [f"  {page}{mail.path}", ""] if has_page else [""]
    if rest := len(mails[most:]):
        lines += [f"Not listed, as surer to be spam: {counted(rest, 'message')}.", ""]
    other_way = ", or open its link and press Ham" if page else ""
    lines += [f"If one is good, move it out of Junk{other_way}.", "", ""]

    message = EmailMessage(email.policy.SMTPUTF8.clone(linesep="\n"))
    fields = {"Subject": f"Junked: {total}", "Date": formatdate(localtime=True)}
    fields |= {"Message-ID": make_msgid(domain="spamfilter.invalid")}
    for name, value in (head | fields | {"Auto-Submitted": "auto-generated"}).items():  # RFC 3834
        message[name] = value
    message.set_content("", cte="8bit")
    block = message.as_bytes().partition(b"\n\n")[0] + b"\n\n"
    return seal.sealed(secret, block, "\n".join(lines).encode())


def _was_junked(mail: Entry) -> bool:
    return mail.outcome not in ("deferred", "would move")


def _inert(text: str, lines: int = 1) -> str:
    line = shortened(" ".join(visible(text).split()), lines * _WIDEST)
    return _LINKING.sub(r"[\g<0>]", line)
