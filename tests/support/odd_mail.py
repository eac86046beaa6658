"""Model-written mail that parsers disagree on. tests/mail/identities.json pins each."""

_MIXED = b"From: ada@example.org\nSubject: Odd\nContent-Type: multipart/mixed; boundary=b\n"
_BASE64 = b"Subject: Odd\nContent-Transfer-Encoding: base64\n\n"
_RUSSIAN = "Приезжай в выходные, мы сварили варенье из яблок"
ODD = {
    "plain": b"From: ada@example.org\nSubject: Orchard\n\nThe pears are ripe.\n",
    "well-formed multipart": _MIXED
    + b"\n--b\n\none\n--b\nContent-Type: text/html\n\n<p>two\n--b--\n",
    "no closing boundary": _MIXED + b"\n--b\n\none\n--b\n\nthree\n",
    "boundary never comes": _MIXED + b"\nplum jam\n",
    "no blank line": _MIXED + b"--b\n\nquince\n--b--\n",
    "part starts with a fold": _MIXED + b"\n--b\n folded\n\nfigs\n--b--\n",
    "boundary as a prefix": _MIXED + b"\n--b\n\none\n--bb\n\ntwo\n--b--\n",
    "attached message": _MIXED
    + b"\n--b\nContent-Type: message/rfc822\n\nSubject: =?utf-8?q?caf=C3=A9?=\n\nin\n--b--\n",
    "binary attachment": _MIXED
    + b"\n--b\nContent-Type: image/gif\nContent-Transfer-Encoding: base64\n\nR0lGODlh\n--b--\n",
    "raw Latin-1 header": "From: Jürgen <j@example.de>\nSubject: Grüße\n\nHallo\n".encode(
        "latin-1"
    ),
    "raw UTF-8 header": "Subject: Grüße\n\nServus\n".encode(),
    "raw header, unlabelled": f"Subject: {_RUSSIAN}\n\n{_RUSSIAN}\n".encode("cp1251"),
    "raw header, body's label": b"Content-Type: text/plain; charset=koi8-r\n"
    + f"Subject: {_RUSSIAN}\n\n.".encode("koi8_r"),
    "encoded word": b"Subject: =?iso-8859-1?q?d=E9j=E0_vu?=\n\nencore\n",
    "unknown charset": b"Subject: =?nonsense?q?d=E9j=E0?=\n\nencore\n",
    "base64 with strays": _BASE64 + b"cGx1bSBq*YW0!\n",
    "base64 cut short": _BASE64 + b"cGVhciBqYW0gY\n",
    "base64 padded midway": _BASE64 + b"b25l\nIHR3bw==\nIHRocmVl\n",
    "base64 with a footer": _BASE64 + b"cGx1bQ==\n\n-- \nthe list's footer\n",
    "broken quoted-printable": b"To: a\nContent-Transfer-Encoding: quoted-printable\n\n=ZZ=4=\n",
}
