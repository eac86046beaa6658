"""What is known of the large mail providers."""

from typing import NamedTuple


class Provider(NamedTuple):
    server: str  # for IMAP
    domains: str  # of its addresses
    authserv: str  # the name under which it writes Authentication-Results
    hosts: str = ""  # a pattern for its own hosts, where they are not all under that name


PROVIDERS = (
    Provider("imap.gmail.com", "gmail.com googlemail.com", ".google.com"),
    Provider(
        "outlook.office365.com",
        "outlook.com hotmail.com live.com",
        ".outlook.com",
        r"\.(?:outlook|office365|exchangelabs)\.com$",
    ),
    Provider("imap.fastmail.com", "fastmail.com fastmail.fm", ".messagingengine.com"),
    Provider(
        "imap.mail.me.com",
        "icloud.com me.com mac.com",
        ".icloud.com",
        r"\.(?:me|apple)\.com$|^p\d+-(?:icloudmta|mailgateway)-[^.]*$",
    ),
    Provider("imap.mail.yahoo.com", "yahoo.com ymail.com", ".yahoo.com"),
    Provider("imap.aol.com", "aol.com", ".yahoo.com"),
)


def server_for(address: str) -> str:
    domain = address.rpartition("@")[2].lower() if "@" in address else ""
    return next((each.server for each in PROVIDERS if domain in each.domains.split()), "")


def authserv_at(server: str) -> str:
    host = server.partition(":")[0].lower()
    return next((each.authserv for each in PROVIDERS if each.server == host), "")
