"""Each term of the verdict, by what it does. A term that is switched off fails a test here."""

import numpy as np
import pytest

from spamfilter import config
from spamfilter.config.owners import SITE
from spamfilter.engine import Engine, Purpose
from spamfilter.engine.wording.names import name_of
from spamfilter.models.starter import logistic
from tests.support.mail import HAM, SAMPLES, SPAM, note, shop, verdict_of

PITCH = SPAM.partition(b"\n\n")[2].decode()


def samples(name):
    return [path.read_bytes() for path in sorted(SAMPLES.glob(f"{name}/cur/*"))]


@pytest.fixture
def engine(empty_store):
    def teach(**mail):
        found = [
            (opened.reader.examine(x, Purpose.TEACH), label) for label in mail for x in mail[label]
        ]
        opened.teaching(SITE).record([opened.teaching(SITE).lesson(*each) for each in found])
        opened.teaching(SITE).rebuild()

    def term(start, raw):
        found = [(name_of(x), x.amount) for x in opened.scanner.scan(raw).explanation().terms]
        assert sum(amount for _, amount in found) == pytest.approx(verdict_of(opened, raw).score)
        return sum(amount for name, amount in found if name.startswith(start))

    with Engine(config.combine("", b"", {}, {"data_dir": str(empty_store)})) as opened:
        opened.taught, opened.term = teach, term
        yield opened


def test_a_message_that_says_nothing_starts_nearer_to_good_mail(engine):
    blank = note("", "", "To: sam@example.net\n")
    assert verdict_of(engine, blank).score == engine.term("baseline", blank) < -0.3


def test_wording_alone_tells_a_pitch_from_a_letter(engine):
    assert engine.term("wording", note(PITCH)) > 2 and engine.term("wording", HAM) < -1


def test_conduct_condemns_what_wording_cannot_read(engine):
    text = "您的账户已被冻结，请立即验证您的密码。"
    false = shop(text, "PayPal <x7k2qzvt@qwrtzkp.icu>", "Reply-To: help4471@gmail.com\n")
    assert engine.term("wording", false) == 0
    assert [verdict_of(engine, x).verdict for x in (false, shop(text))] == ["spam", "ham"]


def test_credit_is_for_an_established_sender(engine):
    assert engine.term("credit", shop()) < -1
    assert engine.term("credit", note()) == 0


def test_good_lessons_count_with_no_spam_taught(engine):
    engine.taught(ham=samples("Ham"))
    assert engine.term("novelty", HAM) < engine.term("novelty", SPAM) - 0.5


def test_the_starter_counts_for_less_as_spam_is_taught(engine):
    def share():
        return engine.term("wording", SPAM) / engine.term(("wording", "lessons", "novelty"), SPAM)

    engine.taught(ham=samples("Ham"))
    before = share()
    engine.taught(spam=samples("Spam"))
    assert 0 < share() < before / 2


def test_a_sender_is_familiar_by_good_mail_until_they_send_spam(engine):
    engine.taught(ham=[note(f"Row {number} is picked.") for number in range(6)])
    assert engine.term("familiarity", note(PITCH)) < -0.3
    assert engine.term("familiarity", note(PITCH).replace(b"example.org", b"example.com")) == 0
    engine.taught(spam=[note("Cheap pills")])
    assert engine.term("familiarity", note(PITCH)) == 0


def test_mail_with_no_sender_is_never_familiar(engine):
    engine.taught(ham=[b"Subject: Row %d\n\nIt is picked.\n" % number for number in range(6)])
    assert engine.term("familiarity", b"Subject: Pills\n\nCheap pills\n") == 0


def test_lessons_decide_where_the_world_has_no_opinion(engine):
    spam, ham = "Zurvo klemti oshab %d drelk vuntash", "Miralo peneth saluvi %d toreni amula"
    engine.taught(
        spam=[shop(spam % n, f"Zu{n} <a@zu{n}.com>") for n in range(30)],
        ham=[shop(ham % n, f"Mi{n} <a@mi{n}.com>") for n in range(30)],
    )
    later = [shop(" ".join(x.split()[::-1]) % 99, "Neu <a@neu.com>") for x in (spam, ham)]
    assert engine.term("lessons", later[0]) > 2 > -2 > engine.term("lessons", later[1])


def test_a_passage_tips_the_verdict_and_is_never_sure(engine):
    engine.taught(spam=samples("Spam"), ham=samples("Ham"))
    decoy = b"".join(raw.partition(b"\n\n")[2] for raw in samples("Ham"))
    head, _, pitch = SPAM.partition(b"\n\n")
    padded = head + b"\n\n" + decoy + pitch + decoy
    assert engine.term("caution: it is judged by one passage", padded) < 0
    assert 3.5 < verdict_of(engine, padded).score < verdict_of(engine, SPAM).score


def test_logistic_regression_finds_the_odds_within_its_bounds():
    rows, is_spam = np.array([[1.0, 0], [1, 0], [1, 1], [1, 1]]), np.array([0.0, 1, 0, 1])
    shares, free = np.array([3.0, 1, 1, 4]), {"prior": np.zeros(2), "stiffness": 1e-9}
    found = logistic.fit(rows, is_spam, shares, **free, floor=np.array([-9, -9]))
    assert np.exp(found) == pytest.approx([1 / 3, 12])
    held = logistic.fit(rows, is_spam, shares, **free, floor=np.array([0, -9]))
    assert np.exp(held) == pytest.approx([1, 4])
