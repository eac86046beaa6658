"""Leaving out what a new writer's message shares with spam through no choice of theirs.

A contact form, a firm or a service sends for many people, under one template, footer and header.
Junking one of those people teaches all that as spam, yet it says nothing of the next one. Likewise
every bare picture has much the same form, whoever sent it.
"""

import numpy as np

from spamfilter.features import groups, tokenizer
from spamfilter.features.groups import Group
from spamfilter.features.record import Features
from spamfilter.features.tokenizer import Tokens
from spamfilter.models.default import margins
from spamfilter.models.default.margins import GROUPS
from spamfilter.models.knowledge import Knowledge

_IS_LEARNED = np.arange(GROUPS) < Group.DISGUISE
_IS_FORM = _IS_LEARNED & ~np.isin(range(GROUPS), [Group.OPENING, Group.WORD, Group.SUBJECT])


def removed(knowledge: Knowledge, features: Features, tokens: Tokens, junked: float) -> Features:
    """`junked` counts the sender's spam lessons. Usually `features` itself is returned."""
    is_picture = tokens.is_bare_picture
    if not (junked or is_picture) or not _is_new_writer(knowledge, tokens):
        return features
    keys = features.keys
    times, kinds = margins.in_spam(knowledge, keys), keys % GROUPS
    # What all of the sender's spam had, and little other spam.
    is_shared = (times > 0) & (junked <= times) & (times <= 2 * junked) & _IS_LEARNED[kinds]
    is_shared |= is_picture & _IS_FORM[kinds]
    return features._replace(keys=keys[~is_shared | (margins.leanings(knowledge, keys) <= 0)])


def _is_new_writer(knowledge: Knowledge, tokens: Tokens) -> bool:
    """Whether some part of the address in From or Reply-To was in no spam."""
    return not margins.in_spam(
        knowledge, tokenizer.keys_of(groups.of_writers(tokens.writers))
    ).all()
