"""Where the gates' floors lie, from held-out live captures."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from fpad_sdk.training.gates.kinds import Flags, GateKind, Values

# The part of the budget that the gates get even if the threshold has used it all.
_LEAST_PART = 1 / 3
# This many captures weigh as much as the priors. Fewer may overdraw the budget by up to that many hard captures.
_PRIOR_CAPTURES, _HARD_CAPTURES = 50, 1.5
# The floors give way in steps, until each has this part of the budget: the first with few captures, else the second.
_STEPS, _LAST_PARTS = 60, (0.3, 0.01)
_LOW_QUANTILE = 0.2


def floors_within(
    budget: float, live: Mapping[GateKind, Values], passing: Flags, people: int, *, priors: bool = True
) -> dict[GateKind, float]:
    """The highest floors that, together with the threshold, turn away at most the share `budget` of live captures.

    A few captures say little about the lowest few percent, and one or two hard ones would drag a floor to where
    casts pass it. So each floor leans on its prior, and all give way only while the captures break the budget.
    The priors are for trained heads: a discriminant's logits spread far wider.
    """
    count = len(passing)
    trust = count**2 / (count**2 + _PRIOR_CAPTURES**2)
    allowed = max(budget * count, np.sum(~passing) + _LEAST_PART * budget * count) + _HARD_CAPTURES * (1 - trust)
    last, first_weight = np.interp(trust, (0, 1), _LAST_PARTS), trust if priors else 1
    for step in np.linspace(0, 1, _STEPS):
        share, weight, floors = budget * last**step, first_weight + (1 - first_weight) * step**2, {}
        for kind, values in live.items():
            prior, highest = kind.bounds(values, people)
            floors[kind] = float(min(prior + weight * (lower_limit(values, share * kind.part) - prior), highest))
        if np.sum(~np.all([passing, *(live[kind] >= floor for kind, floor in floors.items())], axis=0)) <= allowed:
            break
    return floors


def lower_limit(live: Values, share: float) -> float:
    """The value below which about this share of new live captures will lie.

    It is a normal prediction limit, whose spread comes from a quantile that no outlier moves, so it also serves with
    a dozen captures. The more captures lie in that tail, the more their own quantile takes over.
    """
    count, (low, median) = len(live), np.quantile(live, [_LOW_QUANTILE, 0.5], method="weibull")
    spread = (low - median) / special.ndtri(_LOW_QUANTILE) * (1 + 1 / count) ** 0.5
    normal = median + special.stdtrit(max(count - 1, 2), share) * spread
    in_tail = (share * count) ** 2
    return float((normal + in_tail * np.quantile(live, share, method="weibull")) / (1 + in_tail))
