"""Error rates for a transaction of several tries with one finger, or with one finger's spoof.

Tries of one finger are alike, so the rates are counted on that finger's own captures, over every order in which
they could have come. Raising the rate of one try to a power would flatter the live fingers and the attacker.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from attrs import frozen

from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import finger_of
from fpad_sdk.errors import DatasetError
from fpad_sdk.evaluation.trials import Trial, class_rates
from fpad_sdk.model.measurement import Rate
from fpad_sdk.result import Decision


@frozen
class Try:
    """One try. A `final` one ends its transaction even though it failed. Tries with one `target` belong together."""

    trial: Trial
    accepted: bool
    final: bool = False
    target: str = ""


@frozen(kw_only=True)
class TransactionRates:
    """Spoofs' transactions that end let in, and live fingers' that don't. Each is None without such a transaction.

    A rate's `total` counts the transactions that the captures make up without sharing one, and `errors` is the
    expected number of those in error, rounded.
    """

    apcer_pooled: Rate | None
    apcer_by_material: dict[str, Rate]
    rejected: Rate | None


@frozen(kw_only=True)
class Transactions:
    """The rates for up to `attempts` tries, under a host's two ways to retry.

    Attributes:
        retry_any: The host asks again after every failure.
        retry_no_decision: It asks again only after no decision, and an attack ends the transaction.
        left_out: The captures that name no finger, or whose finger has fewer than `attempts`.
    """

    attempts: int
    retry_any: TransactionRates
    retry_no_decision: TransactionRates
    left_out: int


def check_attempts(samples: Sequence[Sample], attempts: int) -> None:
    """Raise `DatasetError` unless each reader's captures make up at least one transaction."""
    for sensor in sorted({sample.sensor for sample in samples}):
        counts = Counter(_series(sample) for sample in samples if sample.sensor == sensor and sample.finger)
        if not counts:
            raise DatasetError(
                f"--attempts groups captures by finger, and those of '{sensor}' name none. Name the files "
                "PERSON_FINGER_IMPRESSION, such as 012_3_1.png."
            )
        if (most := max(counts.values())) < attempts:
            raise DatasetError(
                f"No finger of '{sensor}' has {attempts:,} captures of one kind: the most is {most:,}. "
                "Ask for fewer attempts, or collect more captures of each finger."
            )


def transactions_of(trials: Sequence[Trial], attempts: int) -> Transactions:
    """PAD's own rates for a transaction, which ends as soon as a try is let in."""
    patient = [Try(trial, trial.let_in) for trial in trials]
    strict = [Try(trial, trial.let_in, final=trial.decision is Decision.ATTACK) for trial in trials]
    return Transactions(
        attempts=attempts,
        retry_any=transaction_rates(patient, attempts),
        retry_no_decision=transaction_rates(strict, attempts),
        left_out=len(trials) - sum(map(len, _grouped(patient, attempts))),
    )


def transaction_rates(tries: Iterable[Try], attempts: int) -> TransactionRates:
    """The share of transactions in error. Fingers with fewer than `attempts` tries are left out."""
    trials, chances = [], []
    for series in _grouped(tries, attempts):
        trial, accepted, count = series[0].trial, _chance_accepted(series, attempts), len(series) // attempts
        trials += [trial] * count
        chances += [1 - accepted if trial.sample.live else accepted] * count
    rates = class_rates(trials, chances)
    return TransactionRates(apcer_pooled=rates.pooled, apcer_by_material=rates.materials, rejected=rates.live)


def _series(sample: Sample) -> Hashable:
    return finger_of(sample), sample.live, sample.material


def _grouped(tries: Iterable[Try], attempts: int) -> list[list[Try]]:
    groups = defaultdict(list)
    for one in tries:
        if one.trial.sample.finger:
            groups[_series(one.trial.sample), one.target].append(one)
    return [series for series in groups.values() if len(series) >= attempts]


def _chance_accepted(series: Sequence[Try], attempts: int) -> float:
    """The chance that tries drawn from these without replacement reach an accepted one in time."""
    accepted = sum(one.accepted for one in series)
    retried = sum(not one.accepted and not one.final for one in series)
    chance, still_open = 0.0, 1.0
    for made in range(attempts):
        chance += still_open * accepted / (len(series) - made)
        still_open *= max(0, retried - made) / (len(series) - made)
    return round(chance, 12)  # A certainty must come out as exactly 1.
