"""Features to log scores. Nothing here does I/O."""

from spamfilter.models.corrections import Copy
from spamfilter.models.default import DefaultModel
from spamfilter.models.model import Model, Score, Taught, Weights
from spamfilter.models.textbook import TextbookModel

__all__ = ["Copy", "DefaultModel", "Model", "Score", "Taught", "TextbookModel", "Weights"]
