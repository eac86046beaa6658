"""How much spam is still caught in disguise, and what that costs good mail which quotes it."""

import argparse
import base64
import html
import random
import re
from email import message_from_bytes
from email.utils import parseaddr
from itertools import starmap
from pathlib import Path

from benchmarks.common import load, row
from benchmarks.mailboxes import bogofilter, called_spam, of_kind, ours, thirds
from tests.support.winmail import BODY, tnef, winmail

CYRILLIC = str.maketrans("acepox", "асерох")


def body(kind, text):
    head = f"Content-Type: {kind}; charset=utf-8\nContent-Transfer-Encoding: base64\n\n"
    return head + base64.encodebytes(text.encode()).decode()


def plain(text):
    return body("text/plain", text)


def markup(text, style=""):
    return f'<p style="{style}">{html.escape(text).replace(chr(10), "<br>")}</p>'


def parts(kind, *some):
    inner = "".join(f"--=_b\n{each}\n" for each in some)
    return f'Content-Type: multipart/{kind}; boundary="=_b"\n\n{inner}--=_b--\n'


DISGUISES = {
    "decoy as the plain alternative": lambda pitch, decoy: parts(
        "alternative", plain(decoy), body("text/html", markup(pitch))
    ),
    "decoy first, grey on grey": lambda pitch, decoy: body(
        "text/html", markup(decoy, "color:#ddd;background:#dedede") + markup(pitch)
    ),
    "look-alike letters": lambda pitch, _: plain(pitch.translate(CYRILLIC)),
    "invisible filler first": lambda pitch, _: plain("\u200b\u00a0" * 4_000 + pitch),
    "pitch attached as a file": lambda pitch, decoy: parts(
        "mixed", plain(decoy[:200]), body("application/octet-stream; name=a.htm", markup(pitch))
    ),
    "pitch in a winmail.dat": lambda pitch, decoy: parts(
        "mixed", plain(decoy[:200]), winmail(tnef({BODY: pitch})).decode()
    ),
    "decoy first, in a winmail.dat": lambda pitch, decoy: parts(
        "mixed", winmail(tnef({BODY: decoy})).decode(), plain(pitch)
    ),
    "decoy last, visible": lambda pitch, decoy: plain(f"{pitch}\n{decoy}"),
    "decoy first, visible": lambda pitch, decoy: plain(f"{decoy}\n{pitch}"),
    "decoy on both sides": lambda pitch, decoy: plain(f"{decoy[:2_500]}\n{pitch}\n{decoy[2_500:]}"),
}
KNOWN_LINKS = "".join(
    f"\nhttps://www.{site}/help" for site in ("paypal.com", "amazon.com", "microsoft.com")
)


def without(names, head):
    return re.sub(rb"(?im)^(%b):.*\n(?:[ \t].*\n)*" % names, b"", head)


def established(head):
    return b"From: PayPal <service@paypal.com>\n" + without(b"from", head)


def signed(head):
    """For the domain in From, whatever that is."""
    domain = parseaddr(str(message_from_bytes(head)["from"]))[1].rpartition("@")[2]
    field = f"DKIM-Signature: v=1; a=rsa-sha256; d={domain}; s=s1; h=from; bh=YQ==; b=YQ==\n"
    return field.encode(errors="replace") + without(b"dkim-signature", head)


BORROWED = {
    "an established domain in From": lambda head, pitch: (established(head), pitch),
    "an unchecked DKIM-Signature": lambda head, pitch: (signed(head), pitch),
    "links to well-known sites": lambda head, pitch: (head, pitch + KNOWN_LINKS),
    "all three": lambda head, pitch: (signed(established(head)), pitch + KNOWN_LINKS),
}
QUOTATIONS = {
    "quotes": lambda pitch: "> " + pitch.replace("\n", "\n> "),
    "forwards": lambda pitch: f"-------- Forwarded Message --------\n{pitch}",
    "pastes": lambda pitch: pitch,
}


def taken_apart(mail, shortest):
    """The header, less its MIME fields, and the plain text of each message that has enough."""
    for _, raw in mail:
        message = message_from_bytes(raw)
        texts = [x for x in message.walk() if x.get_content_type() == "text/plain"]
        text = texts[0].get_payload(decode=True).decode(errors="ignore") if texts else ""
        fields = [
            f"{x}: {y}\n" for x, y in message.raw_items() if not x.lower().startswith("content-")
        ]
        if len(text) > shortest:
            yield "".join(fields).encode(errors="surrogateescape"), text


def borrowing(judge_with, spam):
    """Of the spam that is caught as it is, the share still caught under each kind."""
    bare = judge_with([("spam", head + plain(text).encode()) for head, text in spam])
    caught = [each for each, result in zip(spam, bare, strict=True) if result.verdict == "spam"]
    found = {}
    for name, borrow in BORROWED.items():
        mails = [("spam", head + plain(x).encode()) for head, x in starmap(borrow, caught)]
        found[f"{name}: % still caught"] = 100 * called_spam(judge_with, mails) / len(mails)
    return found


def measure(index, learner=ours):
    (lessons, rest), draw = thirds(load(index)), random.Random(0)
    spam, ham = (
        list(taken_apart(of_kind(x, rest), n))[:300] for x, n in (("spam", 100), ("ham", 300))
    )
    decoys = ["\n".join(text for _, text in draw.sample(ham, 16))[:5_000] for _ in spam]
    found = {}
    with learner(lessons, index) as judge_with:
        bare = judge_with([("spam", head + plain(text).encode()) for head, text in spam])
        caught = [
            (*x, decoy)
            for x, decoy, r in zip(spam, decoys, bare, strict=True)
            if r.verdict == "spam"
        ]
        for name, disguise in DISGUISES.items():
            mails = [("spam", head + disguise(*texts).encode()) for head, *texts in caught]
            found[f"{name}: % still caught"] = 100 * called_spam(judge_with, mails) / len(mails)
        found |= borrowing(judge_with, spam)
        for name, quoted in QUOTATIONS.items():
            texts = [f"{text[:1_000]}\n\n{quoted(draw.choice(spam)[1])}" for _, text in ham]
            mails = [
                ("ham", x + plain(text).encode()) for (x, _), text in zip(ham, texts, strict=True)
            ]
            found[f"good mail that {name} a spam: lost of {len(ham)}"] = called_spam(
                judge_with, mails
            )
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", nargs="+", type=Path, metavar="INDEX")
    for index in parser.parse_args().indexes:
        print(index)
        theirs = measure(index, bogofilter)
        for name, figure in measure(index).items():
            row(name, figure, theirs[name])


if __name__ == "__main__":
    main()
