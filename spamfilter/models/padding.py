"""Finding the pitch in a padded message, and how far to distrust it.

Any long text has a worst passage, so one must do better than a whole message to count. Handicaps
are in margins; leanings are sums of words' Naive Bayes log ratios.
"""

import numpy as np

from spamfilter.features import passages
from spamfilter.features.groups import Evidence
from spamfilter.mail.content import Content
from spamfilter.models import margins
from spamfilter.models.knowledge import Knowledge

_TOLL = 0.05  # for each word, so that unknown ones do not stretch a passage
_LEAST_LEANING, _A_PITCH = 6.0, 40.0
_SOMEWHAT_GOOD, _PLAINLY_GOOD = -15.0, -120.0
_LEAST_PADDING = 20  # words
_BAD_HEADERS = 0.5  # their part of the margin
_AMONG_GOOD_WORDS, _AMONG_NEUTRAL_ONES = -0.13, 0.25
_FOR_A_SCRAP = 1.8
_FOR_FEW_SPAM = 5  # over the square root of their number
_LEAST_THRESHOLD, _MOST_RELIEF = 0.75, 0.15


def worst_passage(
    knowledge: Knowledge, subject: str, content: Content, headers: float, threshold: float
) -> tuple[Evidence | None, float]:
    """The run of words that leans furthest to spam, if it leaves much out; and its handicap."""
    # People quote and forward spam. Where the headers are a spammer's, that is no excuse.
    with_quotations = headers > _BAD_HEADERS
    text = passages.Text(subject, content, with_quotations=with_quotations)
    leanings = margins.leanings(knowledge, text.keys)
    sums = np.append(0, (leanings - _TOLL).cumsum())
    gains = sums - np.minimum.accumulate(sums)
    end = int(gains.argmax())
    start = int(sums[: end + 1].argmin())
    padding = len(leanings) - (end - start)
    if gains[end] < _LEAST_LEANING or (padding < _LEAST_PADDING and not text.is_cut):
        return None, 0

    ends = _AMONG_GOOD_WORDS, _AMONG_NEUTRAL_ONES
    around = leanings[:start].sum() + leanings[end:].sum()
    handicap = float(np.interp(around, (_PLAINLY_GOOD, 0), ends))
    # Good mail often ends in a line or two of advertising, which leans less than a pitch does.
    scrap = _FOR_A_SCRAP * max(1 - float(gains[end]) / _A_PITCH, 0) * padding / len(leanings)
    scrap *= min(max(1.2 - headers / _BAD_HEADERS, 0), 1)
    if start >= text.cover - _LEAST_PADDING:  # an attachment is there to be opened
        handicap, scrap = min(handicap, 0), scrap / 3
    # A low threshold was fitted to whole messages, and from few lessons anything looks like spam.
    handicap += scrap + max(_LEAST_THRESHOLD - threshold, -_MOST_RELIEF)
    handicap += _FOR_FEW_SPAM / max(knowledge.total("spam lessons"), 1) ** 0.5
    if handicap > 1:
        return None, 0
    since = None if with_quotations else text.words_since_forwarding(start)
    if since is not None and leanings[max(start - since, 0) : start].sum() > _SOMEWHAT_GOOD:
        return None, 0
    return text.evidence(start, end), handicap
