"""A message's text with each word's weight, and the rest of the evidence."""

import re
from collections import Counter
from typing import Any

from spamfilter.engine import Engine

Piece = tuple[str, str, float]  # text, CSS classes, weight
_SHOWN_TEXT = 20_000
_SHOWN_OTHERS = 12
_WORDS = re.compile(r"([^\s!-/:-@\[-`{-~]+)")


def of(engine: Engine, raw: bytes) -> dict[str, Any]:
    mail = engine.examine(raw)
    evidence = engine.explain(mail)
    by_word: dict[object, float] = {}
    by_kind: dict[str, float] = {}
    others = []
    for name, weight in evidence:
        kind, _, what = name.partition(": ")
        by_kind[kind] = by_kind.get(kind, 0) + weight
        if kind in ("word", "subject"):
            for key in engine.terms(what):
                by_word[key] = by_word.get(key, 0) + weight
        elif kind not in ("baseline", "letters", "text shape"):
            others.append((name, weight))
    counts = Counter(name.partition(": ")[0] for name, _ in evidence)
    return {
        "verdict": engine.classify(mail),
        "sender": mail.sender,
        "subject": _shaded(engine, mail.subject, by_word),
        "text": _shaded(engine, mail.content.text[:_SHOWN_TEXT], by_word),
        "kinds": [
            (f"×{counts[kind]}: {kind}", weight)
            for kind, weight in sorted(by_kind.items(), key=lambda item: -abs(item[1]))
        ],
        "others": others[:_SHOWN_OTHERS],
    }


def _shaded(engine: Engine, text: str, by_word: dict[object, float]) -> list[Piece]:
    strongest = max(map(abs, by_word.values()), default=0) or 1
    pieces = []
    for piece in filter(None, _WORDS.split(text)):
        weight = sum(by_word.get(key, 0) for key in engine.terms(piece))
        depth = sum(abs(weight) / strongest > share for share in (0.04, 0.2, 0.5))
        kind = f"{'spam' if weight > 0 else 'ham'} w{depth}" if depth else ""
        pieces.append((piece, kind, weight))
    return pieces
