import pytest

from spamfilter import Filter, config
from spamfilter.config.owners import Owner
from spamfilter.engine import Engine
from spamfilter.models.default import margins
from spamfilter.store.lessons import Live
from spamfilter.store.pooling import pooled
from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, examined
from tests.support.running import counts, judged, run


@pytest.fixture
def site(empty_store):
    """Four users, each of whom has taught too little to outweigh the starter."""
    for number in range(4):
        spam, ham = (sorted(SAMPLES.glob(f"{x}/cur/*"))[number::4] for x in ("Spam", "Ham"))
        run("train", "--user", f"user{number}", "--spam", *spam, "--ham", *ham)


def test_a_newcomer_gains_from_others_only_with_the_pool_and_no_lesson_is_stored_twice(site):
    assert judged(SPAM, "--user", "new")["reason"] == "starter"
    assert b"pool = true" in run("doctor").stdout
    assert [judged(x, "--pool", "--user", "new")["verdict"] for x in (SPAM, HAM)] == ["spam", "ham"]
    assert judged(SPAM, "--pool", "--user", "new")["reason"] == "model"
    assert (counts("--pool"), counts()) == ({"spam": 32, "ham": 32}, {"spam": 0, "ham": 0})
    assert run("lessons", "--json").stdout.count(b"\n") == 64


def test_a_dispute_a_forget_and_an_erasure_each_take_a_lesson_out(site, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_POOL", "true")
    with Filter() as spamfilter:
        before = spamfilter.classify(DOUBTFUL, user="new")
        for undo in (
            lambda: spamfilter.forget(DOUBTFUL, user="kim"),
            lambda: run("users", "--erase", "kim"),
            lambda: spamfilter.learn(DOUBTFUL, "ham", user="sam"),
        ):
            spamfilter.learn(DOUBTFUL, "spam", user="kim")
            assert spamfilter.classify(DOUBTFUL, user="new").score > before.score + 1
            undo()
            assert spamfilter.classify(DOUBTFUL, user="new") == before
        assert [spamfilter.classify(DOUBTFUL, user=x).verdict for x in ("kim", "sam")] == [
            "spam",
            "ham",
        ]


def lessons(owner, numbers, flip=0):
    return [Live(0, b"%d" % n, ("ham", "spam")[(n + flip) % 2], n, owner) for n in numbers]


def test_one_users_weight_is_bounded_and_a_contrary_one_has_none():
    honest = [
        x for user in range(5) for x in lessons(f"user{user}", range(40 * user, 40 * user + 40))
    ]
    eager = pooled(honest + lessons("eager", range(1_000, 21_000)), 50_000)
    assert sum(x.owner == "eager" for x in eager) == 200
    assert sorted(pooled(honest + lessons("contrary", range(2_000), flip=1), 50_000)) == sorted(
        honest
    )


def test_a_users_lessons_count_once_toward_the_first_verdict(empty_store):
    spam, ham = (sorted(SAMPLES.glob(f"{x}/cur/*"))[:6] for x in ("Spam", "Ham"))
    run("train", "--pool", "--user", "kim", "--spam", *spam, "--ham", *ham)
    assert b"4 more spam and 4 more ham" in run("status", "--pool", "--user", "kim").stdout


def test_mail_that_one_user_left_in_place_is_no_veto_of_what_another_did():
    left, junked = Live(1, b"a", "ham", 1, "kim", "left"), Live(2, b"a", "spam", 1, "sam", "sorted")
    assert pooled([left, junked], 10) == [junked] and pooled([left], 10) == [left]
    assert pooled([left._replace(origin="sorted"), junked], 10) == []


def test_mail_that_a_user_only_left_in_place_does_not_take_the_pools_say_away(site):
    with Engine(config.load({"pool": True})) as engine:
        teaching, raws = engine.teaching(Owner("new")), [SPAM] * 20 + [HAM] * 20
        mails = (examined(raw + b"%d\n" % number) for number, raw in enumerate(raws))
        some = [teaching.lesson(x, "spam" if n < 20 else "ham") for n, x in enumerate(mails)]
        shares = []
        for origin in ("left", "told"):
            teaching.record(
                [lesson._replace(origin=origin, decided=len(shares)) for lesson in some]
            )
            with engine._store.model("new") as (model, _):
                shares.append(margins.site_share(model.knowledge))
    assert shares == [1, 15 / 35]
