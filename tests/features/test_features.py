from hashlib import sha256

import pytest

from spamfilter.features import groups, stems, words
from spamfilter.features.groups import Group
from spamfilter.features.record import unpack
from tests.support.mail import SAMPLES, examined

# Stored lessons hold these hashes. If one changes, retire the group and add a new one instead.
GOLDEN = {
    "OPENING": "7b7041981bdb",
    "WORD": "b1a41c02ab04",
    "SUBJECT": "3882b4156747",
    "FIELD": "4987a5c1e4aa",
    "ROUTE": "4df8465d93c6",
    "HEADER_SHAPE": "988511b6dd62",
    "STRUCTURE": "1478703d206c",
    "LETTERS": "9d29145f1b7f",
    "TEXT_SHAPE": "7b169fffb58b",
    "stems": "aaa0719638d7",
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't PANIC, it's 42!", "don t panic it s 42"),
        ("ＦＲＥＥ 𝐦𝐨𝐧𝐞𝐲 STRAßE", "free money strasse"),
        ("cafe\u0301 v\u200bia\u00adgra", "café viagra"),
        ("会議は水曜 at 3、猫", "会議 議は は水 水曜 at 3 猫"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("win€5🎁", "win € 5 🎁"),
    ],
)
def test_words(text, expected):
    assert b" ".join(words.split(words.normalise(text))).decode() == expected


def test_stop_words_go_and_endings_are_stemmed():
    found, counts = stems.count(b"the runner runs and is running".split())
    expected = {stems.hash_of(b"run"): 2, stems.hash_of(b"runner"): 1}
    assert dict(zip(found.tolist(), counts.tolist(), strict=True)) == expected


def digests():
    mails = [examined(path.read_bytes()) for path in sorted(SAMPLES.glob("*/cur/*"))]
    found = [unpack(mail.features.pack()) for mail in mails]
    arrays = {group.name: [f.keys[f.keys % 32 == group] for f in found] for group in Group}
    arrays["stems"] = [array for f in found for array in (f.stems, f.counts)]
    return {name: sha256(b"".join(some)).hexdigest()[:12] for name, some in arrays.items()}


def test_hashes_are_the_same_on_every_machine_and_release():
    assert digests() == GOLDEN


def test_a_group_that_is_appended_keeps_its_number(monkeypatch):
    evidence = groups.Evidence({Group.WORD: [b"pear"], 30: [b"new"]}, {Group.LETTERS: b"plum"})
    monkeypatch.setattr(groups, "gather", lambda *_: evidence)
    assert sorted(examined(b"").features.keys % 32) == [Group.WORD, Group.LETTERS, 30]
