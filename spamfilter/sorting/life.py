"""A message's life cycle: what its moves teach, and when we may move it. No I/O.

Each delivery (one message in one account or maildir) is in one state. Front ends report events, and
carry out the action that the table gives. An event with no row for the state changes nothing. A
second table follows its copies, and says when to search for one that has gone.

Two timers end in events: a copy's stay (`stay_began`) in STAYED, and the time in which its file may
still grow (`grows_until`) in CUT_SHORT, if it has.

The filter learns from what people do. A guess is any program's verdict: ours, another filter's
header, a provider's filing, a mail reader's automatic keyword. A header can mark a message as a
guess or as doubted, which only holds its lesson back. No header counts as a person's decision.
"""

from collections.abc import Iterator
from enum import StrEnum, auto

from spamfilter.config.settings import Settings
from spamfilter.engine import Copy, Delivery, Mail, Origin, Presence
from spamfilter.mailboxes.folders import ELSEWHERE, INBOX, READERS, UNSURE
from spamfilter.verdict import Reason

# The first matching row applies. * matches any state, and = leaves the state unchanged.
TABLE = """
    state                         event                              becomes   action
    unknown                       delivered                          arrived   judge
    unknown                       found                              waiting   nothing
    unknown                       let_through                        unfiled   judge
    unknown                       diverted                           guessed   judge
    unknown                       found_in_spam                      guessed   nothing
    unknown                       unexplained                        filed     nothing

    arrived unfiled filing        cleared                            waiting   nothing
    arrived filing waiting        suspected                          doubted   nothing
    unfiled                       suspected                          doubted   nothing
    guessed                       cleared suspected                  guessed   nothing
    *                             misplaced                          filing    move
    *                             moved                              filed     nothing

    *                             into_spam marked_spam              junked    teach
    *                             into_good out_of_spam marked_good  rescued   teach
    *                             auto_junk                          guessed   nothing
    junked conceded               set_aside                          strayed   forget

    arrived waiting left          stayed                             kept      teach
    doubted                       stayed                             left      nothing
    guessed                       ours                               filed     nothing
    guessed                       stayed                             conceded  teach

    junked rescued kept conceded  undated                            =         offer
    *                             cut_short                          unknown   forget
"""
PRESENCE = """
    presence                      sighting                           becomes
    in_place                      copied                             half_moved
    gone                          copied                             missing
    in_place                      went                               gone
    half_moved awaited            went                               missing
    *                             lost                               missing
    *                             turned_up                          in_place
    half_moved                    not_yet not_found                  in_place
    missing                       not_yet                            awaited
    missing awaited               not_found                          gone
"""


class State(StrEnum):
    UNKNOWN = auto()
    ARRIVED = auto()  # in an inbox, and not yet judged
    UNFILED = auto()  # in an inbox with our spam stamp, since no rule files such mail
    WAITING = auto()  # in an inbox, and not to be filed
    DOUBTED = auto()  # in an inbox and not to be filed, but we doubt that it is good mail
    KEPT = auto()  # read, and left in the inbox
    LEFT = auto()  # read and left in the inbox, but doubted, so it must stay longer to be learned
    GUESSED = auto()  # a program put it in a spam folder
    CONCEDED = auto()  # a program put it in a spam folder, and nobody took it out
    FILING = auto()  # we are moving it. A move that is refused puts the earlier state back.
    FILED = auto()  # we, or a rule that follows our verdict, put it where it is, or may have
    JUNKED = auto()  # a person said that it is spam
    RESCUED = auto()  # a person said that it is good mail
    STRAYED = auto()  # a person moved it from spam to a folder that is not for good mail


class Event(StrEnum):
    DELIVERED = auto()  # it is first seen, in an inbox
    FOUND = auto()  # first seen in an inbox, but a person has already read it or put it there
    LET_THROUGH = auto()  # first seen in an inbox with our spam stamp, and not from a spam folder
    DIVERTED = auto()  # first seen in a spam folder, where a program may have put it
    FOUND_IN_SPAM = auto()  # the same as DIVERTED, but it had already been read
    UNEXPLAINED = auto()  # it is first seen, where we may have put it
    CLEARED = auto()  # we judged it, found no reason to doubt it, and it stays
    SUSPECTED = auto()  # we judged it and it stays, but we doubt that it is good mail
    MISPLACED = auto()  # our verdict, or a person on the review page, says to move it
    MOVED = auto()  # we moved it
    INTO_SPAM = auto()  # it turns up in a spam folder, and was in none
    INTO_GOOD = auto()  # it turns up in a folder of good mail
    OUT_OF_SPAM = auto()  # it turns up in an inbox, having left a folder of spam or unsure mail
    SET_ASIDE = auto()  # it turns up in any other folder except Trash
    AUTO_JUNK = auto()  # a mail reader's own filter moved it to a spam folder
    MARKED_SPAM = auto()  # a person changes its keyword
    MARKED_GOOD = auto()
    OURS = auto()  # the guess that put it in a spam folder turns out to be our own verdict
    STAYED = auto()  # it stayed put for long enough and, if in an inbox, has been read
    UNDATED = auto()  # its state dates from before we watched, or before a restore
    CUT_SHORT = auto()  # its file was still being written when it was read


class Sighting(StrEnum):
    COPIED = auto()  # it has a new copy, and the one that it came from is still there
    WENT = auto()  # one of its copies has gone
    LOST = auto()  # the same, in a state that SET_ASIDE would change
    TURNED_UP = auto()  # a move is complete, ours or a person's
    NOT_YET = auto()  # a search is over, soon after a copy went
    NOT_FOUND = auto()  # a search is over, and it was the last


class Action(StrEnum):
    NOTHING = auto()
    JUDGE = auto()  # score it as it arrived, if this folder is sorted
    MOVE = auto()
    TEACH = auto()
    OFFER = auto()  # teach it, unless `train` or `forget` has already decided
    FORGET = auto()  # take its lesson back, unless `train` or `forget` has already decided


# The label and origin of the lesson that each state teaches. A folder may give another label.
LESSONS: dict[str, tuple[str, Origin]] = {
    State.JUNKED: ("spam", "sorted"),
    State.RESCUED: ("ham", "sorted"),
    State.CONCEDED: ("spam", "left"),
    State.KEPT: ("ham", "left"),
}
BY_DELIVERY = (Event.LET_THROUGH, Event.DIVERTED, Event.FOUND_IN_SPAM)
EARLY = Reason.STARTER, Reason.LEARNING  # the reasons of verdicts while lessons are few
DAYS_OF_DOUBT = 21  # beyond `settle_days`; people get round to junking spam within some weeks
SECONDS_AWAITED = 90
SECONDS_GROWING = 120
_SET_APART = ("spam", UNSURE, ELSEWHERE)


def _rows(table: str, states: type[StrEnum]) -> Iterator[tuple[str, str, list[str]]]:
    """Each state and event, with its other columns. The last row comes first."""
    _heading, *lines = filter(None, table.strip().splitlines())
    for line in reversed(lines):
        before, events, *outcome = (column.strip() for column in line.split("  ") if column)
        for state in states if before == "*" else map(states, before.split()):
            yield from ((state, event, outcome) for event in events.split())


_RULES = {
    (state, Event(event)): (State(state if becomes == "=" else becomes), Action(action))
    for state, event, (becomes, action) in _rows(TABLE, State)
}
_PRESENCES = {
    (presence, Sighting(sighting)): Presence(becomes)
    for presence, sighting, (becomes,) in _rows(PRESENCE, Presence)
}


def accepts(delivery: Delivery, event: Event | None) -> bool:
    return (delivery.state, event) in _RULES


def after(delivery: Delivery, event: Event | None) -> Delivery:
    if not (event and accepts(delivery, event)):
        return delivery
    state, action = _RULES[State(delivery.state), event]
    return delivery._replace(state=state, owed=action)


def after_sighting(delivery: Delivery, sighting: Sighting) -> Delivery:
    presence = _PRESENCES.get((delivery.presence, sighting), delivery.presence)
    return delivery._replace(presence=presence)


def of_search(delivery: Delivery, now: float) -> Sighting:
    is_recent = delivery.left_at is not None and now < delivery.left_at + SECONDS_AWAITED
    return Sighting.NOT_YET if is_recent else Sighting.NOT_FOUND


def first_sight(role: str, copy: Copy, mail: Mail, *, is_late: bool) -> Event:
    """The event for a message that is seen for the first time.

    `is_late`: it is older than mail that was here before it, so somebody put it here.
    """
    was_read = copy.is_old and copy.is_read
    if role == "spam":
        if mail.is_flagged or copy.is_delivered or copy.keyword == READERS:
            return Event.FOUND_IN_SPAM if was_read else Event.DIVERTED
        return Event.INTO_SPAM
    if role != INBOX:
        return Event.UNEXPLAINED if role == UNSURE else Event.INTO_GOOD
    if mail.signed == "spam":
        return Event.LET_THROUGH
    return Event.FOUND if is_late or was_read else Event.DELIVERED


def after_damage(event: Event, role: str, copy: Copy, *, is_known: bool) -> Event:
    """Distrust an event after the database was lost: we may have filed or doubted that mail."""
    may_be_ours = copy.is_delivered and role not in (INBOX, "ham")
    is_clear = event in (Event.DELIVERED, Event.LET_THROUGH, Event.INTO_SPAM, Event.INTO_GOOD)
    return event if is_clear and not (is_known or may_be_ours) else Event.UNEXPLAINED


def of_move(delivery: Delivery, role: str, copy: Copy) -> Event | None:
    """The event, if any, for a known message that turns up in a folder of this role."""
    if delivery.state == State.FILING:
        return Event.MOVED
    if copy.folder == delivery.folder and delivery.role != ELSEWHERE:
        return None  # its folder came back, or its file was renamed
    return of_role(delivery.role, role, copy.keyword, delivery.is_touched)


def of_role(before: str, role: str, keyword: str | None, is_touched: bool) -> Event | None:
    """The event, if any, for a move between folders of these roles."""
    if role == INBOX:
        return Event.OUT_OF_SPAM if before in _SET_APART else None
    if role != "spam":
        return Event.SET_ASIDE if role == UNSURE else Event.INTO_GOOD
    if before == "spam":
        return None
    return Event.AUTO_JUNK if keyword == READERS and not is_touched else Event.INTO_SPAM


def of_keyword(before: Copy, keyword: str) -> Event | None:
    """The event, if any, for a new keyword. On unread mail it may be Thunderbird's own guess."""
    if not keyword or before.keyword is None or not (before.keyword or before.is_read):
        return None
    if before.keyword and (before.keyword == "ham") == (keyword == "ham"):
        return None
    return Event.MARKED_GOOD if keyword == "ham" else Event.MARKED_SPAM


def stay_began(delivery: Delivery, role: str, keyword: str | None) -> float | None:
    """For a copy in a folder of this role: when `settle_days` begin, if its stay counts."""
    is_at_home = role == delivery.role and role in (INBOX, "spam")
    if not (is_at_home and accepts(delivery, Event.STAYED)) or contradicts(role, keyword):
        return None
    return delivery.arrival + (DAYS_OF_DOUBT * 86_400 if delivery.state == State.LEFT else 0)


def has_stayed(delivery: Delivery, copy: Copy, settings: Settings, now: float) -> bool:
    counts = copy.is_read if delivery.role == INBOX else settings.learn_guesses
    if copy.stay_began is None or not counts:
        return False
    return now - copy.stay_began >= settings.settle_days * 86_400


def grows_until(written: float | None, now: float) -> float | None:
    """For a file that was last changed at `written`."""
    return now + SECONDS_GROWING if written and now - written < SECONDS_GROWING else None


def awaits_the_original(event: Event | None) -> bool:
    """A message may be sent twice, so a second copy is no rescue, nor the end of our own move."""
    return event in (Event.OUT_OF_SPAM, Event.MOVED)


def contradicts(role: str, keyword: str | None) -> bool:
    """Whether a mail reader shows the message as the opposite of what its folder would teach."""
    return keyword == "ham" if role == "spam" else keyword in ("spam", READERS)


def is_doubt(verdict: str, reason: str) -> bool:
    """Whether a verdict puts off learning the message as ham."""
    return verdict != "ham" and reason != Reason.LEARNING


def was_doubted(mail: Mail) -> bool:
    """Whether our own stamp shows that the message was doubted on arrival."""
    return is_doubt((mail.signed or "ham").removeprefix("trial "), mail.stamped_reason)
