"""Format 1's MIME library had quirks, which went into identities. The library is gone.

Each value was made with fast-mail-parser 0.10.0, and the standard library's parser gives another.
"""

import pytest

from spamfilter.store.migrations import identity_1

HEAD = b"From: a@example.org\nSubject: Odd\nContent-Type: multipart/mixed; boundary=b\n\n--b\n"
ATTACHED = b"Content-Type: message/rfc822\n"
QUIRKS = {
    "a longer boundary ends a part": b"\none\n--bb\n\ntwo\n--b--\n",
    "a part with no blank line is all headers": b"one\ntwo\n--b\n\nthree\n--b--\n",
    "8-bit bytes in quoted-printable are dropped": (
        b"Content-Transfer-Encoding: quoted-printable\n\ncaf\xe9 =zz=41= \nend=4\n--b--\n"
    ),
    "a file in faulty base64 is empty": (
        b"Content-Type: image/png\nContent-Transfer-Encoding: base64\n\nQUJD*RA\n--b--\n"
    ),
    "base64 goes on after padding": b"Content-Transfer-Encoding: base64\n\nQQ==\nQkM=\n--b--\n",
    "a report is one part": b"Content-Type: message/delivery-status\n\nAction: failed\n--b--\n",
    "an encoded word must stand alone": ATTACHED
    + b"\nSubject: a=?utf-8?q?b?= =?latin1?q?=80=81_c?= \xe9\n\none\n--b--\n",
    "an attached message is decoded": ATTACHED
    + b"Content-Transfer-Encoding: base64\n\nU3ViamVjdDogSGkKb25lCg==\n--b--\n",
}
STORED = {
    "a longer boundary ends a part": "fe819057df6001325420effaa35e4460",
    "a part with no blank line is all headers": "1962635c2288189901ce022afba266a3",
    "8-bit bytes in quoted-printable are dropped": "d095db733de8af01f540bcf3faaebe1a",
    "a file in faulty base64 is empty": "9916c21fb01f6d37575e7181f8fd2251",
    "base64 goes on after padding": "19adb37870735ceb89cd1449c2450b8a",
    "a report is one part": "a081bb3098a42a7159ff69fb5e185787",
    "an encoded word must stand alone": "cc1c5f179851c3c6283fa475c5d45cdd",
    "an attached message is decoded": "771a8241bf0b00b3a31387bec09fb0f1",
}


@pytest.mark.parametrize("name", QUIRKS)
def test_a_lesson_is_sought_under_the_identity_that_format_1_gave_it(name):
    assert STORED[name] in [each.hex() for each in identity_1.identities(HEAD + QUIRKS[name])]
