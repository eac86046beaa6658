"""Model-written mail for tests, and the recipes in the docs."""

import re
from pathlib import Path

from spamfilter.engine.examining import MailParser, Purpose
from spamfilter.features import tokenizer

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "sample_mail"
SPAM = (SAMPLES / "untaught/spam-prize.eml").read_bytes()
HAM = (SAMPLES / "untaught/ham-colleague.eml").read_bytes()
DOUBTFUL = (SAMPLES / "untaught/spam-conference.eml").read_bytes()
SECRET = "quince"
GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_ADDED = re.compile(
    rb"\A(?:Return-Path: .*\n)?(?:Received: from .*\n\tby .*spamfilter.*\n\t.*\n)?"
    rb"(?:X-Spam[\w-]*:.*\n)+"
)


def note(text="The pears are ripe.", subject="Orchard", headers=""):
    return f"From: ada@example.org\nSubject: {subject}\n{headers}\n{text}\n".encode()


def shop(text="Your parcel is on its way.", sender="PayPal <service@paypal.com>", headers=""):
    """A web page that is signed for its sender's domain, and links there."""
    domain = sender.rpartition("@")[2].rstrip(">")
    head = f"DKIM-Signature: v=1; d={domain}\nFrom: {sender}\nTo: sam@example.net\n{headers}"
    return f"{head}Subject: News\n".encode() + page(f'{text} <a href="https://{domain}/">More</a>')


def evidence(raw):
    """Each feature's group and name, by its key."""
    evidence = examined(raw).tokens.evidence
    return tokenizer.key_names(evidence, tokenizer.keys_of(evidence))


def examined(raw):
    return MailParser(Purpose.TEACH, secret=SECRET).examine([raw])[0]


def verdict_of(engine, raw):
    return engine.scanner.scan(raw).verdict


def crlf(raw):
    return raw.replace(b"\n", b"\r\n")


def unstamped(raw):
    original, count = _ADDED.subn(b"", raw)
    assert count == 1, raw[:300]
    return original


def header(raw, name):
    found = re.search(rb"^%s: ?(.*?)\r?$" % name.encode(), raw, re.M)
    return found and found[1].decode()


def maildir(path):
    for name in ("cur", "new", "tmp"):
        (path / name).mkdir(parents=True, exist_ok=True)
    return path


def stored_in(path):
    return [file.read_bytes() for name in ("new", "cur") for file in sorted(path.glob(f"{name}/*"))]


def recipe(page, heading, containing, changes=None):
    """The one code block under `heading` that holds `containing`, with `changes` made."""
    section = (ROOT / page).read_text().split(f"# {heading}\n")[1].split("\n##")[0]
    (block,) = [b for b in re.findall(r"```\w*\n(.*?)```", section, re.S) if containing in b]
    pattern = "|".join(map(re.escape, changes or ()))
    return re.sub(pattern, lambda found: str(changes[found[0]]), block) if changes else block


def part(body, content_type="text/plain", encoding="8bit"):
    return (
        f"Content-Type: {content_type}\nContent-Transfer-Encoding: {encoding}\n\n".encode() + body
    )


def multipart(*parts, boundary=b"b", kind=b"mixed"):
    body = b"".join(b"--%s\n%s\n" % (boundary, each) for each in parts) + b"--%s--\n" % boundary
    return b"Content-Type: multipart/%s; boundary=%s\n\n%s" % (kind, boundary, body)


def page(html):
    return part(html.encode(), "text/html")


def report_safe(inner, about=SPAM, report=b"This is probably spam."):
    """As SpamAssassin wraps it."""
    copied = "".join(f"{name}: {header(about, name)}\n" for name in ("From", "Date", "Subject"))
    original = part(inner, "message/rfc822; x-spam-type=original")
    return copied.encode() + multipart(part(report), original)


def sent_by(
    sender, raw=SPAM, check=None, headers="", to="sam@example.net", server="mx.example.net"
):
    lines = [x for x in raw.splitlines(True) if not x.startswith((b"From:", b"To:"))]
    headers += f"Authentication-Results: {server}; dmarc={check}\n" if check else ""
    return f"{headers}From: {sender}\nTo: {to}\n".encode() + b"".join(lines)


def letter(to, headers=""):
    return f"From: sam@example.net\nTo: {to}\nMessage-ID: <1@example.net>\n{headers}\nHi\n".encode()
