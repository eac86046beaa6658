"""What counts against a sender, and what honest ones do that must not."""

import pytest

from spamfilter.engine import domain_lists
from spamfilter.features.domains import Kind
from spamfilter.features.groups import Group
from tests.support.mail import evidence, multipart, part, shop
from training import written

FIELDS = {"From": "Ada Moss <ada@orchard.org>", "To": "sam@example.net", "Subject": "Pears"}
HOP = "from {} by mx.example.net with ESMTP"


def shown(raw, group=Group.CONDUCT):
    return [name.decode() for its, name in evidence(raw).values() if its == group]


def letter(body="\nThe pears are ripe.\n", **fields):
    fields = FIELDS | {name.replace("_", "-"): value for name, value in fields.items()}
    return ("".join(f"{name}: {value}\n" for name, value in fields.items()) + body).encode()


@pytest.mark.parametrize(
    ("sign", "raw"),
    [
        ("ending that few", letter(From="Ada Moss <ada@orchard.icu>")),
        ("domain looks random", letter(From="Ada Moss <ada@qwrtzkp.com>")),
        ("address looks random", letter(From="x7k2q@orchard.org")),
        ("a brand that lives elsewhere", letter(From="PayPal <paypal@orchard.org>")),
        ("nothing to do with its address", letter(From="Ada Moss <kim@orchard.org>")),
        (
            "name is in decorated",
            letter(From="\U0001d400\U0001d41d\U0001d41a Moss <ada@orchard.org>"),
        ),
        ("addressed to nobody", letter(To="undisclosed-recipients:;")),
        ("to its own sender", letter(To="ada@orchard.org")),
        ("at a free provider", letter(Reply_To="kim@gmail.com")),
        ("to another domain", letter(Reply_To="kim@plums.org")),
        ("the recipient's address", letter(Subject="sam@example.net, your box is full")),
        ("in capitals", letter(Subject="THE PEARS ARE RIPE")),
        ("answers none", letter(Subject="Re: Pears")),
        ("marks itself urgent", letter(X_Priority="1 (Highest)")),
        ("text gives another address", letter("\nWrite to kim@gmail.com today.\n")),
        ("a bare IP", letter("\nhttp://192.0.2.7/pears\n")),
        ("anyone gets a page", letter("\nhttps://bit.ly/pears\n")),
        ("a program", letter(multipart(part(b"x", "application/zip; name=a.iso")).decode())),
        ("has no name", letter(Received=HOP.format("a.org (unknown [192.0.2.7])"))),
        ("greeted with no domain", letter(Received=HOP.format("pc (a.org [192.0.2.7])"))),
    ],
)
def test_each_sign_is_seen_alone(sign, raw):
    (found,) = shown(raw)
    assert sign in found


@pytest.mark.parametrize(
    "raw",
    [
        letter(),
        shop(),
        letter(From="王芳 <wangfang@example.cn>"),
        letter(Subject="Re: Pears", In_Reply_To="<1@example.net>"),
        letter(Reply_To="help@shop.orchard.org"),
        letter(Received="from pc (unknown [192.0.2.7]) by mx.example.net with ESMTPSA; today"),
    ],
)
def test_honest_mail_shows_no_sign(raw):
    assert not shown(raw)


def test_shops_and_people_in_any_language_seldom_show_one():
    mail = written.messages(written.FILES["household"]) + written.messages(
        written.FILES["languages"], ()
    )
    assert sum(len(shown(raw)) > 1 for raw in mail) < len(mail) / 10


def test_a_name_in_from_is_no_claim_until_a_signature_or_link_agrees():
    assert not shown(letter(From="PayPal <service@paypal.com>"), Group.CLAIM)
    assert not shown(shop(sender="Gmail <ada@gmail.com>"), Group.CLAIM)
    assert len(shown(shop(), Group.CLAIM)) == 3


def test_a_domain_that_only_resembles_a_brands_claims_nothing():
    assert shown(shop(sender="Moss Orchard <shop@moss-orchard.com>"), Group.CLAIM)
    assert not shown(shop(sender="PayPal <service@paypal-safe.com>"), Group.CLAIM)
    assert "brand that lives elsewhere" in str(shown(shop(sender="PayPal <a@paypal-safe.top>")))


def test_a_host_is_of_the_kind_of_its_longest_listed_ending():
    hosts = "mail.paypal.com", "paypal.com.pest.icu", "notpaypal.com", "gmail.com", "a.github.io"
    kinds = Kind.ESTABLISHED, Kind.RARE, Kind.UNKNOWN, Kind.FREE_MAIL, Kind.OPEN_HOST
    assert tuple(map(domain_lists.shipped().kind, hosts)) == kinds
