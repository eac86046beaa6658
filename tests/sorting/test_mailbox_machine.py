"""Two mailboxes with a person, a provider, a sender who forges headers, and a restart at each step.

The model knows only what the person meant. Rules stand in for the verdicts, so that it knows those.
"""

import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from email.utils import formatdate
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    multiple,
    rule,
    run_state_machine_as_test,
)

from spamfilter.config.owners import SITE
from spamfilter.engine import Purpose
from tests.support.mail import examined
from tests.support.mailboxes import FOLDERS, READ, USERS

FORGERIES = [
    "",
    "X-Spam: Yes\nX-Spam-Probability: 1.0000\nX-Spam-Signature: 00ff\n",
    "X-Spam-Status: No\nX-Keywords: NonJunk\nStatus: RO\n",
    "Date: 1 Jan 2001 00:00 +0000\n",
]
SPAM_FOLDERS = ("Junk", "Spam")
ARRIVALS = {
    "is_pest": st.booleans(),
    "forged": st.sampled_from(FORGERIES),
    "place": st.sampled_from(["INBOX", "INBOX", "Junk"]),
    "users": st.sampled_from([USERS[:1], USERS, USERS[:1] * 2]),
}


@dataclass
class Lesson:
    label: str | None = None
    by: object = None  # "command", or the letter that was handled last
    is_weak: bool = True


@dataclass(eq=False)
class Letter:
    raw: bytes
    user: str
    place: str
    lesson: Lesson  # shared with the other account's
    may_settle_as: str | None
    is_read: bool = False
    has_twin: bool = False  # it was sent twice to this account
    last_watched: str = ""  # of its folders. A return there looks like a file's new name.

    @property
    def was_in_spam(self):
        return self.last_watched in SPAM_FOLDERS


class Person(RuleBasedStateMachine):
    letters = Bundle("letters")

    def __init__(self, make_mailboxes):
        super().__init__()
        self.root, self.numbers, self.all = Path(tempfile.mkdtemp()), count(), []
        self.now = formatdate()
        self.mail = make_mailboxes(self.root / "store", self.root)
        with self.mail.engine() as engine:
            rules = [("@pest.example", "block"), ("@friend.example", "allow")]
            engine.rules(SITE).set_senders(rules)
        self.look()

    def teardown(self):
        shutil.rmtree(self.root)

    def look(self, **flags):
        self.mail.look(**flags)
        for user in {letter.user for letter in self.all}:
            found = [(name, raw) for name in FOLDERS for raw in self.mail.holds(name, user)]
            assert sorted(found) == sorted((x.place, x.raw) for x in self.all if x.user == user)
        with self.mail.engine() as engine:
            for letter in self.all:
                known = engine.teaching(SITE).known(*examined(letter.raw).identities)
                assert (known and known.label) == letter.lesson.label, letter

    def means(self, letter, label):
        lesson = letter.lesson
        by = "command" if (lesson.by, lesson.label) == ("command", label) else letter
        lesson.label, lesson.by, lesson.is_weak, letter.may_settle_as = label, by, False, None

    @initialize(target=letters, **ARRIVALS)
    def the_first_mail_arrives(self, **how):
        return self.mail_arrives(**how)

    @rule(target=letters, **ARRIVALS)
    def mail_arrives(self, is_pest, forged, place, users):
        sender, lesson = "pest" if is_pest else "friend", Lesson()
        raw = f"From: a@{sender}.example\n{forged}Subject: {next(self.numbers)}\n\nHi.\n".encode()
        is_filed = is_pest and self.mail.files and place == "INBOX"
        settles = None if is_pest else "spam" if place == "Junk" else "ham"
        new = [Letter(raw, user, "Junk" if is_filed else place, lesson, settles) for user in users]
        for number, letter in enumerate(new):
            letter.has_twin = len(users) > len({*users})
            hop = f"Received: by mx.example.net id {number * letter.has_twin}; {self.now}\n"
            letter.raw = hop.encode() + raw
            letter.last_watched = letter.place
            self.mail.add(place, letter.raw, user=letter.user)
        self.all += new
        self.look()
        return multiple(*new)

    @rule(letter=letters)
    def the_person_reads_it(self, letter):
        self.mail.mark(letter.place, letter.raw, READ, letter.user)
        letter.is_read = True
        self.look()

    @rule(letter=letters, target_=st.sampled_from(FOLDERS), by_copy=st.booleans())
    def the_person_moves_it(self, letter, target_, by_copy):
        source, target, is_watched = (
            letter.place,
            target_,
            letter.place not in FOLDERS[3:4] + FOLDERS[5:],
        )
        if source == target or not (is_watched or target in ("INBOX", "Archive")):
            return
        self.mail.copy(source, target, letter.raw, letter.user)
        if by_copy:
            self.mail.look()
        self.mail.delete(source, letter.raw, letter.user)
        lesson, letter.place = letter.lesson, target
        if target in SPAM_FOLDERS and not letter.was_in_spam:
            self.means(letter, "spam")
        elif target == "Archive" != letter.last_watched or (
            target == "INBOX" and letter.was_in_spam
        ):
            self.means(letter, "ham")
        elif (
            target == "Old" and letter.was_in_spam and (lesson.by, lesson.label) == (letter, "spam")
        ):
            lesson.label = None  # it was taken out of spam, so it is no longer a lesson of that
        if target in ("INBOX", "Archive", *SPAM_FOLDERS):
            letter.last_watched = target
        self.look()

    @rule(letter=letters)
    def the_person_junks_it_in_one_click(self, letter):
        if letter.place == "INBOX":
            self.mail.mark("INBOX", letter.raw, "$Junk", letter.user)
            self.the_person_moves_it(letter, "Junk", by_copy=False)

    @rule(letter=letters, label=st.sampled_from(["spam", "ham", None]))
    def the_person_gives_a_command(self, letter, label):
        self.command(letter, label)
        self.look()

    def command(self, letter, label):
        with self.mail.engine() as engine:
            engine.teaching(SITE).teach(engine.reader.examine(letter.raw, Purpose.TEACH), label)
        letter.lesson.label, letter.lesson.by, letter.lesson.is_weak = label, "command", False

    @rule(letter=letters, label=st.sampled_from(["spam", "ham"]))
    def the_person_marks_it_on_the_page(self, letter, label):
        if letter.place in ("INBOX", "Archive", *SPAM_FOLDERS) and not letter.has_twin:
            self.command(letter, label)
            self.mail.refile(letter.raw, label, letter.user)
            if letter.was_in_spam != (label == "spam"):
                letter.place = letter.last_watched = "Junk" if label == "spam" else "INBOX"
            self.look()

    @rule()
    def a_week_passes(self):
        for letter in self.all:
            label, lesson = letter.may_settle_as, letter.lesson
            is_left = letter.place == "INBOX" and letter.is_read
            if label and (letter.place in SPAM_FOLDERS if label == "spam" else is_left):
                letter.may_settle_as = None
                if lesson.is_weak and not lesson.by:
                    lesson.label, lesson.by = label, letter
                elif lesson.is_weak:
                    lesson.label, lesson.by = label, lesson.by if lesson.label else letter
        time.sleep(0.011)
        self.look(settle_days=0)


@pytest.mark.parametrize("make_mailboxes", ["watch", "sort", "imap"], indirect=True)
def test_the_ledger_and_the_folders_are_always_as_the_person_meant(make_mailboxes):
    how = settings(
        max_examples=int(os.environ.get("EXAMPLES", 6)),
        stateful_step_count=20,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Person(make_mailboxes), settings=how)
