"""Features to log scores. Nothing here does I/O."""

from spamfilter.models.default import DefaultModel
from spamfilter.models.model import Model, Score
from spamfilter.models.textbook import TextbookModel

__all__ = ["Model", "Score", "by_name"]


def by_name(name: str, sentence_model: str) -> Model:
    return DefaultModel(sentence_model) if name == "default" else TextbookModel(name)
