"""Leaving out what a message shares with other mail through no choice of its writer's.

A contact form, a firm or a service sends for many people, under one template, footer and header.
Junking one of those people teaches all that as spam, yet it says nothing of the next one. Likewise
every bare picture has much the same form, whoever sent it.

The reverse holds for a mailing list. Anyone can make one and put people on it. Its fields and
footer are then like those of the lists that the user did join, and would vouch for any post.
"""

import numpy as np

from spamfilter.features import groups, letters, passages, tokenizer, words
from spamfilter.features.groups import Evidence, Group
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


def as_posted(
    knowledge: Knowledge, features: Features, tokens: Tokens
) -> tuple[Features, Evidence] | None:
    """If no good mail has come through its list: the features less the list's, and the text's."""
    if not (trappings := tokens.trappings):
        return None
    if margins.in_good_mail(knowledge, tokenizer.keys_of(trappings.of_name())).all():
        return None
    subject, text = map(letters.normalise, (tokens.subject[:300], tokens.text[: trappings.footer]))
    evidence = groups.of_text(subject, words.split(subject), text)
    keys = passages.with_text(features, evidence).keys
    is_added = np.isin(keys, tokenizer.keys_of(trappings.of_fields()))
    return features._replace(keys=keys[~is_added]), evidence


def _is_new_writer(knowledge: Knowledge, tokens: Tokens) -> bool:
    """Whether some part of the address in From or Reply-To was in no spam."""
    return not margins.in_spam(
        knowledge, tokenizer.keys_of(groups.of_writers(tokens.writers))
    ).all()
