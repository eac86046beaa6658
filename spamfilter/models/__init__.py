"""The models, which turn features into log odds. Nothing here does I/O."""

from spamfilter.models.default.corrections import NearCopy
from spamfilter.models.default.model import DefaultModel
from spamfilter.models.model import HeldOut, Model, Score, Taught, Weights
from spamfilter.models.textbook import TextbookModel

__all__ = [
    "DefaultModel",
    "HeldOut",
    "Model",
    "NearCopy",
    "Score",
    "Taught",
    "TextbookModel",
    "Weights",
]
