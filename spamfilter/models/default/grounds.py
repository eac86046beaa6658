"""What the default model's score was worked out from, kept so that it can be explained."""

from typing import NamedTuple

import numpy as np

from spamfilter.features import tokenizer
from spamfilter.features.groups import Evidence, Group
from spamfilter.features.record import GROUP_BITS
from spamfilter.models.default.threshold import Scale
from spamfilter.models.explanation import Explanation, Term, Weight
from spamfilter.models.knowledge import Floats, Keys
from spamfilter.models.starter import Opinion

_OF_NO_FEATURE = Term.BASELINE, Term.MEANING, Term.FAMILIARITY, Term.CAUTION


class Fit(NamedTuple):
    spam: float  # the lessons that there were
    ham: float
    starter_weight: float
    usual_margin: float  # most good mail has less, so `explain` counts from here
    scale: Scale


class Terms(NamedTuple):
    """What the log odds are the sum of. Each is the `Term` of its name."""

    baseline: float
    lessons: float
    meaning: float
    familiarity: float
    wording: float
    conduct: float
    credit: float
    caution: float = 0


class Weighing(NamedTuple):
    fit: Fit
    terms: Terms
    keys: Keys
    parts: Floats  # of the margin, for each key
    opinion: Opinion
    sources: list[Evidence]  # of the keys: the message, and any passage that stood in for its text

    def explain(self, most: int | None) -> Explanation:
        fit, slope = self.fit, self.fit.scale.slope
        terms = {Term(name): amount for name, amount in self.terms._asdict().items()}
        others = [Weight(term, terms[term]) for term in _OF_NO_FEATURE]
        others.append(Weight(Term.ALLOWANCE, -slope * fit.usual_margin))
        if not (fit.spam and fit.ham):
            terms[Term.LIKENESS if fit.spam else Term.NOVELTY] = terms.pop(Term.LESSONS)
        return Explanation([Weight(*x) for x in terms.items()], others + self._features(most))

    def _features(self, most: int | None) -> list[Weight]:
        """Beside the `most` strongest, the sender's conduct is always named."""
        amounts = self.parts.copy()
        amounts[self.opinion.places] += self.fit.starter_weight * self.opinion.parts
        amounts *= self.fit.scale.slope
        chosen = np.ones(len(amounts), bool)
        if most and most < len(amounts):
            chosen = self.keys % (1 << GROUP_BITS) == int(Group.CONDUCT)
            chosen[abs(amounts).argpartition(-most)[-most:]] = True
        keys, names = self.keys[chosen], dict[int, tuple[Group, bytes]]()
        for evidence in self.sources:
            names |= tokenizer.key_names(evidence, keys)
        named = zip(map(names.__getitem__, keys.tolist()), amounts[chosen].tolist(), strict=True)
        return [Weight(group, x, token.decode(errors="replace")) for (group, token), x in named]
