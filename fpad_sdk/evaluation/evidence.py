"""A reader's stored evidence: made from trials, moved to another threshold, and joined with later trials."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime

from attrs import evolve

from fpad_sdk.datasets.names import person_named
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import finger_of, group_of
from fpad_sdk.evaluation.intervals import counted_rate, mean_of, rate_of
from fpad_sdk.evaluation.trials import UNKNOWN_MATERIAL, Trial
from fpad_sdk.model.measurement import Measurement, Rate
from fpad_sdk.model.validation import MAX_RATE, MIN_OF_CLASS, MIN_OF_MATERIAL
from fpad_sdk.result import Reason

# The key of the live captures among the materials, as in `Trial.material`.
LIVE = ""
_FINGERS_OF_A_PERSON = 10
_JOINED, _DROPPED = "; with earlier evidence from ", "; no longer counted: "


def shows_a_finger(trial: Trial) -> bool:
    """False for a blank or poor frame, which is stopped whatever the network says."""
    return trial.score is not None and trial.reason not in (Reason.NO_FINGER, Reason.POOR_CAPTURE)


def counted_trials(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that are evidence: one of each image, and no attack that shows no usable finger."""
    distinct = {trial.sample.digest or trial.sample: trial for trial in trials}
    return [trial for trial in distinct.values() if trial.sample.live or shows_a_finger(trial)]


def count_fingers(samples: Iterable[Sample]) -> int:
    """The different fingers. A capture that names none counts as one, up to ten for a person."""
    samples = list(samples)
    unnamed = Counter(person_named(sample.subject) for sample in samples if not sample.finger)
    named = {finger_of(sample) for sample in samples if sample.finger}
    return len(named) + sum(min(count, _FINGERS_OF_A_PERSON) if person else count for person, count in unnamed.items())


def today() -> str:
    """The date that a measurement gets: today's in UTC, as 2025-01-31."""
    return datetime.now(UTC).date().isoformat()


def measure(trials: Iterable[Trial], method: str) -> Measurement:
    """What a model file keeps of one reader's trials, dated today."""
    counted = counted_trials(trials)
    classes = defaultdict(list)
    for trial in sorted(counted, key=lambda trial: trial.material):
        classes[trial.material].append(trial)
    attacks = [trial for trial in counted if not trial.sample.live]
    rates = {name: _rate(own) for name, own in classes.items()}
    bpcer, apcer = rates.pop(LIVE, None), _rate(attacks) if attacks else None
    return Measurement(
        method=method,
        ace=_ace(apcer, bpcer),
        apcer=apcer,
        bpcer=bpcer,
        subjects=len({group_of(trial.sample) for trial in counted}),
        materials=rates,
        live_fingers=count_fingers(trial.sample for trial in classes.get(LIVE, ()) if shows_a_finger(trial)),
        spoof_fingers=count_fingers(trial.sample for trial in attacks),
        date=today(),
        scores={name: tuple(sorted(trial.gated_score for trial in own)) for name, own in classes.items()},
    )


def with_trials(
    earlier: Measurement | None,
    trials: Sequence[Trial],
    method: str,
    *,
    counted: Collection[str] = (),
    relearnt: Collection[str] = (),
    errors_alone: bool = False,
) -> Measurement:
    """A reader's earlier evidence together with new trials.

    Spoofs add to the earlier ones, material by material. Enough new live captures replace the earlier ones, which
    a new gate or another site makes obsolete. A large earlier count can hide a small bad one, so hold
    `measure(trials, ...)` to `validation.excess_errors` as well.

    Args:
        earlier: The stored evidence. The reader must still stop each attack that it stopped then: after a change of
            threshold, pass `at_threshold(...)` of it.
        relearnt: The materials that the reader was just taught. The failing figure of one is replaced, given five
            new captures of it, unless it is that of the unnamed spoofs, which may be of any material.
        errors_alone: Whether the live trials were picked for being errors, so that they can't replace a figure.
    """
    fresh = measure(trials, method)
    if earlier is None:
        return fresh
    kept, now = _rates(earlier), _rates(fresh)
    for name, rate in now.items():
        if name == LIVE:
            obsolete = rate.total >= MIN_OF_CLASS and not errors_alone
        else:
            taught = name in relearnt and name != UNKNOWN_MATERIAL and rate.total >= MIN_OF_MATERIAL
            obsolete = taught and name in kept and kept[name].value > MAX_RATE
        if obsolete:
            kept.pop(name, None)
    if not kept:
        return evolve(fresh, method=method + "".join(earlier.method.partition(_DROPPED)[1:]))
    known = frozenset(counted)
    added = measure([one for one in trials if one.material not in kept or one.sample.digest not in known], method)
    new = _rates(added)
    rates = {name: _pooled([part[name] for part in (kept, new) if name in part]) for name in sorted({*kept, *new})}
    scores = {
        name: tuple(sorted([*(earlier.scores.get(name, ()) if name in kept else ()), *added.scores.get(name, ())]))
        for name in rates
    }
    bpcer = rates.pop(LIVE, None)
    apcer = _pooled(list(rates.values()), [earlier.apcer, added.apcer]) if rates else None
    origin = earlier.method.partition(_JOINED)[2] or earlier.method
    return Measurement(
        method=f"{method}{_JOINED}{origin}",
        ace=_ace(apcer, bpcer),
        apcer=apcer,
        bpcer=bpcer,
        subjects=max(earlier.subjects, fresh.subjects),
        materials=rates,
        live_fingers=_most(earlier.live_fingers, fresh.live_fingers) if LIVE in kept else fresh.live_fingers,
        spoof_fingers=_most(earlier.spoof_fingers, fresh.spoof_fingers) if earlier.apcer else fresh.spoof_fingers,
        date=fresh.date,
        scores=scores,
        outdated=earlier.outdated,
    )


def at_threshold(measured: Measurement, old: float, new: float) -> Measurement:
    """The stored evidence at another threshold, never better than the truth.

    A capture whose score was not kept, as in a format 1 file, keeps its outcome where the move can only help its
    class. Where the move may hurt, the class's figure is dropped; `method` records a dropped APCER. A failing
    APCER stays, since it can only get worse.
    """
    if new == old:
        return measured
    rates, dropped = {}, []
    for name, rate in _rates(measured).items():
        scores, live = measured.scores.get(name, ()), name == LIVE
        hurts, complete = live == (new > old), len(scores) == rate.total
        below = bisect_left(scores, new)
        # A gate may stop a capture that the score now passes. So no live one is credited, and every attack counts.
        if complete and (hurts or not live):
            errors = (max if hurts else min)(rate.errors, below if live else rate.total - below)
            rates[name] = counted_rate(errors, rate.total, _effective(rate))
        elif not hurts or (not live and rate.total >= MIN_OF_MATERIAL and rate.value > MAX_RATE):
            rates[name] = rate
        elif not live:
            dropped.append(f"{rate.errors} of {rate.total} spoofs of '{name}' let in at the threshold {old:.4g}")
    bpcer = rates.pop(LIVE, None)
    apcer = _pooled(list(rates.values()), [measured.apcer]) if rates else None
    return evolve(
        measured,
        method=measured.method + "".join(f"{_DROPPED}{text}" for text in dropped),
        ace=_ace(apcer, bpcer),
        apcer=apcer,
        bpcer=bpcer,
        materials=rates,
    )


def _rate(trials: Sequence[Trial]) -> Rate:
    return rate_of([trial.is_error for trial in trials], [group_of(trial.sample) for trial in trials])


def _ace(apcer: Rate | None, bpcer: Rate | None) -> Rate | None:
    return mean_of(apcer, bpcer) if apcer and bpcer else None


def _rates(measured: Measurement) -> dict[str, Rate]:
    """Each class's rate. A format 1 file has one for all its materials together."""
    unnamed = None if measured.materials else measured.apcer
    rates = {LIVE: measured.bpcer, UNKNOWN_MATERIAL: unnamed, **measured.materials}
    return {name: rate for name, rate in rates.items() if rate}


def _pooled(rates: Sequence[Rate], sources: Sequence[Rate | None] = ()) -> Rate:
    """The rates' captures together. Their `sources` may share people, so they are worth no more than the best one."""
    if len(rates) == 1:
        return rates[0]
    total = sum(rate.total for rate in rates)
    effective = max(_effective(rate) for rate in sources or rates if rate)
    return counted_rate(sum(rate.errors for rate in rates), total, min(total, effective))


def _effective(rate: Rate) -> float:
    """Where it was not stored, the largest size whose interval is no narrower than the stored one."""
    sizes = range(2, rate.total + 1)
    return rate.effective or 1 + bisect_left(
        sizes, True, key=lambda size: counted_rate(rate.errors, rate.total, size).high < rate.high
    )


def _most(earlier: int | None, fresh: int | None) -> int | None:
    """The same fingers may be in both. A format 1 file did not count them."""
    return None if earlier is None else max(earlier, fresh or 0)
