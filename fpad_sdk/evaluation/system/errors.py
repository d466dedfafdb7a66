"""The whole system's errors: the host's matcher alone, and behind PAD (ISO/IEC 30107-3, full-system evaluation).

A comparison is accepted if its match score is at or above the matcher's threshold and, with PAD, its probe is
bona fide.
"""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context
from functools import reduce

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from fpad_sdk.datasets.splits import group_of
from fpad_sdk.errors import DatasetError
from fpad_sdk.evaluation.curve import Floats
from fpad_sdk.evaluation.intervals import ClassRates, mean_of, rate_of
from fpad_sdk.evaluation.system.matches import Comparison
from fpad_sdk.evaluation.system.transactions import TransactionRates, Try, transaction_rates
from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.model.measurement import Rate

TARGET_FMR = 0.001
# Of each kind. Above this many distinct scores, the search for the best pair tries their quantiles.
_MOST_CANDIDATES = 1000


@frozen(kw_only=True)
class SystemRates:
    """The errors at one pair of thresholds. Each is None where there was no comparison of its kind.

    Attributes:
        pad_threshold: None without PAD.
        iapar: Spoofs accepted as the finger that they copy, for the worst material.
        fnmr: Live probes not accepted as their own finger. With PAD, those that it stops count too.
        fmr: Live probes accepted as another finger.
        riapar: `iapar` plus `fnmr`, so up to 2.
    """

    match_threshold: float
    pad_threshold: float | None
    iapar: Rate | None
    iapar_pooled: Rate | None
    iapar_by_material: dict[str, Rate]
    fnmr: Rate | None
    fmr: Rate | None
    riapar: Rate | None


@frozen(kw_only=True)
class SystemErrors:
    """One reader's errors together with the matcher.

    Attributes:
        with_pad: The matcher behind PAD, at the threshold in use.
        best: The pair of thresholds with the lowest RIAPAR on these comparisons, if they include both its parts.
        threshold_given: False if the matcher's threshold was chosen here, for an FMR of at most `TARGET_FMR`.
        transactions: As `with_pad`, for several tries against one reference; every failure is retried.
    """

    without_pad: SystemRates
    with_pad: SystemRates
    best: SystemRates | None
    threshold_given: bool
    transactions: TransactionRates | None


class _Comparisons:
    """Comparisons as arrays, with the three kinds that the rates are over."""

    def __init__(self, comparisons: Sequence[Comparison], trials: Sequence[Trial]) -> None:
        place = {trial.sample.path: index for index, trial in enumerate(trials)}
        self.probes = np.array([place[one.probe.path] for one in comparisons])
        self.match = np.array([one.score for one in comparisons], np.float64)
        self.pad = np.array([trial.gated_score for trial in trials])[self.probes]
        self.let_in = np.array([trial.let_in for trial in trials])[self.probes]
        self.groups = np.unique([group_of(trial.sample) for trial in trials], return_inverse=True)[1][self.probes]
        self.materials = np.array([trial.material for trial in trials])[self.probes]
        live, mated = self.materials == "", np.array([one.mated for one in comparisons])
        self.genuine, self.impostor, self.attack = live & mated, live & ~mated, ~live

    def rates(self, match_threshold: float, pad_threshold: float | None, passed: NDArray[np.bool_]) -> SystemRates:
        accepted = (self.match >= match_threshold) & passed
        wrong = accepted != self.genuine
        attacks = ClassRates.of(wrong, self.groups, self.materials.tolist())
        iapar = attacks.worst
        fnmr, fmr = (
            rate_of(wrong[own], self.groups[own]) if own.any() else None for own in (self.genuine, self.impostor)
        )
        return SystemRates(
            match_threshold=match_threshold,
            pad_threshold=pad_threshold,
            iapar=iapar,
            iapar_pooled=attacks.pooled,
            iapar_by_material=attacks.materials,
            fnmr=fnmr,
            fmr=fmr,
            riapar=_sum_of(iapar, fnmr) if iapar and fnmr else None,
        )


def check_comparisons(comparisons: Sequence[Comparison], match_threshold: float | None) -> None:
    """Raise `DatasetError` if `system_errors` could not work with these, or would mislead."""
    sensor, compared = comparisons[0].probe.sensor, [one for one in comparisons if one.score > -np.inf]
    genuine, impostor = ([c.score for c in compared if c.probe.live and c.mated is side] for side in (True, False))
    if match_threshold is None and not impostor:
        raise DatasetError(
            f"The matches of '{sensor}' have no score of a live probe against another finger, so no threshold can "
            "be chosen for the matcher. Give yours with --match-threshold, or add such comparisons."
        )
    if genuine and impostor and np.median(genuine) < np.median(impostor):
        raise DatasetError(
            f"In the matches of '{sensor}', the same finger scores lower than other fingers do (medians "
            f"{np.median(genuine):g} and {np.median(impostor):g}). Higher must mean more alike: negate distances, "
            "and check which rows are marked as mated."
        )


def system_errors(
    comparisons: Sequence[Comparison],
    trials: Sequence[Trial],
    pad_threshold: float,
    match_threshold: float | None = None,
    attempts: int | None = None,
) -> SystemErrors:
    """IAPAR, RIAPAR, FNMR and FMR with and without PAD, and the best pair of thresholds."""
    table = _Comparisons(comparisons, trials)
    impostors = table.match[table.impostor]
    in_use = _for_target_fmr(table.match, impostors) if match_threshold is None else match_threshold
    best = transactions = None
    if table.genuine.any() and table.attack.any():
        # The matcher's own FMR may rise to the target, and no further than it is now if it is above that.
        floor = min(in_use, _for_target_fmr(table.match, impostors)) if np.isfinite(impostors).any() else in_use
        match, pad = _best_pair(table, floor, in_use, pad_threshold)
        best = table.rates(match, pad, table.pad >= pad)
    if attempts is not None:
        tries = (
            Try(trials[probe], trials[probe].let_in and one.score >= in_use, target=one.reference)
            for one, probe in zip(comparisons, table.probes.tolist(), strict=True)
            if one.mated
        )
        transactions = transaction_rates(tries, attempts)
    return SystemErrors(
        without_pad=table.rates(in_use, None, np.ones_like(table.let_in)),
        with_pad=table.rates(in_use, pad_threshold, table.let_in),
        best=best,
        threshold_given=match_threshold is not None,
        transactions=transactions,
    )


def _for_target_fmr(scores: Floats, impostors: Floats) -> float:
    highest_refused = np.sort(impostors)[::-1][int(TARGET_FMR * len(impostors) + 1e-9)]
    above = scores[scores > highest_refused]
    return _shortest(scores, above.min()) if above.size else float(np.nextafter(highest_refused, np.inf))


def _best_pair(table: _Comparisons, floor: float, match_in_use: float, pad_in_use: float) -> tuple[float, float]:
    """Of pairs with the lowest RIAPAR, the one that lets in the fewest spoofs, then the nearest to those in use."""
    # Raising a threshold up to the next genuine score can only stop more spoofs, so no other values need trying.
    matches = _candidates(table.match[table.genuine & (table.match >= floor)], match_in_use)
    pads = _candidates(table.pad[table.genuine & (table.pad > 0)], pad_in_use)

    def accepted(kind: NDArray[np.bool_]) -> Floats:
        """The share of this kind that each pair of candidates accepts."""
        counts = np.zeros((len(matches) + 1, len(pads) + 1))
        cleared = np.searchsorted(matches, table.match[kind], "right"), np.searchsorted(pads, table.pad[kind], "right")
        np.add.at(counts, cleared, 1)
        return counts[:0:-1, :0:-1].cumsum(0).cumsum(1)[::-1, ::-1] / kind.sum()

    pooled, materials = accepted(table.attack), np.unique(table.materials[table.attack])
    iapar = reduce(np.maximum, (accepted(table.materials == name) for name in materials))
    riapar = iapar + 1 - accepted(table.genuine)
    row, column = min(
        np.argwhere(riapar <= riapar.min() + 1e-12),
        key=lambda at: (iapar[*at], pooled[*at], abs(pads[at[1]] - pad_in_use), abs(matches[at[0]] - match_in_use)),
    )
    return (
        match_in_use if matches[row] == match_in_use else _shortest(table.match, matches[row]),
        pad_in_use if pads[column] == pad_in_use else _shortest(np.append(table.pad, 0), pads[column]),
    )


def _candidates(scores: Floats, in_use: float) -> Floats:
    distinct = np.unique(scores)
    if len(distinct) > _MOST_CANDIDATES:
        distinct = np.quantile(scores, np.linspace(0, 1, _MOST_CANDIDATES), method="nearest")
    return np.unique(np.append(distinct, in_use))


def _shortest(scores: Floats, threshold: float) -> float:
    """The threshold with the fewest digits that passes the same scores, so that it can be copied from a table."""
    below = scores[scores < threshold].max(initial=-np.inf)
    rounded = (float(Context(digits, ROUND_FLOOR).create_decimal(repr(float(threshold)))) for digits in range(1, 18))
    return next(value for value in rounded if value > below)


def _sum_of(first: Rate, second: Rate) -> Rate:
    mean = mean_of(first, second)
    return Rate(2 * mean.value, 2 * mean.low, 2 * mean.high, mean.errors, mean.total)
