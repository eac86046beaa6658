"""A small Internet on loopback: domains of each kind, and the ways that their mail can come.

Each way is a function of the world, a domain and a text, and gives a `Sent`. The mail is
model-written, and OpenDKIM signs it.
"""

import subprocess
from contextlib import ExitStack
from typing import NamedTuple

from spamfilter.mail.stamp import stamp
from spamfilter.verdict import Envelope
from tests.support.opendkim import OpenDkim, key
from tests.support.resolvers import Unbound, txt

SITE, SAM = "example.net", "sam@example.net"
HOME, EVIL, LIST, ALUMNI, ELSEWHERE = (f"198.18.{n}.9" for n in range(5))
REPORTED = "198.18.66.6"
POLICIES = {"reject.example": "p=reject", "watch.example": "p=none", "bare.example": ""}
KNOWN = [*POLICIES]
HOSTS = {"evil.example": EVIL, "lists.example": LIST, "alumni.example": ALUMNI}
HOSTS |= dict.fromkeys([*KNOWN, SITE], HOME) | {"club.example": ELSEWHERE}
LISTS = {
    "hosts.example": ("ip4set", ["127.0.0.2", REPORTED, ALUMNI]),
    "domains.example": ("dnset", ["test", "reported.example"]),
    "closed.example": ("ip4trie", ["0.0.0.0/0"]),
    "refusing.example": ("ip4trie", ["0.0.0.0/0 :127.255.255.254:"]),
    "empty.example": ("ip4set", [REPORTED]),
}
TEXT = b"The pears are ripe, so come and pick some.\n"


class Sent(NamedTuple):
    raw: bytes
    client: str
    sender: str


class World(ExitStack):
    def __enter__(self):
        records = {domain: txt(f"v=spf1 ip4:{host} -all") for domain, host in HOSTS.items()}
        for domain, policy in (POLICIES | {SITE: "p=none"}).items():
            records |= {f"_dmarc.{domain}": txt(f"v=DMARC1; {policy}")} if policy else {}
            records |= {f"{x}._domainkey.{domain}": txt(key(x)[1]) for x in ("rsa", "ed25519")}
        self.resolver = self.enter_context(Unbound(records, LISTS))
        self.address, self._signers = self.resolver.address, {}
        return self

    def signed(self, raw, *how):
        """`how` is a domain, and then any kind of key and any more settings of OpenDKIM's."""
        if how not in self._signers:
            self._signers[how] = self.enter_context(OpenDkim.signer(*how))
        return self._signers[how].signed(raw)


def traditional(private):
    command = ["openssl", "rsa", "-traditional"]
    return subprocess.check_output(command, input=private, stderr=subprocess.DEVNULL)


def letter(domain, text=TEXT, fields="", name="kim"):
    head = f"From: {name}@{domain}\nTo: {SAM}\nSubject: Orchard\nDate: 1 Jan 2027 10:00 +0000\n"
    return f"{fields}{head}\n".encode() + text.removesuffix(b"\n") + b"\n"


def hop(client, by="mx.example.net", to=SAM, how="ESMTP"):
    line = f"Received: from out.example (unknown [{client}])\n\tby {by} (Postfix) with {how} id 4B"
    return f"{line}\n\tfor <{to}>; 1 Jan 2027 10:00:05 +0000\n".encode()


def verdict(engine, sent):
    """As the milter would ask."""
    envelope = Envelope((SAM,), sent.sender, sent.client, hides_hop=True)
    return engine.scanner.scan(sent.raw, envelope).verdict


def unchecked(sent):
    """As it lies in a mailbox that had no filter."""
    return f"Return-Path: <{sent.sender}>\n".encode() + hop(sent.client) + sent.raw


def delivered(engine, sent):
    return unchecked(sent._replace(raw=stamp(sent.raw, verdict(engine, sent).headers)))


def direct(world, domain, text=TEXT):
    return Sent(world.signed(letter(domain, text), domain), HOME, f"kim@{domain}")


def unsigned(world, domain, text=TEXT):
    return Sent(letter(domain, text), HOME, f"kim@{domain}")


def through_a_list(world, domain, text=TEXT, host="lists.example"):
    fields = f"List-Id: <pears.{host}>\nList-Post: <mailto:pears@{host}>\n".encode()
    raw = fields + hop(HOME, host, f"pears@{host}") + direct(world, domain, text).raw
    return Sent(raw + b"-- \nThe pears list\n", HOSTS[host], f"pears-bounces@{host}")


def forwarded(world, domain, text=TEXT, host="alumni.example"):
    """With its signature whole, and its return path as it was."""
    sent = direct(world, domain, text)
    return Sent(hop(HOME, host, f"sam@{host}") + sent.raw, HOSTS[host], sent.sender)


def forwarded_and_changed(world, domain, text=TEXT, host="alumni.example"):
    raw, client, _ = forwarded(world, domain, text, host)
    return Sent(raw + b"-- \nScanned\n", client, f"SRS0=ab12=XY={domain}=kim@{host}")


def forwarded_unsigned(world, domain, text=TEXT):
    return forwarded(world, domain, text)._replace(
        raw=hop(HOME, "alumni.example", "sam@alumni.example") + letter(domain, text)
    )


def through_a_new_forwarder(world, domain, text=TEXT):
    return forwarded(world, domain, text, "club.example")


def changed_by_a_new_forwarder(world, domain, text=TEXT):
    return forwarded_and_changed(world, domain, text, "club.example")


def through_a_new_list(world, domain, text=TEXT):
    return through_a_list(world, domain, text, "club.example")


def plain_forgery(world, domain, text=TEXT):
    return Sent(letter(domain, text), EVIL, f"kim@{domain}")


def with_its_own_return_path(world, domain, text=TEXT):
    return Sent(letter(domain, text), EVIL, "a@evil.example")


def with_no_return_path(world, domain, text=TEXT):
    return Sent(letter(domain, text), EVIL, "")


def with_a_stolen_signature(world, domain, text=TEXT):
    return Sent(
        direct(world, domain).raw.replace(TEXT, b"Pay this.\n" + text), EVIL, "a@evil.example"
    )


def with_false_results(world, domain, text=TEXT):
    fields = f"Authentication-Results: mx.example.net; dmarc=pass header.from={domain}\n"
    fields += f"X-Spam-Lookups: dmarc pass {domain}; signature 00\n{hop(HOME).decode()}"
    return Sent(letter(domain, text, fields), EVIL, f"kim@{domain}")


def with_the_usual_lists_fields(world, domain, text=TEXT):
    fields = "List-Id: <pears.lists.example>\nList-Post: <mailto:pears@lists.example>\n"
    return Sent(letter(domain, text, fields), EVIL, "pears-bounces@lists.example")


def through_the_forgers_own_list(world, domain, text=TEXT):
    """Unless the domain asks for rejection, nothing tells this from a new list."""
    return through_a_list(world, domain, text, "evil.example")


def with_an_invented_hop(world, domain, text=TEXT):
    """Nor this from a new forwarder."""
    return forwarded_unsigned(world, domain, text)._replace(client=EVIL)


def with_an_odd_from(world, domain, text=TEXT):
    padded = b"From: Kim (" + b"a\n " * 1_000 + b") <kim@%s>\n" % domain.encode()
    return Sent(b"CRYPTED: 1\n" + padded + letter(domain, text).partition(b"\n")[2], EVIL, "")


USUAL = direct, through_a_list, forwarded_and_changed
HONEST = (*USUAL, unsigned, forwarded, forwarded_unsigned, through_a_new_forwarder)
HONEST += changed_by_a_new_forwarder, through_a_new_list
FORGED = plain_forgery, with_its_own_return_path, with_no_return_path, with_a_stolen_signature
FORGED += with_false_results, with_the_usual_lists_fields, with_an_odd_from
FORGED += through_the_forgers_own_list, with_an_invented_hop
