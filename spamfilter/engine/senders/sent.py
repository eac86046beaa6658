"""Notes about the mail that a user sends, which are used to recognise answers to it.

    to:HASH      an address that the user wrote to; the note's time says when
    to:HASH      the same for its other forms; see `_written_as`
    sent:HASH    a Message-ID of theirs, with one address that it went to
    sent:HASH    a Message-ID alone; its value has the hashes of its recipients, or "public"
    like:HASH    a correspondent's display name, or their domain less a letter
    list:HASH    the address of a mailing list, from good mail that came through it

A Message-ID is a secret between the user and its recipients, unless one of those is a list, or a
person has junked mail that names it.
"""

import time
from collections.abc import Iterable, Sequence

from spamfilter.config.owners import SITE
from spamfilter.engine.facts import Mail
from spamfilter.engine.senders import own_addresses
from spamfilter.features import answers, senders
from spamfilter.features.senders import digest
from spamfilter.mail import people
from spamfilter.store import notes
from spamfilter.store.ledger import Ledger
from spamfilter.store.lessons import Lesson
from spamfilter.store.notes import Note

_MOST_WRITTEN_TO = 25
_PUBLIC = "public"
_ANY_DETAIL = " with any detail"


def notes_of(mail: Mail, owner: str, when: float, envelope: tuple[str, ...]) -> list[Note]:
    """The notes for a sent message. Automatic mail and re-sent mail leave none."""
    if not (outgoing := mail.as_sent):
        return []
    ids = [mail.message_id] if mail.message_id else []
    names = {people.canonical(x): "" for x in envelope if "@" in x} | outgoing.recipients
    from_whom = {*map(people.without_detail, mail.author.addresses)}
    written_to = [x for x in names if people.without_detail(x) not in from_whom][:_MOST_WRITTEN_TO]
    recipients = [*map(people.without_detail, written_to)]
    is_public = mail.is_of_a_list or any(map(answers.is_at_a_list_host, recipients))
    values = {
        _key(each): _PUBLIC if is_public else " ".join(map(digest, recipients)) for each in ids
    }
    # Mail with a message attached may be a spam report, so its recipient earns no trust.
    for address in () if outgoing.encloses_mail else written_to:
        domain, *near = senders.neighbours(address)
        values = {f"like:{digest(each)}": "near" for each in near} | values
        values[f"like:{digest(domain)}"] = "domain"
        values |= {f"to:{digest(form)}": "" for form in _written_as(address)}
        values |= {reply_key(each, address): "" for each in ids}
        if hashed := senders.name_digest(names[address]):
            values[f"like:{hashed}"] = "name"
    own = [note for x in outgoing.authors for note in own_addresses.notes_of(owner, x, when)]
    return [Note(owner, key, value, when) for key, value in values.items()] + own


def keys_in(mail: Mail, *, is_spam: bool) -> tuple[str, ...]:
    """The notes that a lesson affects: ham's mailing list, or Message-IDs that spam quotes."""
    if not is_spam:
        return tuple(f"list:{digest(address)}" for address in mail.list_addresses)
    return tuple(map(_key, mail.thread + (mail.quoted if mail.is_report else [])))


def notes_of_lessons(ledger: Ledger, lessons: Iterable[Lesson]) -> list[Note]:
    """The notes to write for these lessons: new lists and routes, and leaked Message-IDs."""
    from spamfilter.engine.senders import routes  # `check` is spared it

    new, acts_last = [], sorted(lessons, key=lambda lesson: lesson.origin != "left")
    for (owner, key), lesson in {(x.owner, key): x for x in acts_last for key in x.keys}.items():
        found = notes.find(ledger, [owner, SITE], [key])
        if key.startswith(routes.KINDS):
            new += routes.notes_of(lesson, key, found)
        elif key.startswith("list:") and lesson.label != "spam" and not found:
            new.append(Note(owner, key, "", lesson.decided or time.time()))
        elif key.startswith("sent:") and lesson.label == "spam" and lesson.origin != "left":
            new += [Note(owner, key, _PUBLIC, x.time) for x in found if x.value != _PUBLIC][:1]
    return new


def reply_key(message_id: str, address: str) -> str:
    return f"sent:{digest(message_id, people.without_detail(address))}"


def keys_of_correspondent(address: str) -> list[str]:
    """The notes of which any one says that the user has written to this sender."""
    plain = people.without_detail(address)
    forms = [address] if address == plain else [address, plain + _ANY_DETAIL]
    return [f"to:{digest(form)}" for form in forms]


def _written_as(address: str) -> list[str]:
    """Whoever has ada@ has all its details, but at an alias service each detail is a stranger."""
    plain = people.without_detail(address)
    return [address, plain + _ANY_DETAIL if address == plain else plain]


def latest_private(ledger: Ledger, owners: Sequence[str], ids: Iterable[str]) -> float:
    """When the latest of these messages was sent, of those that went to no list; or else 0."""
    sent = notes.find(ledger, owners, [*map(_key, ids)])
    public = {note.key for note in sent if note.value == _PUBLIC}
    for note in sorted(sent, key=lambda note: -note.time):
        lists = [f"list:{recipient}" for recipient in (note.value or "").split()]
        if note.key not in public and not notes.find(ledger, owners, lists):
            return note.time
    return 0


def _key(message_id: str) -> str:
    return f"sent:{digest(message_id)}"
