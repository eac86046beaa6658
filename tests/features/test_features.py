from hashlib import sha256

import pytest

from spamfilter.features import groups, letters, stems, words
from spamfilter.features.groups import Group
from spamfilter.features.record import unpack
from tests.support.mail import SAMPLES, examined, note, shop

# Stored lessons hold these hashes. If one changes, retire the group and add a new one instead.
GOLDEN = {
    "OPENING": "f7a674f5dacd",
    "WORD": "7ac6a72653f1",
    "SUBJECT": "99fc254b2175",
    "FIELD": "b2ea38d1b759",
    "ROUTE": "ded07dac2529",
    "HEADER_SHAPE": "b7e88422bc25",
    "STRUCTURE": "efc902e72d4c",
    "LETTERS": "efc1e63d6a29",
    "TEXT_SHAPE": "e43d0701e8e9",
    "LINKS": "aa59f3d1e1cc",
    "DISGUISE": "9f96dec6d1bf",
    "CONDUCT": "bc59073be9c8",
    "CLAIM": "08f0090b6bdc",
    "SENDER": "4ab579414a27",
    "stems": "61a2b39e8b91",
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
    assert b" ".join(words.split(letters.normalise(text))).decode() == expected


def test_stop_words_go_and_endings_are_stemmed():
    found, counts = stems.count(b"the runner runs and is running".split())
    expected = {stems.hash_of(b"run"): 2, stems.hash_of(b"runner"): 1}
    assert dict(zip(found.tolist(), counts.tolist(), strict=True)) == expected


def digests():
    """Of mail whose text every recipe reads alike, so with no alternatives or invitations."""
    raws = [path.read_bytes() for path in sorted(SAMPLES.glob("*/cur/*"))]
    mails = [examined(x) for x in raws if b"/alternative" not in x and b"text/calendar" not in x]
    found = [unpack(mail.features.pack()) for mail in mails]
    arrays = {group.name: [f.keys[f.keys % 32 == group] for f in found] for group in Group}
    keys = examined(note("frее mоnеy nоw")).features.keys
    arrays["DISGUISE"] = [keys[keys % 32 == Group.DISGUISE]]
    keys = examined(shop()).features.keys
    arrays["CLAIM"] = [keys[keys % 32 == Group.CLAIM]]
    arrays["stems"] = [array for f in found for array in (f.stems, f.counts)]
    return {name: sha256(b"".join(some)).hexdigest()[:12] for name, some in arrays.items()}


def test_hashes_are_the_same_on_every_machine_and_release():
    assert digests() == GOLDEN


def test_a_group_that_is_appended_keeps_its_number(monkeypatch):
    evidence = groups.Evidence({Group.WORD: [b"pear"], 30: [b"new"]}, {Group.LETTERS: b"plum"})
    monkeypatch.setattr(groups, "gather", lambda *_: evidence)
    assert sorted(examined(b"").features.keys % 32) == [Group.WORD, Group.LETTERS, 30]
