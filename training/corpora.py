"""The named corpora as examples, and what is known of the world without some of them.

The folder of corpora holds:

    MAILBOXES, SPAM and GOOD below   each with a TREC index at full/index
    turkish                          the same; only its good mail is used, for the panel
    20news                           20news-bydate-train and -test, for wording alone
    domains                          established.tsv (a domain, a tab, and NAME|NAME...),
                                     free-mail.txt and open-hosts.txt

The corpora have few shops' promotions and few languages. So household.txt, here, adds 120
model-written good messages, and abroad.txt adds 48 in twelve languages to the panel.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spamfilter.evaluation.corpus import from_index
from spamfilter.features import domains
from spamfilter.features.record import Features
from spamfilter.features.tokenizer import tokenize
from spamfilter.mail import containers, people
from spamfilter.mail.content import content_of
from spamfilter.mail.message import parse
from spamfilter.models import starter
from spamfilter.models.default import corrections
from spamfilter.models.knowledge import SparseTable
from spamfilter.models.starter import fitting
from training import written

MAILBOXES = ("drivers", "nvdimm", "spamassassin", "enron1", "enron2")  # these have both labels
SPAM = ("traps", "fraud")
GOOD = ("people", "household", "receipts", "newsletters", "campaigns", "mailings", "20news")
SOURCES = (*MAILBOXES, *SPAM, *GOOD)
STRANGERS = frozenset({"receipts", "newsletters"})
REAL_STRANGERS = ("mailings", "receipts", "newsletters", "campaigns", "people")
_SAME_CAMPAIGN, _SAME_MESSAGE = 2, 3  # bands in common


class Mail(NamedTuple):
    features: Features
    is_spam: bool
    sender: str
    bands: list[int]


def family(*names: str) -> frozenset[str]:
    """The sources that must be left out together."""
    has_enron = any("enron" in name for name in names)
    return frozenset({*names, "enron1", "enron2"} if has_enron else names)


@cache
def lists(root: Path) -> domains.Domains:
    def lines(name: str) -> list[str]:
        return (root / "domains" / name).read_text(encoding="utf-8").splitlines()

    rows = (line.partition("\t") for line in lines("established.tsv"))
    established = {domain: names.split("|") for domain, _, names in rows}
    return domains.table(established, lines("free-mail.txt"), lines("open-hosts.txt"))


def labelled(root: Path, name: str) -> list[tuple[str, bytes]]:
    if name == "household":
        return [("ham", raw) for raw in written.messages(written.FILES[name])]
    if name in ("abroad", "languages"):
        return [("ham", raw) for raw in written.messages(written.FILES[name], ())]
    if name == "20news":
        return [("ham", path.read_bytes()) for path in sorted(root.glob("20news/*/*/*"))[::6]]
    return [(each.label, each.read()) for each in from_index(str(root / name / "full/index"))]


def examined(root: Path, label: str, raw: bytes) -> Mail:
    message = containers.opened(parse(raw))
    content = content_of(message)
    features = tokenize(message, content, lists(root)).features
    sender = "".join(address for _, address in people.addresses(message, b"from")[:1])
    bands = corrections.bands_of(features).tolist()
    return Mail(features, label == "spam", sender, bands)


def read(root: Path, name: str) -> list[Mail]:
    return [examined(root, *each) for each in labelled(root, name)]


def unlike(mail: Iterable[Mail], others: Iterable[Mail]) -> list[Mail]:
    """Many campaigns reached several sources, and would give a left-out one away."""
    seen = {band for each in others for band in each.bands}
    return [each for each in mail if sum(x in seen for x in each.bands) < _SAME_CAMPAIGN]


def distinct(mail: Iterable[Mail]) -> Iterator[Mail]:
    seen = Counter[int]()
    for each in mail:
        if sum(band in seen for band in each.bands) < _SAME_MESSAGE:
            seen.update(each.bands)
            yield each


def kept(corpora: dict[str, list[Mail]], without: frozenset[str]) -> dict[str, list[Mail]]:
    left_out = [each for name in without for each in corpora.get(name, ())]
    names = [name for name in SOURCES if name not in without]
    return {name: unlike(distinct(corpora[name]), left_out) for name in names}


def table(corpora: dict[str, list[Mail]], without: frozenset[str]) -> SparseTable:
    examples = []
    for name, mail in kept(corpora, without).items():
        for each in mail:
            keys = each.features.keys
            if name == "20news":  # news articles show how people write, but not how mail is sent
                keys = np.compress(starter.TEXT[keys % starter.GROUPS], keys)
            examples.append(fitting.Example(keys, each.is_spam, each.sender, name))
    return fitting.fit(examples)
