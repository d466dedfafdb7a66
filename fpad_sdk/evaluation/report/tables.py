"""Metrics in words and rows, alike for a terminal and for the HTML report."""

from collections.abc import Collection, Sequence

from attrs import frozen

from fpad_sdk._support.text import percent
from fpad_sdk.evaluation.intervals import captures_needed
from fpad_sdk.evaluation.metrics import FDR, Summary
from fpad_sdk.model.measurement import Rate


@frozen
class Table:
    """Every cell is shown as plain text. The first column names the row. `flagged` rows stand out on a page."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    flagged: Collection[int] = ()


def interval(rate: Rate) -> str:
    """The rate's 95% interval in words."""
    if rate.high - rate.low >= 0.01:  # More digits at an end would claim a precision that it lacks.
        return f"{rate.low:.1%} to {rate.high:.1%}"
    return f"{percent(rate.low)} to {percent(rate.high)}"


def reader_table(summary: Summary, title: str = "") -> Table:
    """Every metric that the captures could give. A reader that gave no decision has no rates of decisions."""
    worst = f"APCER, worst material ({summary.worst_material})"
    at_threshold = {
        "ACE": summary.ace,
        "Accuracy": summary.accuracy,
        worst: summary.apcer if len(summary.apcer_by_material) > 1 else None,
        "APCER, pooled": summary.apcer_pooled,
        "BPCER": summary.bpcer,
    }
    rates = {
        **(at_threshold if summary.decided else {}),
        "APNRR (no decision)": summary.apnrr,
        "BPNRR (no decision)": summary.bpnrr,
        "D-EER": summary.d_eer,
        f"TDR at FDR {FDR:.1%}": summary.tdr,
        **{f"BPCER at APCER {point:.0%}": rate for point, rate in summary.bpcer_at_apcer.items()},
    }
    return Table(title, ("Metric", *_COLUMNS), [(name, *_cells(rate)) for name, rate in rates.items() if rate])


def material_table(summary: Summary, title: str = "") -> Table:
    """Each material's spoofs that got no decision, and those that got in."""
    rates, silent = summary.apcer_by_material if summary.decided else {}, summary.apnrr_by_material
    rows = [(name, percent(silent[name].value), *_cells(rate)) for name, rate in rates.items()]
    return Table(title, ("Material", "APNRR", "APCER", *_COLUMNS[1:]), rows)


_COLUMNS = ("Value", "95% interval", "Errors")


def _cells(rate: Rate) -> tuple[str, str, str]:
    return percent(rate.value), interval(rate), f"{rate.errors:,} of {rate.total:,}"


def counts(summary: Summary) -> str:
    """How many captures, and of how many people or fingers."""
    groups = f"{summary.subjects:,} {summary.unit}{'' if summary.subjects == 1 else 's'}"
    text = f"{summary.live:,} live and {summary.attacks:,} spoof captures"
    return text if summary.unit == "capture" else f"{text} of {groups}"


def caveats(summary: Summary) -> list[str]:
    """What someone must know to read the figures rightly."""
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in summary.reasons.items())
    notes = {
        "This reader is simulated: its figures say nothing about real fingers.": summary.simulated,
        "The model is not onboarded for this reader, so it gives scores and no decisions. Run `fpad onboard`, or "
        "force decisions with --allow-unvalidated.": "sensor_not_onboarded" in summary.reasons,
        "This reader is not validated, so it gives scores and no decisions. Onboard it with more spoofs, or "
        "force decisions with --allow-unvalidated.": "sensor_not_validated" in summary.reasons,
        f"No decision: {reasons}. ACE counts such a live capture as an error, and such an attack as stopped.": (
            summary.decided and reasons
        ),
        "ACE, accuracy, D-EER and TDR pool the materials, so they can hide one that gets in.": (
            len(summary.apcer_by_material) > 1
        ),
        f"D-EER, TDR and BPCER at APCER leave out the captures with no score ({summary.unscored:,}).": (
            summary.unscored and summary.d_eer
        ),
        f"Stopped by a gate, and so at every threshold: {summary.gated:,} of the captures with a score.": summary.gated,
        f"There is no TDR: the gates alone turn away more than {FDR:.1%} of the live captures.": (
            summary.d_eer and not summary.tdr
        ),
        "There are no spoofs, so nothing here shows that attacks are stopped.": not summary.attacks,
        "There are no live captures, so nothing here shows that people get in.": not summary.live,
        f"With under {1 / FDR:.0f} live captures, TDR at FDR {FDR:.1%} means at no false rejection at all. Showing an "
        f"FDR that low takes {captures_needed(FDR):,}.": summary.tdr and summary.live < 1 / FDR,
        "The intervals resample fingers, since the people are not known: new people may do worse.": (
            summary.unit == "finger"
        ),
        "Some captures name no person or finger. The intervals take those as independent, and may be too narrow.": (
            summary.unit == "capture"
        ),
    }
    return [note for note, applies in notes.items() if applies]
