"""A trial beside another filter, and `compare`."""

import json
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter import Filter
from spamfilter.evaluation.comparison import Errors, Pair, _compared, _errors
from spamfilter.mail import peers
from spamfilter.mail.peers import PeerMark
from tests.support.mail import DOUBTFUL, HAM, SAMPLES, SPAM, crlf, header, maildir, stored_in
from tests.support.programs import need
from tests.support.running import counts, run

PEERS = {
    "SpamAssassin": (b"X-Spam-Status: No, score=1\n", b"X-Spam-Flag: YES\nX-Spam-Status: Yes\n"),
    "Rspamd": (b"", b"X-Spam: Yes\n"),
    "bogofilter": (b"X-Bogosity: Ham, tests=bogofilter\n", b"X-Bogosity: Spam, tests=bogofilter\n"),
}
CLEARED, FLAGGED = PEERS["SpamAssassin"]


def theirs(stamped):
    return b"".join(x for x in stamped.splitlines(True) if not x.startswith(b"X-Spamfilter-"))


def test_a_trial_only_adds_its_own_headers_at_every_door(store, folder, serve, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_TRIAL", "true")
    raw = CLEARED + SPAM
    alone = run("check", stdin=raw).stdout
    doors = ("--listen", "127.0.0.1:0", "--deliver", folder / "mail", "--spamd", "127.0.0.1:0")
    daemon = serve(*doors, "--reject-threshold", 0.98)
    daemon.send(crlf(raw))
    spamc = [need("spamc"), "-x", "-d", "127.0.0.1", "-p", str(daemon.port("spamd"))]
    (delivered,) = stored_in(folder / "mail")
    for stamped in (
        alone,
        run("check", stdin=raw).stdout,
        run("-E", command=spamc, stdin=raw).stdout,
    ):
        assert (header(stamped, "X-Spamfilter-Verdict"), theirs(stamped)) == ("spam", raw)
    assert theirs(delivered).endswith(raw) and theirs(delivered).count(b"X-Spam") == 1
    run("check", "--quiet", stdin=raw, status=2)
    assert b"would move 1" in run("sort", folder / "mail").stdout
    assert b"Learned 0" in run("watch", "--once", "--inbox", folder / "mail").stdout
    assert stored_in(folder / "mail") == [delivered] and counts() == {"spam": 32, "ham": 32}


def test_a_trial_is_judged_by_where_the_mail_ended_up(store, folder):
    inbox, junk = maildir(folder / "inbox"), maildir(folder / "junk")
    for path, raw in {
        inbox / "cur/rescued:2,S": FLAGGED + HAM,
        inbox / "new/unread": CLEARED + SPAM.replace(b"Subject:", b"Subject: 2"),
        junk / "cur/moved": CLEARED + SPAM,
        junk / "cur/left": FLAGGED + DOUBTFUL,
    }.items():
        path.write_bytes(run("check", "--trial", stdin=raw).stdout)
    found = json.loads(run("compare", "--json", "--spam", junk, "--inbox", inbox).stdout)
    assert found["lost"] == {"of": 1, "ours": 0, "theirs": 1, "chance": 1}
    assert found["missed"] == {"of": 2, "ours": 1, "theirs": 1, "chance": 1}
    said = run("compare", "--spam", junk, "--inbox", inbox).stdout.decode()
    assert "ahead, but that may be chance" in said and "no difference" in said
    assert "too close to call" in said and "good, called spam by SpamAssassin:  Priya" in said


@pytest.mark.parametrize("peer", PEERS)
def test_folders_are_compared_with_no_trial_and_init_proposes_one(empty_store, folder, peer):
    inbox = maildir(folder / "Maildir")
    for name, place in (("Ham", ".Archive"), ("Spam", ".Junk")):
        for number, path in enumerate(sorted(SAMPLES.glob(f"{name}/cur/*"))):
            mark = PEERS[peer][(name == "Spam") != (number % 2)]
            checked = b"Authentication-Results: mx.example.net; spf=pass\n"
            (maildir(inbox / place) / f"cur/{number}").write_bytes(
                mark + checked + path.read_bytes()
            )
    flags = ("--spam", inbox / ".Junk", "--ham", inbox / ".Archive")
    found = json.loads(run("compare", "--json", *flags).stdout)
    assert found["peer"] == peer and not found["left_out"] and not empty_store.exists()
    assert (
        json.loads(run("compare", "--json", "--starter", "none", *flags).stdout)["left_out"] >= 20
    )
    assert found["lost"]["ours"] == 0 < found["lost"]["theirs"] < found["lost"]["of"]
    said = run("init", "--maildir", inbox, "--config", folder / "new.toml").stdout.decode()
    assert peer in said and "trial = true" in said
    for text in (said, run("doctor", *flags).stdout.decode()):
        assert 'trusted_authserv = ["mx.example.net"]' in text and "removes forged" in text


@pytest.mark.parametrize(
    "claim",
    [
        b"X-Spam-Status: No\n",
        b"X-Spam: No\n",
        b"X-Spam: Yes\n",
        FLAGGED,
        b"X-Old-Spam: Yes\n",
        b"X-Spam-Probability: 1\n",
        b"X-Bogosity: Spam\n",
        b"Subject: ***SPAM***\n",
    ],
)
@pytest.mark.parametrize("above", [b"Received:", b"From:"])
def test_no_senders_header_changes_the_comparison(store, folder, claim, above):
    """The old filter is a milter that marks only spam, as Rspamd is."""

    def compared(claim):
        for name, raw, mark in [
            *((f"junk/{n}", SPAM + b"%d\n" % n, b"X-Spam: Yes\n" * (n < 4)) for n in range(6)),
            ("good/1", HAM.replace(above, claim + above, 1), b""),
            ("good/2", HAM + b"2\n", b""),
        ]:
            raw = raw.replace(above, claim + above, 1) if name in ("junk/0", "junk/5") else raw
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(spamfilter.stamp(raw.replace(b"\n\n", b"\n%s\n" % mark, 1)))
        flags = ("--spam", folder / "junk", "--ham", folder / "good")
        found = json.loads(run("compare", "--json", *flags).stdout)
        return found | {"disagreements": len(found["disagreements"])}

    (folder / "c").write_text("trial = true\n")
    with Filter(config=folder / "c") as spamfilter:
        plain = compared(b"")
        assert compared(claim) == plain
    assert (plain["peer"], plain["missed"]["theirs"], plain["unmarked"]) == ("Rspamd", 2, 4)


SAYS_NO, SAYS_YES = (PeerMark("SpamAssassin", "within", x) for x in (False, True))
RSPAMD = PeerMark("Rspamd", "end", True)


@pytest.mark.parametrize(
    ("messages", "writer"),
    [
        ([[PeerMark("a subject tag", "within", True)], *[[]] * 9], None),
        ([[RSPAMD]] * 3 + [[SAYS_YES]] * 4, "Rspamd"),
        ([[RSPAMD]] * 2 + [[SAYS_NO]] * 27 + [[SAYS_NO._replace(place="end")]], "Rspamd"),
        ([[SAYS_NO]] * 20 + [[SAYS_YES]] * 5 + [[RSPAMD, SAYS_NO]], "SpamAssassin"),
        (
            [[SAYS_NO._replace(place="top"), RSPAMD], [SAYS_NO._replace(place="top")]] * 5,
            "SpamAssassin",
        ),
    ],
)
def test_senders_do_not_outvote_the_old_filter(messages, writer):
    assert getattr(peers.usual(messages), "writer", None) == writer


def test_how_sure_the_counts_are():
    found = _errors([Pair(False, n < 1, 1 <= n < 10, "", "") for n in range(1_000)])
    assert found == Errors(1_000, 1, 9, pytest.approx(2 * 11 / 1_024))
    assert (found.likely(0), found.likely(9)) == ((0, 4), (4, 18))
    assert "better" in found.finding


@given(st.lists(st.integers(0, 9), min_size=12, max_size=12))
def test_advice_never_contradicts_the_counts_whatever_open_mail_turns_out_to_be(counts):
    kinds = product((False, True, None), (False, True), (False, True))
    pairs = [Pair(*x, "", "") for x, count in zip(kinds, counts, strict=True) for _ in range(count)]
    advice = _compared("old", pairs).advice
    for truth in (None, False, True):
        judged = [x._replace(is_spam=truth) if x.is_spam is None else x for x in pairs]
        _, lost, missed, *_ = _compared("old", judged)
        if advice.startswith("Switch"):
            assert lost.ours <= lost.theirs and "worse" not in lost.finding
        if advice.startswith("Switch:"):
            assert missed.ours <= missed.theirs
        if advice.startswith("Keep"):
            assert "worse" in lost.finding + missed.finding
    assert ("Judge the" in advice) <= any(counts[9:11])


@pytest.mark.parametrize(
    ("lost", "missed", "start"),
    [
        ((0, 0), (0, 9), "Switch:"),
        ((1, 0), (0, 50), "Keep"),
        ((0, 0), (3, 0), "Keep"),
        ((0, 1), (3, 0), "Switch if"),
        ((0, 1), (0, 1), "Go on"),
        ((1, 1), (2, 2), "Either"),
    ],
)
def test_the_advice(lost, missed, start):
    pairs = [Pair(x, x, x, "", "") for x in (False, True)]
    for is_spam, (ours, theirs) in ((False, lost), (True, missed)):
        pairs += [Pair(is_spam, not is_spam, is_spam, "", "")] * ours
        pairs += [Pair(is_spam, is_spam, not is_spam, "", "")] * theirs
    assert _compared("old", pairs).advice.startswith(start)
