"""Every format of the history, as a script that makes it from the one before.

Rows are too large to rewrite while mail waits, and soon expire. So older ones are read as they are.
"""

from spamfilter.features.groups import Group
from spamfilter.models.explanation import Cause, Explanation, Term, Weight

_FORMAT_1 = """
CREATE TABLE IF NOT EXISTS mail (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, owner TEXT, identity BLOB, sender TEXT,
    subject TEXT, verdict TEXT, probability REAL, score REAL, door TEXT, outcome TEXT, words TEXT);
CREATE TABLE IF NOT EXISTS details (
    id INTEGER PRIMARY KEY, evidence TEXT, recipe INTEGER, features BLOB);
CREATE INDEX IF NOT EXISTS by_time ON mail (time, verdict, score);
CREATE INDEX IF NOT EXISTS by_doubt ON mail (abs(score)) WHERE verdict = 'unsure' OR abs(score) < 5;
CREATE TRIGGER IF NOT EXISTS with_details AFTER DELETE ON mail
    BEGIN DELETE FROM details WHERE id = old.id; END
"""
_FORMAT_2 = """
ALTER TABLE mail ADD reason TEXT DEFAULT 'model';
ALTER TABLE mail ADD place TEXT DEFAULT '';
ALTER TABLE mail ADD recipient TEXT DEFAULT '';
ALTER TABLE mail ADD model TEXT;
ALTER TABLE mail ADD peer TEXT DEFAULT '';
ALTER TABLE mail ADD address TEXT DEFAULT '';
ALTER TABLE details ADD facts TEXT DEFAULT '{}';
CREATE INDEX by_identity ON mail (identity);
CREATE INDEX by_owner ON mail (owner)
"""
DISPUTED = "outcome = 'junked' AND verdict != 'spam'"  # another filter put it in a spam folder
STEPS = [
    _FORMAT_1,
    _FORMAT_2,
    "ALTER TABLE mail ADD sharers TEXT DEFAULT ''",
    f"""CREATE INDEX by_dispute ON mail (score) WHERE {DISPUTED};
    CREATE TABLE digests (owner TEXT PRIMARY KEY, last INTEGER)""",
    "ALTER TABLE mail ADD queue_ids TEXT DEFAULT ''",
    """ALTER TABLE mail ADD marks TEXT DEFAULT '[]';
    ALTER TABLE mail ADD rule TEXT DEFAULT '';
    ALTER TABLE mail ADD list_id TEXT DEFAULT '';
    CREATE TABLE names (
        identity BLOB, owner TEXT, time REAL, sender TEXT, subject TEXT, words TEXT,
        PRIMARY KEY (identity, owner));
    CREATE INDEX by_naming ON names (time)""",
]
# Mail for several people had one row, the site's, and `sharers` named them.
IS_SHARED_WITH = "instr(char(10) || sharers || char(10), char(10) || ? || char(10))"

_CAUSES: dict[str, Cause] = {group.name.lower().replace("_", " "): group for group in Group}
_CAUSES |= {"header": Group.FIELD}
_TERMS: dict[str, Term] = {term.value: term for term in Term} | {"junked": Term.LESSONS}
_UNLIKE_ANY = "caution: it is unlike any mail that was taught"  # not today's `CAUTION`


def explanation(kept: dict[str, list[tuple[str, float]]] | list[tuple[str, float]]) -> Explanation:
    """From a row whose weights are named in words. One of format 1 has no terms."""
    terms, evidence = (kept["terms"], kept["evidence"]) if isinstance(kept, dict) else ([], kept)
    return Explanation(
        [_weight(name, amount, is_term=True) for name, amount in terms],
        [_weight(name, amount, is_term=False) for name, amount in evidence],
    )


def _weight(name: str, amount: float, *, is_term: bool) -> Weight:
    kind, _, text = name.partition(": ")
    is_of_the_policy = kind == "sender" and " " in text
    if kind in _CAUSES and not (is_term or is_of_the_policy):
        return Weight(_CAUSES[kind], amount, text)
    if kind in _TERMS and name != _UNLIKE_ANY:
        return Weight(_TERMS[kind], amount)
    return Weight(Term.OLD_SENDER if is_of_the_policy else Term.OLD_OTHER, amount, text)
