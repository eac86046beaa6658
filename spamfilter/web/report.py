"""One self-contained HTML file that shows how one model, or several, did."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from spamfilter import config
from spamfilter.config.owners import Owner
from spamfilter.config.settings import Settings
from spamfilter.evaluation import choices, measures
from spamfilter.evaluation.choices import Effect
from spamfilter.evaluation.measures import Result, scores_of, summarise
from spamfilter.web import charts, pages

_WORST = 10
_WIDEST_SCORE = 15


def render(
    runs: Mapping[str, Sequence[Result]],
    effects: Sequence[Effect],
    settings: Settings,
    owner: Owner,
    used: list[str],
) -> str:
    """The report's HTML. `effects` are of the first model. `used` lists the options.

    The warm-up gave no verdicts, so only the learning curve includes it.
    """
    thresholds = settings.ham_threshold, settings.spam_threshold
    judged = {model: measures.after_warm_up(results) for model, results in runs.items()}
    model, first = next(iter(judged.items()))
    dots = [*map(_dot, effects)] if _has_both(first) else []
    drawn = [
        charts.lines(
            "ROC curve: spam missed",
            "Each dot is a spam_threshold. Nearer the lower left is better.",
            "ham called spam",
            {model: _roc(results) for model, results in judged.items()},
            dots=dots,
        ),
        charts.lines(
            "Learning curve: (1-ROCA)% so far",
            "How often a spam has scored below a ham, from the first message on.",
            "messages seen",
            {model: _learning(results) for model, results in runs.items()},
            x_limit=max(map(len, runs.values())),
        ),
    ]
    for model, results in judged.items():
        counts = ((math.floor(r.score), "spam" if r.is_spam else "ham", 1) for r in results)
        title = f"Scores from {model}, by true label"
        drawn.append(charts.score_spread(title, counts, ("ham", "spam"), thresholds, _WIDEST_SCORE))
    return pages.render(
        "report.html",
        summaries={model: summarise(results) for model, results in runs.items()},
        judged={model: summarise(x) for model, x in judged.items() if _has_both(x)},
        used=used,
        config=config.file_for(settings),
        has_config=bool(settings.config),
        effects=effects,
        estimates=choices.ESTIMATES,
        suggested=(suggested := choices.better(effects)),
        advice=choices.advice(settings, owner, suggested) or choices.KEEP,
        bands=measures.calibration(first),
        charts=drawn,
        mistakes={model: _worst(results) for model, results in judged.items()},
    )


def _dot(effect: Effect) -> tuple[float, float, str]:
    lost, missed = effect.lost / effect.ham, 1 - effect.caught / effect.spam
    return 100 * lost, 100 * missed, str(effect.spam_threshold)


def _has_both(results: Sequence[Result]) -> bool:
    return len({result.is_spam for result in results}) == 2


def _roc(results: Sequence[Result]) -> list[tuple[float, float]]:
    if not _has_both(results):
        return []
    ham, spam = scores_of(results)
    cuts = np.unique(np.concatenate([ham, spam]))
    lost = 100 - 100 * ham.searchsorted(cuts, "right") / len(ham)
    missed = 100 * spam.searchsorted(cuts, "right") / len(spam)
    return [(100.0, 0.0), *zip(lost.tolist(), missed.tolist(), strict=True)]


def _learning(results: Sequence[Result]) -> list[tuple[float, float]]:
    ends = sorted({math.ceil(len(results) * step / 60) for step in range(1, 61)})
    return [(end, summarise(results[:end]).roca) for end in ends if _has_both(results[:end])]


def _worst(results: Sequence[Result]) -> list[Result]:
    """The worst mistakes, with good mail first since losing it matters more."""
    rising = sorted(results, key=lambda result: result.score)
    ham = [result for result in reversed(rising) if not result.is_spam and result.score > 0]
    return ham[:_WORST] + [r for r in rising if r.is_spam and r.score < 0][:_WORST]
