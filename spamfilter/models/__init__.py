"""The models, which turn features into log odds. Only starter/files.py does I/O.

model.py says what a model must do. Nothing outside this package knows more of one than that.
"""

from spamfilter.config.settings import Settings
from spamfilter.models.model import HeldOut, Model, NearCopy, Saved, Score, Taught

__all__ = ["HeldOut", "Model", "NearCopy", "Saved", "Score", "Taught", "chosen"]


def chosen(settings: Settings) -> Model:
    """The model that the settings name, with nothing learned. Only that one is imported."""
    if settings.model != "default":
        from spamfilter.models.textbook import TextbookModel

        return TextbookModel(settings.model)
    from spamfilter.models.default.model import DefaultModel
    from spamfilter.models.starter import files

    return DefaultModel(files.in_use(settings.starter), settings.meaning)
