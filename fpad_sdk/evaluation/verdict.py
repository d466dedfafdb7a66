"""The first lines of a report: whether a reader's model is fit for use, and what to do next."""

from collections.abc import Sequence

from attrs import frozen

from fpad_sdk._support.text import percent
from fpad_sdk.evaluation.evidence import measure
from fpad_sdk.evaluation.tables import interval
from fpad_sdk.evaluation.trials import READER_REASONS, UNKNOWN_MATERIAL, Trial
from fpad_sdk.model.measurement import Measurement
from fpad_sdk.model.validation import MAX_ACE, MAX_RATE, MINIMUM, excess_errors, missing_evidence
from fpad_sdk.sensor import Sensor

_FIT, _NOT_FIT = "fit for use", "not fit for use"


@frozen(kw_only=True)
class Verdict:
    """The answer for one reader.

    Attributes:
        sensor: The reader's id.
        fit: Whether the captures show that the model is fit for use on this reader.
        headline: That answer in a few words.
        grounds: The figures, or the lack of them, behind it.
        next_step: What to do now.
        model: The SHA-256 of the model file, or None if no model was written.
        date: The day of the measurement in UTC, as YYYY-MM-DD.
    """

    sensor: str
    fit: bool
    headline: str
    grounds: str
    next_step: str
    model: str | None
    date: str | None

    @property
    def qualified(self) -> bool:
        """Whether the model is fit only with a reservation, which the headline names."""
        return self.fit and self.headline != _FIT

    @property
    def stamp(self) -> str:
        """Which model this is about, and when."""
        model = f"Model {self.model[:12]}" if self.model else "No model was written"
        return f"{model}. Measured on {self.date} (UTC)."

    def lines(self) -> list[str]:
        """The verdict as plain text."""
        return [f"{self.sensor}: {self.headline}", f"  {self.grounds}", f"  Next: {self.next_step}", f"  {self.stamp}"]


def verdict_of(
    trials: Sequence[Trial], sensor: Sensor, model: str | None, *, estimated: bool = False, validated: bool = True
) -> Verdict:
    """Hold one reader's trials to the rule for "validated", and say what follows.

    Args:
        model: The SHA-256 of the model file, or None if none was written.
    """
    measured = measure(trials, "")
    excess, missing = excess_errors(measured), missing_evidence(measured)
    figures = _figures(measured, len(trials), estimated)
    onboard = f"`fpad onboard DATA --sensor {sensor.id}`"
    fit = False
    if not validated and any(trial.reason in READER_REASONS for trial in trials):
        headline, grounds = _NOT_FIT, "The model is not validated for this reader, so it lets nobody in."
        next_step = f"Run {onboard} with at least {MINIMUM} from it."
    elif excess:
        headline, grounds = _NOT_FIT, f"{_sentence(excess)} {figures}"
        next_step = _cure(measured, estimated, onboard)
    elif missing:
        headline, grounds = "not shown to be fit for use", f"{_sentence(missing)} {figures}"
        next_step = f"{'Onboard' if estimated else 'Evaluate'} again with at least {MINIMUM}, from several people."
    elif not validated:
        headline = _NOT_FIT
        grounds = f"It decides for this reader only with --allow-unvalidated, though it passes here. {figures}"
        next_step = f"Run {onboard} with live captures and spoofs, so that the model is validated for it."
    else:
        thin = measured.ace is not None and measured.ace.high > MAX_ACE
        fit, grounds, next_step = True, figures, _after_a_pass(estimated, thin)
        headline = f"{_FIT}, on little evidence" if thin else _FIT
        if sensor.simulated:
            headline = f"{_FIT} on simulated captures only"
    return Verdict(
        sensor=sensor.id,
        fit=fit,
        headline=headline,
        grounds=grounds,
        next_step=next_step,
        model=model,
        date=measured.date,
    )


def _sentence(clauses: Sequence[str]) -> str:
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def _figures(measured: Measurement, captures: int, estimated: bool) -> str:
    ace, apcer, bpcer = measured.ace, measured.apcer, measured.bpcer
    counts = [f"{apcer.errors:,} of {apcer.total:,} spoofs got in"] if apcer else []
    counts += [f"{bpcer.errors:,} of {bpcer.total:,} live captures were turned away"] if bpcer else []
    sentences = [f"{' and '.join(counts)}."] if counts else []
    if uncounted := captures - sum(rate.total for rate in (apcer, bpcer) if rate):
        sentences.append(f"Copies, and spoofs that show no usable finger, are no evidence ({uncounted:,}).")
    if ace:
        name = "Estimated ACE" if estimated else "ACE"
        sentences.append(f"{name} {percent(ace.value)} (95% interval {interval(ace)}).")
    if named := [name for name in measured.materials if name != UNKNOWN_MATERIAL]:
        sentences.append(f"Materials tested: {', '.join(named)}.")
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


def _after_a_pass(estimated: bool, thin: bool) -> str:
    if estimated:
        return "Confirm this estimate with `fpad evaluate --stress` on other people's captures."
    if thin:
        return f"Evaluate on more people before you rely on it: so few can't rule out an ACE above {MAX_ACE:.0%}."
    return "Deploy it, and evaluate again when the reader changes or a new material turns up."
