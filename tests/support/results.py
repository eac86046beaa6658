"""Model-written headers, laid out as each large provider writes them. Each takes DMARC's result."""

from functools import partial

FROM = "from out.example.org (out.example.org [203.0.113.9])"
WHEN = "Tue, 3 Mar 2026 10:15:02 +0000"


def result(server, text):
    return f"Authentication-Results: {server}{'; ' if server else ''}{text}\n"


def hop(text):
    return f"Received: {text}; {WHEN}\n"


def dmarc(outcome):
    return f"dmarc={outcome} header.from=example.org"


def gmail(outcome, _=0):
    """It leaves out the methods that have no result."""
    more = f"; {dmarc(outcome)}" if outcome != "none" else ""
    return (
        hop("by 2002:a05:7300:5b8c:b0:12a:6b1e:2c1e with SMTP id k1csp2002345")
        + hop(f"{FROM} by mx.google.com with ESMTPS id a6")
        + result("mx.google.com", f"spf=neutral smtp.mailfrom=a@b.example{more}")
    )


def icloud(outcome, number=0):
    """Below its own hop, whose host has neither of its two kinds of name under icloud.com."""
    host = "p00-icloudmta-smtpin-us-central-1n-100-percent-25" if number % 2 else "ci74p00im.me.com"
    return (
        hop(f"from {host} by p28-mailgateway-smtp-5b (mailgateway 2222B153) with SMTP id 9")
        + hop(f"{FROM} by {host} (Postfix) with ESMTPS id 4B")
        + result("bimi.icloud.com", 'bimi=skipped reason="insufficient dmarc"')
        + result("dmarc.icloud.com", dmarc(outcome))
        + result("dkim-verifier.icloud.com", "dkim=none")
        + result("spf.icloud.com", "spf=pass smtp.mailfrom=a@b.example")
    )


def fastmail(outcome, number=0):
    server = f"phl-mx-0{number}.messagingengine.com"
    return (
        hop("from phl-mx-01 ([10.202.2.163]) by compute1.internal (LMTPProxy)")
        + result(server, "x-ptr=pass smtp.helo=out.example.org")
        + result(server, "arc=none (no signatures found)")
        + result(server, f"dkim=none (no signatures found); {dmarc(outcome)}; spf=pass")
        + hop(f"{FROM} by {server} (Postfix) with ESMTPS id 4B")
    )


def microsoft(outcome, number=0, name=""):
    door = f"BN{number}PEPF.mail.protection.outlook.com (10.167.243.103)"
    found = f"spf=pass (sender IP is 203.0.113.9); dkim=none header.d=none;{dmarc(outcome)}"
    return (
        hop("from PH0.prod.outlook.com (2603:10b6:510::2) by SA1.prod.outlook.com with HTTPS")
        + hop("from BN2.prod.outlook.com (2603:10b6:408:cafe::d) by PH0.outlook.office365.com")
        + result(name, f"{found};compauth=none")
        + hop(f"from out.example.org (203.0.113.9) by {door} with SMTP id 15.20.1.2")
    )


def yahoo(outcome, number=0):
    server = f"atlas{number}.free.mail.ne1.yahoo.com"
    return (
        hop(f"from 10.197.34.205 by {server} with HTTPS")
        + result(server, f"dkim=unknown; dmarc={outcome}(p=NONE) header.from=example.org;")
        + hop("from 203.0.113.9 (EHLO out.example.org) by 10.197.34.205 with SMTPs")
    )


PROVIDERS = {
    "Gmail": (".google.com", gmail),
    "iCloud": (".icloud.com", icloud),
    "Fastmail": (".messagingengine.com", fastmail),
    "Microsoft": (".outlook.com", microsoft),
    "Microsoft, named": (".outlook.com", partial(microsoft, name="mx.microsoft.com 1")),
    "Yahoo": (".yahoo.com", yahoo),
}
