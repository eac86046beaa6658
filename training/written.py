"""Model-written good mail, from one line each to whole messages as such senders lay them out."""

import html
import random
from collections.abc import Sequence
from email.message import EmailMessage
from email.utils import formataddr, parseaddr
from pathlib import Path

FILES = {x: Path(__file__).with_name(f"{x}.txt") for x in ("household", "abroad", "languages")}
_RECIPIENT = "sam@okafor-home.net"
_PROVIDERS = {"gmail.com": "google.com", "hotmail.com": "outlook.com", "aol.com": "yahoo.com"}
_FOOTERS = (
    "Having trouble viewing this email? View it in your browser.",
    f"This email was sent to {_RECIPIENT} because you signed up to receive offers and updates.",
    "If you no longer wish to receive these emails, click here to unsubscribe.",
    "Manage your preferences. Privacy policy. Terms and conditions. Contact us.",
    "Copyright 2025. All rights reserved. 400 Market Street, Suite 200, Portland, OR 97204",
    "Add us to your address book so that our messages reach your inbox.",
    "Follow us on Facebook and Instagram. Download our app. Find a store.",
    "This is an automated message, and this mailbox is not monitored. Visit our help center.",
)


def messages(path: Path, footers: Sequence[str] = _FOOTERS) -> list[bytes]:
    lines = path.read_text(encoding="utf-8").splitlines()
    rows = [[x.strip() for x in line.split("|")] for line in lines if line[:1] not in "#"]
    return [_message(random.Random(row[0]), footers, row) for row in rows]


def _message(draw: random.Random, footers: Sequence[str], row: list[str]) -> bytes:
    sender, service, hosts, subject, text = row
    name, address = parseaddr(sender)
    domain = address.partition("@")[2]
    by = _PROVIDERS.get(domain, domain) if service in ("own", "person") else service
    host, token = f"mta{draw.randrange(99)}.{by}", f"{draw.getrandbits(96):x}"
    date = f"Mon, 3 Mar 2025 {draw.randrange(10, 24)}:{draw.randrange(10, 60)}:00 +0000"
    message = EmailMessage()
    message["Received"] = f"from {host} ({host} [203.0.113.7]) by mx.okafor-home.net; {date}"
    message["DKIM-Signature"] = f"v=1; a=rsa-sha256; d={domain}; s=s1; h=from:to; b={token}"
    message["From"], message["To"] = formataddr((name, address)), _RECIPIENT
    message["Subject"], message["Date"] = subject, date
    message["Message-ID"] = f"<{token}@{host}>"
    links = [f"https://{each}/c/{draw.getrandbits(64):x}" for each in hosts.split()]
    if service == "person":
        message.set_content("\n".join([text, *links]))
        return message.as_bytes()
    if draw.random() < 0.4:
        message["Reply-To"] = f"support@{domain}"
    if draw.random() < 0.7:
        message["List-Unsubscribe"] = f"<{links[0]}>"
        message["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    lines = [*text.split(". "), *draw.sample(footers, len(footers) // 2)]
    cells = "".join(
        f'<tr><td><a href="{links[0]}{n}"><img src="{links[-1]}{n}.png"></a>{html.escape(line)}'
        for n, line in enumerate(lines)
    )
    preview = f'<div style="display:none">{html.escape(subject)}</div>'
    message.set_content(f"<html><body>{preview}<table>{cells}</table>", subtype="html", cte="8bit")
    return message.as_bytes()
