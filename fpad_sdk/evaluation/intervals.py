"""95% intervals for error rates, when the captures of one subject are not independent."""

import math
from collections.abc import Sequence

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike
from scipy import special

from fpad_sdk.errors import SettingError
from fpad_sdk.model.measurement import Rate, worst_of

_TAIL = 0.025
# Errors gather in a few people, and a sample that misses them shows no sign of it. So the correlation between the
# errors of one person's captures is taken as at least this, whatever the sample shows.
MIN_CORRELATION = 0.2


@frozen
class ClassRates:
    """The errors of the live captures, of all attacks pooled, and of each material. None where there are none."""

    live: Rate | None
    pooled: Rate | None
    materials: dict[str, Rate]

    @classmethod
    def of(cls, errors: ArrayLike, groups: ArrayLike, materials: Sequence[str]) -> ClassRates:
        """From each capture's error, subject and material, which is empty for a live one."""
        wrong, subjects, names = np.asarray(errors), np.asarray(groups), np.array(materials, str)
        rates = {name: rate_of(wrong[names == name], subjects[names == name]) for name in sorted(set(materials))}
        live = rates.pop("", None)
        return cls(live, rate_of(wrong[names != ""], subjects[names != ""]) if rates else None, rates)

    @property
    def worst(self) -> Rate | None:
        """ISO/IEC 30107-3 judges by the material that does best against the system."""
        return self.materials.get(worst_of(self.materials) or "")

    @property
    def ace(self) -> Rate | None:
        return mean_of(self.pooled, self.live) if self.pooled and self.live else None


def rate_of(errors: ArrayLike, groups: ArrayLike) -> Rate:
    """The share of captures in error, with Clopper and Pearson's interval at their effective sample size."""
    wrong = np.asarray(errors, np.float64)
    return counted_rate(float(wrong.sum()), wrong.size, effective_size(wrong, groups))


def effective_size(errors: ArrayLike, groups: ArrayLike) -> float:
    """How many independent captures these are worth: between the number of subjects and that of captures.

    It is the count over the design effect, with Korn and Graubard's correction for few subjects. The design effect
    is the observed one, or Kish's at `MIN_CORRELATION` if that is larger, as it is when there is no error.
    """
    members = np.unique(np.asarray(groups), return_inverse=True)[1]
    wrong, sizes = np.bincount(members, np.asarray(errors, np.float64)), np.bincount(members)
    total, subjects = len(members), len(sizes)
    if subjects in (1, total):
        return float(subjects)
    value, typical_size = float(wrong.sum()) / total, float(sizes @ sizes) / total
    design_effect = 1 + (typical_size - 1) * MIN_CORRELATION
    if 0 < value < 1:
        variance = float(np.sum((wrong - value * sizes) ** 2)) / total**2 * subjects / (subjects - 1)
        design_effect = max(design_effect, variance * total / (value * (1 - value)))
    return max(total / typical_size, total / design_effect * (_student(total) / _student(subjects)) ** 2)


def counted_rate(errors: float, total: int, effective: float) -> Rate:
    """A rate and its interval from counts."""
    value = errors / total
    low = special.betaincinv(value * effective, (1 - value) * effective + 1, _TAIL) if errors else 0.0
    high = special.betaincinv(value * effective + 1, (1 - value) * effective, 1 - _TAIL) if errors < total else 1.0
    return Rate(value, float(low), float(high), round(errors), total, effective)


def _student(count: int) -> float:
    return float(special.stdtrit(max(1, count - 1), 1 - _TAIL))


def mean_of(first: Rate, second: Rate) -> Rate:
    """The mean of two rates, with their margins added in quadrature and their counts summed."""
    value = (first.value + second.value) / 2
    low = value - math.hypot(first.value - first.low, second.value - second.low) / 2
    high = value + math.hypot(first.high - first.value, second.high - second.value) / 2
    return Rate(value, max(0.0, low), min(1.0, high), first.errors + second.errors, first.total + second.total)


def widened(rate: Rate, resampled: ArrayLike) -> Rate:
    """The rate, with an interval that also spans the middle 95% of its resampled values."""
    low, high = np.quantile(np.asarray(resampled, np.float64), [_TAIL, 1 - _TAIL])
    return Rate(rate.value, min(rate.low, float(low)), max(rate.high, float(high)), rate.errors, rate.total)


def complement(rate: Rate) -> Rate:
    """The share that is right. `errors` still counts those that are wrong."""
    return Rate(1 - rate.value, 1 - rate.high, 1 - rate.low, rate.errors, rate.total)


def upper_bound(errors: float, total: float) -> float:
    """The highest rate that `errors` in `total` independent captures leave possible (95%, one-sided)."""
    return float(special.betaincinv(errors + 1, total - errors, 0.95)) if errors < total else 1.0


def as_rate(given: float | str, below: float = 1.0) -> float:
    """A rate that a user wrote as 0.01 or "1%"."""
    text = str(given).strip()
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = math.nan
    if not 0 < rate < below:
        raise SettingError(f"A rate lies above 0 and below {below:.0%}, and is written like 0.01 or 1%, not '{text}'.")
    return rate


def captures_needed(rate: float) -> int:
    """How many independent captures, with no error among them, show a rate of at most this (95%, one-sided)."""
    if not 1e-9 <= rate < 1:
        raise SettingError(f"A rate is a fraction above 0 and below 1, such as 0.01 for 1%, not {rate!r}.")
    return math.ceil(math.log(0.05) / math.log1p(-rate))
