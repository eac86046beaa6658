"""The shipped lists of domains. `make starter` writes them; models/starter/NOTICE has the credit.

Lessons hold features that were made with these, so they vary with no model and no starter.
"""

import os
from functools import cache

from spamfilter.errors import ConfigError
from spamfilter.features.domains import Domains
from spamfilter.system import mapped

SHIPPED = os.path.join(os.path.dirname(__file__), "domains.bin")
_MAGIC = b"spamfilter lists"


@cache
def shipped() -> Domains:
    try:
        return Domains(mapped.read(SHIPPED, _MAGIC).arrays["entries"])
    except (OSError, ValueError):
        raise ConfigError(f"cannot read {SHIPPED}; install spamfilter again") from None


def ship(lists: Domains) -> None:
    mapped.write(SHIPPED, _MAGIC, {"format": 1}, {"entries": lists.entries})
