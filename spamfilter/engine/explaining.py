"""Names for the weights behind a score. No I/O."""

from spamfilter.engine.examining import Mail
from spamfilter.features import domains, groups, letters, stems, tokenizer, words
from spamfilter.features.groups import Group
from spamfilter.features.record import GROUP_BITS
from spamfilter.models import Score, Weights
from spamfilter.verdict import Explanation

_KINDS = {Group.OPENING: "word", Group.FIELD: "header"}
_TERMS = {
    "baseline": "baseline: where any message starts, with so many lessons",
    "lessons": "lessons: how it compares with the spam and good mail that were taught",
    "meaning": "meaning: what it says, in any words",
    "familiarity": "familiarity: its sender has sent good mail before",
    "wording": "wording: its words, going by mail in general",
    "conduct": "conduct: how its sender behaves",
    "credit": "credit: it claims an established or consistent sender",
    "caution": "caution: it is judged by one passage alone",
    "novelty": "novelty: how unlike it is to the good mail that was taught",
    "likeness": "likeness: how like it is to the spam that was taught",
    "allowance": "lessons: the allowance for what good mail usually scores",
}


def named(
    mail: Mail,
    score: Score,
    found: Weights,
    added: dict[str, float],
    stemmed: bool,
    most: int | None,
) -> Explanation:
    """Name the weights behind a score. `added` is the policy's adjustments to that score.

    Beside the `most` strongest features, the sender's conduct is always named.
    """
    weights, evidence = found.features, _in_words(found.others | added)
    hashes = score.features.stems if stemmed else score.features.keys
    strongest = (-abs(weights)).argsort(kind="stable")[:most]
    if most and not stemmed:
        is_kept = hashes % (1 << GROUP_BITS) == Group.CONDUCT
        is_kept[strongest] = True
        (strongest,) = is_kept.nonzero()
    if stemmed:
        names = tokenizer.stem_names(mail.message, mail.content)
    else:
        names = tokenizer.key_names(
            groups.gather(mail.message, mail.content, domains.shipped()), hashes[strongest]
        )
        names |= tokenizer.key_names(score.passage, hashes[strongest]) if score.passage else {}
    for key, weight in zip(hashes[strongest].tolist(), weights[strongest].tolist(), strict=True):
        group, token = names[key]
        kind = _KINDS.get(group) or group.name.lower().replace("_", " ")
        evidence.append((f"{kind}: {token.decode(errors='replace')}", weight))
    summary = _in_words(found.terms | added) if found.terms else []
    return Explanation(_strongest_first(summary), _strongest_first(evidence))


def _in_words(amounts: dict[str, float]) -> list[tuple[str, float]]:
    return [(_TERMS.get(name, name), amount) for name, amount in amounts.items()]


def _strongest_first(items: list[tuple[str, float]]) -> list[tuple[str, float]]:
    return sorted((item for item in items if abs(item[1]) > 1e-9), key=lambda item: -abs(item[1]))


def terms(text: str, *, stemmed: bool) -> set[object]:
    found = words.split(letters.normalise(text))
    return {*map(stems.hash_of, found)} if stemmed else {*found}
