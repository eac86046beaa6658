import base64
import quopri

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.mail import limits
from spamfilter.mail.content import content_of
from spamfilter.mail.message import parse
from tests.support.mail import evidence, examined, multipart, note, page, part


def text_of(raw):
    return " ".join(content_of(parse(raw)).text.split())


RUSSIAN = "Приезжай в выходные, мы сварили варенье из яблок и груш"
ENCODERS = {"8bit": bytes, "base64": base64.encodebytes, "quoted-printable": quopri.encodestring}


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("wrap", [bytes, multipart])
@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("ยินดีต้อนรับ", "cp874", "windows-874"),
        ("בוקר טוב", "iso8859_8", "iso-8859-8-i"),
        ("“naïve” €5", "cp1252", "iso-8859-1"),
        ("朱镕基", "gbk", "gb2312"),
        ("똠방각하", "cp949", "ks_c_5601-1987"),
        ("会議は水曜日", "iso2022_jp", "iso-2022-jp"),
        ("déjà vu", "utf-8", "no-such-charset"),
        ("déjà vu", "utf-8", "zlib"),
        (RUSSIAN, "utf-8", ""),
        (RUSSIAN, "cp1251", "windows-1251"),
        (RUSSIAN, "koi8_r", "KOI8-R"),
        (RUSSIAN, "koi8_r", "'koi8_r'"),
        ("Žluťoučký kůň", "cp1250", "cp-1250"),
        ("Καλημέρα", "cp1253", "Windows1253"),
        ("Žluťoučký kůň", "iso8859_2", "ISO 8859_2"),
    ],
)
def test_text_is_the_same_in_any_encoding_and_charset(text, codec, label, encoding, wrap):
    body = ENCODERS[encoding](text.encode(codec))
    assert text_of(wrap(part(body, f'text/plain; charset="{label}"', encoding))) == text


@pytest.mark.parametrize(
    ("header", "subject"),
    [
        (b"=?utf-8?q?caf=C3?=\n =?UTF-8?B?qQ?= au lait", "café au lait"),
        (b"=?iso-8859-1?q?a_b?= and =?nonsense?q?c?=", "a b and c"),
        ("Grüße".encode(), "Grüße"),
        ("Grüße\nContent-Type: text/plain; charset=latin1".encode("latin-1"), "Grüße"),
        (b"***SPAM*** [SPAM] offer", "offer"),
        (b"=?utf-8?b?Q?=", "@"),
        (b"=?cp-1250?q?k=F9=F2?=", "kůň"),
    ],
)
def test_subjects_are_decoded(header, subject):
    assert parse(b"Subject: " + header + b"\n\n").header(b"subject") == subject


def test_nested_parts_and_attached_messages_are_read():
    attached = part(note("inner text", "inner subject"), "message/rfc822")
    raw = multipart(multipart(part(b"one"), page("<p>two"), boundary=b"c"), attached)
    assert text_of(raw) == "one two inner subject inner text"


@pytest.mark.parametrize(
    "raw",
    [
        b"Content-Type: multipart/mixed; boundary=never\n\nplum jam",
        b"Content-Type: multipart/mixed\n\nplum jam",
        b"Subject: no blank line\nplum jam",
        b"Content-Type: nonsense\n\nplum jam",
        b"plum jam",
        b"Subject: bare CR\n\nplum\rjam",
        multipart(b" starts with a fold\n\nplum jam"),
        multipart(part(b"cGx1bSBqYW0*!", encoding="base64")),
        part(b"cGx1bQ==\n\n-- \nthe list's jam", encoding="base64").replace(b"the list's", b"plum"),
    ],
)
def test_broken_mail_is_still_read(raw):
    assert "plum jam" in text_of(raw)


def test_html_is_reduced_to_what_a_reader_sees():
    raw = page(
        "<style>p {x: y}</style><script>alert(1)</script>"
        "<p>V<b>ia</b>g<!-- x -->ra &amp; caf&eacute;"
        "<table><tr><td>a<td>b</table>c<br><a href='http://shop.example/buy'>here</a>"
    )
    assert text_of(raw) == "Viagra & café a b c here"
    assert content_of(parse(raw)).links == ["http://shop.example/buy"]


@pytest.mark.parametrize(
    "hidden",
    [
        *(
            f'<div style="{style}">secret</div>'
            for style in (
                *("display: none", "DISPLAY:NONE!important", "visibility:hidden", "opacity:0"),
                *("font-size:0", "font-size: 1px", "font-size:0.0em", "color:#FFF"),
                *(
                    "color:transparent",
                    "position:absolute;left:-9999px",
                    "height:0;overflow:hidden",
                ),
                "color:white;background:white",
            )
        ),
        "<style>.a, #b { display: none }</style><p class=a>secret<p id=b>secret</p>",
        "<p hidden>secret</p>",
        '<div style="background:#eee"><p style="color:#ebebeb">secret</p></div>',
        '<table bgcolor="navy"><td><font color="#000080">secret</font></table>',
        '<p style="color:hsl(0,0%,99%)">secret</p>',
        *(f'<p style="font-size:{x}">secret</p>' for x in (".1em", "5%", "0.5mm", "1pt", ".1rem")),
        '<div style="font-size:40%"><p style="font-size:40%">secret</p></div>',
        "<style>@media screen { p.a { display: none } }</style><p class=a>secret</p>",
        "<style>[data-x^=ab] > i { color: white }</style><p data-x=abc><i>secret</i></p>",
        "<style>.k { color: #c00 } .w { color: #fff }</style><p class=w>secret</p>",
        '<font color="#FFFFFF">secret</font>',
        '<div hidden><div style="display:none"><p style="opacity:0">secret</div></div>',
    ],
)
def test_hidden_text_is_dropped(hidden):
    assert text_of(page(f"<p>shown</p>{hidden}")) == "shown"


@pytest.mark.parametrize(
    "html",
    [
        *(f'<p style="{s}">shown' for s in ("font-size:10px", "font-size:0.9em", "opacity:0.8")),
        '<table><td bgcolor="#003366"><font color="white">shown</font></table>',
        '<a style="color:#fff;background-color:#c00">shown</a>',
        '<div style="font-size:0"><div style="font-size:14px">shown</div></div>',
        "<style>@media (max-width: 9px) { .a { display: none } }</style><p class=a>shown",
        "<style>@media print { p { display: none } }</style><p>shown",
        '<style>td p { font-size: 13px }</style><td style="font-size:0"><div><p>shown',
        '<div style="background:url(a.png)"><p style="color:#fff">shown',
        '<div style="visibility:hidden"><p style="visibility:visible">shown',
    ],
)
def test_styled_text_is_kept(html):
    assert text_of(page(html)) == "shown"


def test_reading_stops_at_each_limit():
    deep = part(b"bottom")
    for level in range(limits.MIME_DEPTH + 1):
        deep = multipart(part(b"level"), deep, boundary=b"b%03d" % level)
    assert text_of(deep).split() == ["level"] * limits.MIME_DEPTH
    assert len(parse(multipart(*[part(b"x")] * 20_000)).parts) == limits.MIME_PARTS
    assert len(parse(b"A: b\n" * 10_000 + b"\ntext").fields) == limits.HEADER_FIELDS
    assert len(text_of(note("x" * 2 * limits.TEXT_BYTES))) == limits.TEXT_BYTES
    assert text_of(page("start" + "<div>" * 2 * limits.HTML_DEPTH + "end")) == "start end"


PIECES = [
    *(b"Content-Type: ", b"multipart/mixed; boundary=b", b"text/html", b"message/rfc822", b"\n--b"),
    *(b"Content-Transfer-Encoding: base64", b"; charset=utf-7", b"; charset=utf-16", b"+2AA-"),
    *(b"Subject: ", b"Received: ;", b"=?utf-8?b?", b"?=", b"<p style='", b"\n", b"\n\n", b"\r"),
]


@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=6), max_size=25).map(b"".join))
def test_any_bytes_give_features_and_an_identity(raw):
    mail = examined(raw)
    assert set(mail.features.keys.tolist()) <= set(evidence(raw))
    assert len(mail.identities[0]) == 16
