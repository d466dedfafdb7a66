"""A reader's stored evidence: made from trials, moved to another threshold, and joined with later trials."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime

from fpad_sdk.datasets.names import person_named
from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import finger_of, group_of
from fpad_sdk.evaluation.intervals import ClassRates, counted_rate
from fpad_sdk.evaluation.trials import UNKNOWN_MATERIAL, Trial, class_rates, distinct
from fpad_sdk.model.measurement import Measurement, Rate
from fpad_sdk.model.validation import MAX_RATE, MIN_OF_CLASS, MIN_OF_MATERIAL
from fpad_sdk.result import Reason

# The key of the live captures among the materials, as in `Trial.material`.
LIVE = ""
_FINGERS_OF_A_PERSON = 10
_JOINED = "; with earlier evidence from "


def shows_a_finger(trial: Trial) -> bool:
    """False for a blank or poor frame, which is stopped whatever the network says."""
    return trial.score is not None and trial.reason not in (Reason.NO_FINGER, Reason.POOR_CAPTURE)


def counted_trials(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that are evidence: one of each image, and no attack that shows no usable finger."""
    return [trial for trial in distinct(trials) if trial.sample.live or shows_a_finger(trial)]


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
    rates = class_rates(counted)
    return Measurement(
        method=method,
        ace=rates.ace,
        apcer=rates.pooled,
        bpcer=rates.live,
        subjects=len({group_of(trial.sample) for trial in counted}),
        materials=rates.materials,
        live_fingers=count_fingers(trial.sample for trial in counted if trial.sample.live and shows_a_finger(trial)),
        spoof_fingers=count_fingers(trial.sample for trial in counted if not trial.sample.live),
        date=today(),
        scores={
            name: tuple(sorted(trial.gated_score for trial in counted if trial.material == name))
            for name in sorted({trial.material for trial in counted})
        },
    )


def with_trials(
    earlier: Measurement | None,
    trials: Sequence[Trial],
    method: str,
    *,
    moved: tuple[float, float] | None = None,
    counted: Collection[str] = (),
    relearnt: Collection[str] = (),
    errors_alone: bool = False,
) -> Measurement:
    """A reader's earlier evidence together with new trials, after a new gate or a change of threshold.

    Earlier captures are counted again from their stored scores, and the new ones add to them, class by class. Where
    they can't be, the worse of the two figures stands, and `method` says why. A large earlier count can hide a small
    bad one, so hold `measure(trials, ...)` to `validation.excess_errors` as well.

    Args:
        moved: The old threshold and the new one. Without them, the change is a new gate.
        counted: The digests of captures that the earlier evidence may hold already.
        relearnt: The materials that the reader was just taught. The failing figure of one is replaced, given five
            new captures of it, unless it is that of the unnamed spoofs, which may be of any material.
        errors_alone: Whether the live trials were picked for being errors, so that they can't replace a figure.
    """
    fresh = measure(trials, method)
    if earlier is None:
        return fresh
    now, known = _rates(fresh), frozenset(counted)
    added = measure([trial for trial in trials if trial.sample.digest not in known], method)
    rates, scores, remarks, kept = dict(now), dict(fresh.scores), [], set()
    for name, rate in _rates(earlier).items():
        live, new, stored = name == LIVE, now.get(name), earlier.scores.get(name, ())
        taught = new and name in relearnt and name != UNKNOWN_MATERIAL and new.total >= MIN_OF_MATERIAL
        if taught and rate.value > MAX_RATE:
            continue
        rate, obstacle = _recounted(rate, stored, live, moved)
        if live and moved is None:
            # The gate may stop a capture that a lower threshold would pass, so these errors stay errors.
            stored = tuple(0.0 if at < rate.errors else score for at, score in enumerate(stored))
        more = _rates(added).get(name)
        joined = _pooled([rate, more]) if more else rate
        if obstacle:
            what = "live captures turned away" if live else f"spoofs of '{name}' let in"
            remarks.append(
                f"; the earlier {rate.errors} of {rate.total} {what} can't be counted again {obstacle}, "
                "so the worse figure stands"
            )
            rival = new if live else new or fresh.apcer
            if rival and rival.total >= MIN_OF_CLASS and not errors_alone:
                if rival.value >= rate.value:
                    continue
                joined, more = rate, None
            elif joined.value < rate.value:
                joined, more = rate, None
        kept.add(name)
        rates[name], scores[name] = joined, tuple(sorted([*stored, *(added.scores[name] if more else ())]))

    bpcer, materials = rates.pop(LIVE, None), dict(sorted(rates.items()))
    apcer = _pooled(list(materials.values()), [earlier.apcer, fresh.apcer]) if materials else None
    origin = earlier.method.partition(_JOINED)[2] or earlier.method
    return Measurement(
        method=method + (_JOINED + origin if kept else "") + "".join(r for r in remarks if not kept or r not in origin),
        ace=ClassRates(bpcer, apcer, materials).ace,
        apcer=apcer,
        bpcer=bpcer,
        subjects=max(earlier.subjects if kept else 0, fresh.subjects),
        materials=materials,
        live_fingers=_most(earlier.live_fingers, fresh.live_fingers) if LIVE in kept else fresh.live_fingers,
        spoof_fingers=_most(earlier.spoof_fingers, fresh.spoof_fingers) if kept - {LIVE} else fresh.spoof_fingers,
        date=fresh.date,
        scores=scores,
        outdated=earlier.outdated and bool(kept),
    )


def _recounted(rate: Rate, scores: Sequence[float], live: bool, moved: tuple[float, float] | None) -> tuple[Rate, str]:
    """A class's earlier errors as they are now. If the true count may be higher, also the reason why."""
    if moved is None:
        return rate, "after a new gate" if live else ""
    old, new = moved
    if new == old:
        return rate, ""
    hurts, complete, below = live == (new > old), len(scores) == rate.total, bisect_left(scores, new)
    found = below if live else len(scores) - below
    errors = max(rate.errors, found) if hurts else min(rate.errors, found + rate.total - len(scores))
    obstacle = "at another threshold without their scores" if hurts and not complete else ""
    return rate if errors == rate.errors else counted_rate(errors, rate.total, _effective(rate)), obstacle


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
