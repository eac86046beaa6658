"""Adding a message to the history, in place of an earlier row about the same delivery."""

import json
import sqlite3

from spamfilter.lookups import findings
from spamfilter.lookups.findings import Findings
from spamfilter.models.explanation import Explanation
from spamfilter.store.history import SELECT, SIEVE, Entry
from spamfilter.store.lessons import Lesson

_FACTS = ("meaning", "sender", "name", "checks", "keys")  # of a lesson, beside its features
_OF_A_VERDICT = ("verdict", "probability", "score", "reason", "rule")


def insert(
    database: sqlite3.Connection,
    mail: Entry,
    why: Explanation,
    lesson: Lesson,
    found: Findings = (),
) -> None:
    """A retry takes the place of the attempt that was deferred.

    Sieve's verdict takes the place of the milter's, whichever of the two rows is written first.
    """
    same, its = (
        "INDEXED BY by_identity WHERE identity = ? AND owner = ?",
        (mail.identity, mail.owner),
    )
    deferred = "recipient = ? AND outcome = 'deferred'"
    database.execute(f"DELETE FROM mail {same} AND {deferred}", (*its, mail.recipient))
    test = "door != ? AND time <= ?" if mail.door == SIEVE else "door = ? AND time >= ?"
    select = f"{SELECT} {same} AND {test} ORDER BY id DESC"
    if twin := database.execute(select, (*its, SIEVE, mail.time)).fetchone():
        arrived, judged = sorted([Entry.stored(twin), mail], key=lambda x: x.door == SIEVE)
        verdict = {x: getattr(judged, x) for x in _OF_A_VERDICT}
        mail = arrived._replace(id=twin[0], **verdict)
    logged = mail.queue_ids.replace(" ", ": ") + ":"  # as copied from Postfix's log
    words = f"{mail.sender}\n{mail.subject}\n{mail.recipient} {mail.owner} {logged}".casefold()
    columns = f"{', '.join(Entry._fields)}, words"
    sql = f"REPLACE INTO mail ({columns}) VALUES (?, {', '.join('?' * len(mail))})"
    number, *fields = mail
    row = database.execute(sql, (number if twin else None, *fields, words))
    facts = json.dumps(
        {name: getattr(lesson, name) for name in _FACTS} | {"findings": findings.text(found)}
    )
    details = (row.lastrowid, json.dumps({"weights": why}), lesson.recipe, lesson.features, facts)
    database.execute("REPLACE INTO details VALUES (?, ?, ?, ?, ?)", details)
