"""The first lines of a report: whether a reader's model is fit for use, and what to do next."""

from collections.abc import Sequence

from attrs import frozen

from fpad_sdk._support.text import percent
from fpad_sdk.datasets.splits import unit_of
from fpad_sdk.evaluation.evidence import measure
from fpad_sdk.evaluation.report.tables import interval
from fpad_sdk.evaluation.trials import READER_REASONS, UNKNOWN_MATERIAL, Trial
from fpad_sdk.model.measurement import Measurement, Rate
from fpad_sdk.model.validation import MAX_ACE, MAX_RATE, MINIMUM, excess_errors, missing_evidence, working_materials
from fpad_sdk.sensor import Sensor

_FIT, _NOT_FIT = "fit for use", "not fit for use"
_WITHIN = f"{_FIT} within your limits"


@frozen(kw_only=True)
class Verdict:
    """The answer for one reader.

    Attributes:
        fit: Whether the captures meet the minimum rule and the limits, if any, and no material mostly gets in.
        headline: That answer in a few words.
        grounds: The figures, or the lack of them, behind it.
        model: The SHA-256 of the model file, or None if no model was written.
        date: The day of the measurement in UTC, as YYYY-MM-DD.
        within_limits: Whether the captures show the errors to be within the limits; None if none was given.
    """

    sensor: str
    fit: bool
    headline: str
    grounds: str
    next_step: str
    model: str | None
    date: str | None
    within_limits: bool | None = None

    @property
    def qualified(self) -> bool:
        """Whether the model is fit only with a reservation, which the headline names."""
        return self.fit and self.headline != _WITHIN

    @property
    def stamp(self) -> str:
        """Which model this is about, and when."""
        model = f"Model {self.model[:12]}" if self.model else "No model was written"
        return f"{model}. Measured on {self.date} (UTC)."

    def lines(self) -> list[str]:
        """The verdict as plain text."""
        return [f"{self.sensor}: {self.headline}", f"  {self.grounds}", f"  Next: {self.next_step}", f"  {self.stamp}"]


def verdict_of(
    trials: Sequence[Trial],
    sensor: Sensor,
    model: str | None,
    *,
    estimated: bool = False,
    validated: bool = True,
    max_apcer: float | None = None,
    max_bpcer: float | None = None,
) -> Verdict:
    """Hold one reader's trials to the rule for "validated" and to the deployer's limits, and say what follows."""
    measured = measure(trials, "")
    excess = excess_errors(measured) or [f"most spoofs of '{name}' got in" for name in working_materials(measured)]
    missing = missing_evidence(measured)
    limits = _limits(measured, trials, max_apcer, max_bpcer)
    unmet = [limit for limit in limits if not (limit.rate and limit.rate.high <= limit.most)]
    silent = not validated and any(trial.reason in READER_REASONS for trial in trials)
    figures = " ".join([_figures(measured, len(trials), estimated), *(_sentence([str(one)]) for one in limits)])
    onboard = f"`fpad onboard DATA --sensor {sensor.id}`"
    fit = False
    if silent:
        headline, grounds = _NOT_FIT, "The model is not validated for this reader, so it lets nobody in."
        next_step = f"Run {onboard} with at least {MINIMUM} from it."
    elif excess:
        headline, grounds = _NOT_FIT, f"{_sentence(excess)} {figures}"
        next_step = _cure(measured, estimated, onboard)
    elif any(limit.rate and limit.rate.value > limit.most for limit in unmet):
        headline, grounds = f"{_NOT_FIT}: beyond your limits", figures
        next_step = "Move the threshold with `fpad calibrate`, or teach it a material with `fpad update`."
    elif missing:
        headline, grounds = f"not shown to be {_FIT}", f"{_sentence(missing)} {figures}"
        next_step = f"{'Onboard' if estimated else 'Evaluate'} again with at least {MINIMUM}, from several people."
    elif unmet:
        headline, grounds = f"not shown to be {_WITHIN}", figures
        next_step = "Evaluate on more captures of more people, which narrows the intervals."
    elif not validated:
        headline = _NOT_FIT
        grounds = f"It decides for this reader only with --allow-unvalidated, though it passes here. {figures}"
        next_step = f"Run {onboard} with live captures and spoofs, so that the model is validated for it."
    else:
        fit, grounds = True, figures
        headline, next_step = _after_a_pass(measured, trials, sensor, estimated, max_apcer, max_bpcer)
    if not estimated and (strange := _another_unit(trials)):
        grounds = f"{grounds} {strange}"
        command = f"`fpad onboard DATA --sensor {sensor.id}-2 --dpi {sensor.dpi:g} -o site.fpad`"
        next_step = (
            f"Check the labels, then onboard this unit under an id of its own, with the same `--model` and the "
            f"reader's other facts: {command}."
        )
    return Verdict(
        sensor=sensor.id,
        fit=fit,
        headline=headline,
        grounds=grounds,
        next_step=next_step,
        model=model,
        date=measured.date,
        within_limits=not (unmet or silent) if limits else None,
    )


@frozen
class _Limit:
    name: str
    rate: Rate | None
    most: float

    def __str__(self) -> str:
        limit = f"your limit of {self.most * 100:g}%"
        if self.rate is None:
            return f"{self.name} was not measured, so nothing shows {limit}"
        side = "within" if self.rate.high <= self.most else "above"
        return f"{self.name} is {percent(self.rate.value)} and may be up to {percent(self.rate.high)}, {side} {limit}"


def _limits(measured: Measurement, trials: Sequence[Trial], apcer: float | None, bpcer: float | None) -> list[_Limit]:
    """A material of which no capture shows a finger is held to the limit too, and can't meet it."""
    materials = sorted({trial.material for trial in trials if not trial.sample.live})
    rates = {f"the APCER of '{name}'": measured.materials.get(name) for name in materials} or {"the APCER": None}
    limits = [_Limit(name, rate, apcer) for name, rate in rates.items()] if apcer else []
    return [*limits, _Limit("the share of live captures turned away", measured.bpcer, bpcer)] if bpcer else limits


def _another_unit(trials: Sequence[Trial]) -> str:
    live = [trial for trial in trials if trial.sample.live and trial.score is not None]
    far = sum("distance" in trial.failed for trial in live)
    if 2 * far <= len(live):
        return ""
    return f"{far:,} of {len(live):,} live captures lie far from the model's live ones, so the unit may differ."


def _sentence(clauses: Sequence[str]) -> str:
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def _figures(measured: Measurement, captures: int, estimated: bool) -> str:
    ace, apcer, bpcer = measured.ace, measured.apcer, measured.bpcer
    counts = [f"{apcer.errors:,} of {apcer.total:,} spoofs (pooled) got in"] if apcer else []
    counts += [f"{bpcer.errors:,} of {bpcer.total:,} live captures were turned away"] if bpcer else []
    sentences = [f"{' and '.join(counts)}."] if counts else []
    if uncounted := captures - sum(rate.total for rate in (apcer, bpcer) if rate):
        sentences.append(f"Copies, and spoofs that show no usable finger, are no evidence ({uncounted:,}).")
    if ace:
        name = "Estimated ACE" if estimated else "ACE"
        sentences.append(f"{name} {percent(ace.value)} (95% interval {interval(ace)}).")
    if (named := [name for name in measured.materials if name != UNKNOWN_MATERIAL]) and (
        worst := measured.worst_material
    ):
        rate = measured.materials[worst]
        sentences.append(
            f"The worst material is '{worst}': {rate.errors:,} of {rate.total:,} got in, "
            f"an APCER of {percent(rate.value)} ({interval(rate)})."
        )
        sentences.append(f"Materials tested: {', '.join(named)}.")
    if UNKNOWN_MATERIAL in measured.materials:
        sentences.append("Spoofs that name no material are pooled, which may hide a material that gets in.")
    return " ".join(sentences)


def _cure(measured: Measurement, estimated: bool, onboard: str) -> str:
    apcer, bpcer = (rate.value if rate else 0.0 for rate in (measured.apcer, measured.bpcer))
    worst = measured.worst_material
    if worst is None or (bpcer > apcer and (bpcer > MAX_RATE or measured.materials[worst].value <= MAX_RATE)):
        return f"Check the errors' labels, then run {onboard} with more people's live captures, wet and dry."
    spoofs = "spoofs like those that got in" if worst == UNKNOWN_MATERIAL else f"spoofs of {worst}"
    if estimated:
        return f"Check the errors' labels, then run {onboard} with twice as many captures, above all {spoofs}."
    return f"Check the errors' labels, then teach it {spoofs} with `fpad update`, and evaluate on other captures."


def _after_a_pass(
    measured: Measurement,
    trials: Sequence[Trial],
    sensor: Sensor,
    estimated: bool,
    max_apcer: float | None,
    max_bpcer: float | None,
) -> tuple[str, str]:
    """The headline and the next step. Deployment takes both limits, shown on named people and materials."""
    ask = "`fpad evaluate --max-apcer RATE --max-bpcer RATE`"
    if sensor.simulated or any(material.startswith("simulated-") for material in measured.materials):
        return f"{_FIT} on simulated captures only", f"Hold a real reader to your limits with {ask}."
    if max_apcer and max_bpcer:
        if unit_of([trial.sample for trial in trials]) != "subject" or UNKNOWN_MATERIAL in measured.materials:
            return (
                f"{_WITHIN}, as far as the labels show",
                "File the captures by person and material, and evaluate again: without those the figures may flatter.",
            )
        return _WITHIN, "Deploy it, and evaluate again when the reader changes or a new material turns up."
    headline = f"{_FIT} by the minimum rule {'and your one limit' if max_apcer or max_bpcer else 'alone'}"
    if (worst := measured.worst_material) and measured.materials[worst].value > MAX_RATE:
        headline += f", and weak against '{worst}'"
    elif measured.ace and measured.ace.high > MAX_ACE:
        headline += ", on little evidence"
    captures = "other people's captures" if estimated else "enough people's captures"
    return headline, f"That rule is only a floor for giving decisions. Hold {captures} to your own limits with {ask}."
