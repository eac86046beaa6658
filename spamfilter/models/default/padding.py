"""Finding the spam text in a message that is padded with innocent text, and scoring it warily.

Any long text has a worst passage, and people quote spam. So a passage is sought only if the
envelope (all but the text) is suspect, and a handicap is taken off the passage's score. Suspicion
and handicaps are in margins; leanings are sums of words' log ratios.
"""

import math

import numpy as np

from spamfilter.features import passages
from spamfilter.features.groups import Evidence, Group
from spamfilter.features.record import GROUP_BITS
from spamfilter.features.tokenizer import Tokens
from spamfilter.models.default import margins
from spamfilter.models.knowledge import Floats, Keys, Knowledge, SparseTable
from spamfilter.models.starter import WEIGHT, Opinion

_ENVELOPE = np.zeros(margins.GROUPS)  # the weight of each group's part of the margin
_ENVELOPE[[Group.FIELD, Group.ROUTE, Group.HEADER_SHAPE, Group.SUBJECT]] = 1, 1, 1, 1.5
_CONDUCT = 0.2  # the weight of the starter's view of the sender
_SUSPECT, _PLAINLY_SUSPECT = 0.2, 0.8
_FOR_AN_ATTACHMENT = 1.8  # added suspicion, since an attachment is meant to be opened
_TOLL = 0.05  # the cost of each word, so that unknown words do not stretch a passage
_LEAST_LEANING, _A_PITCH = 6.0, 37.0
_SOMEWHAT_GOOD, _PLAINLY_GOOD = -15.0, -240.0
_LEAST_PADDING = 20  # words
_HANDICAP, _RELIEF, _LEAST_HANDICAP = 0.26, 0.7, -1.4
_FOR_A_SCRAP, _AMONG_NEUTRAL_WORDS, _FOR_ONE_LESSON = 0.9, 1.1, 1.0


def worst_passage(
    knowledge: Knowledge,
    table: SparseTable | None,
    whole: margins.Reading,
    parts: Floats,
    opinion: Opinion,
    tokens: Tokens,
) -> tuple[Evidence | None, float]:
    """The most spam-like run of words and its handicap, or None if it is nearly all the text.

    `parts` are those of the whole message's margin.
    """
    suspicion = float(parts @ _ENVELOPE.take(whole.groups))
    suspicion += _CONDUCT * (opinion.conduct + opinion.credit) + whole.familiarity
    has_attachment = tokens.attached < len(tokens.text)
    if (suspicion + _FOR_AN_ATTACHMENT if has_attachment else suspicion) <= _SUSPECT:
        return None, 0
    with_quotations = suspicion > _PLAINLY_SUSPECT
    text = passages.Text(tokens, with_quotations=with_quotations)
    leanings = _leanings(knowledge, table, opinion.say, text.keys)
    sums = np.append(np.zeros(1), (leanings - _TOLL).cumsum())
    gains = sums - np.minimum.accumulate(sums)
    end = int(gains.argmax())
    start = int(sums[: end + 1].argmin())
    padding = len(leanings) - (end - start)
    if start >= text.cover - _LEAST_PADDING:
        suspicion += _FOR_AN_ATTACHMENT
    is_padded = padding >= _LEAST_PADDING or text.is_cut
    if gains[end] < _LEAST_LEANING or not is_padded or suspicion <= _SUSPECT:
        return None, 0
    since = None if with_quotations else text.words_since_forwarding(start)
    if since is not None and leanings[max(start - since, 0) : start].sum() > _SOMEWHAT_GOOD:
        return None, 0

    handicap = max(_HANDICAP - _RELIEF * suspicion, _LEAST_HANDICAP)
    # Good mail often ends in a line or two of advertising, which leans less than real spam.
    handicap += _FOR_A_SCRAP * max(1 - float(gains[end]) / _A_PITCH, 0) * padding / len(leanings)
    around = float(leanings[:start].sum() + leanings[end:].sum())
    handicap += _AMONG_NEUTRAL_WORDS * min(max(1 - around / _PLAINLY_GOOD, 0), 1)
    if fewer := min(margins.counts(knowledge)):  # with few lessons, leanings are noisy
        handicap += _FOR_ONE_LESSON / math.sqrt(fewer)
    return text.evidence(start, end), handicap


def _leanings(knowledge: Knowledge, table: SparseTable | None, say: float, keys: Keys) -> Floats:
    found = table.read(keys >> GROUP_BITS)[:, WEIGHT] * say / 2 if table else np.zeros(len(keys))
    return (
        found / 2 + margins.leanings(knowledge, keys) if all(margins.counts(knowledge)) else found
    )
