"""Names for the weights behind a score. No I/O."""

from spamfilter.engine.examining import Mail
from spamfilter.features import extract, groups, letters, stems, words
from spamfilter.features.groups import Group
from spamfilter.models import Score
from spamfilter.models.knowledge import Floats

Evidence = list[tuple[str, float]]
_KINDS = {Group.OPENING: "word", Group.FIELD: "header"}


def named(
    mail: Mail,
    score: Score,
    weights: Floats,
    others: dict[str, float],
    stemmed: bool,
    most: int | None,
) -> Evidence:
    if stemmed:
        names = extract.stem_names(mail.message, mail.content)
    else:
        names = extract.key_names(groups.gather(mail.message, mail.content))
        names |= extract.key_names(score.passage) if score.passage else {}
    evidence = [(name, weight) for name, weight in others.items() if abs(weight) > 1e-9]
    hashes = score.features.stems if stemmed else score.features.keys
    strongest = (-abs(weights)).argsort(kind="stable")[:most]
    for key, weight in zip(hashes[strongest].tolist(), weights[strongest].tolist(), strict=True):
        group, token = names[key]
        kind = _KINDS.get(group) or group.name.lower().replace("_", " ")
        if weight:
            evidence.append((f"{kind}: {token.decode(errors='replace')}", weight))
    return sorted(evidence, key=lambda item: -abs(item[1]))[:most]


def terms(text: str, *, stemmed: bool) -> set[object]:
    found = words.split(letters.normalise(text))
    return {*map(stems.hash_of, found)} if stemmed else {*found}
