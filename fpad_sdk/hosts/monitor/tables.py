"""The monitor's findings in words and rows, alike for a terminal and for the HTML report."""

from collections import Counter
from collections.abc import Iterable, Sequence

from fpad_sdk._support.text import percent
from fpad_sdk.hosts.monitor.assess import DeviceReport, FleetReport, Status
from fpad_sdk.hosts.monitor.drift import Alarm
from fpad_sdk.hosts.monitor.periods import Rates

_RATES = ("captures", "attack", "no decision", "unreadable", "median passing score")
FLEETS = ("reader", "devices", *_RATES)
OVERVIEW = ("reader", "device", "status", *_RATES)
PERIODS = ("period (UTC)", *_RATES)
_ON_DRIFT = "Clean the platen, and check the reader's settings."
_ON_ATTACKS = "Find out who was at the reader."
_ADVICE = {
    "attacks_then_pass": "A spoof may have got in. Find out who passed.",
    "other_unit": "If these are live fingers, this unit may differ from the one that the model learned. "
    "Run `fpad onboard` on its captures, under an id of its own.",
    "unreadable": "Check the reader and the host's driver. Each record's error has the cause.",
    "silent": "Check the reader, its host and the delivery of its log.",
}


def headline(fleets: Sequence[FleetReport]) -> str:
    """How much needs attention."""
    devices = [device for fleet in fleets for device in fleet.devices]
    parts = [f"the fleet of {fleet.sensor}" for fleet in fleets if fleet.alarms]
    if own := sum(device.needs_attention for device in devices):
        parts.append(f"{own:,} of {len(devices):,} devices")
    return f"Needing attention: {', '.join(parts)}." if parts else f"No alarm is ongoing. Devices: {len(devices):,}."


def by_urgency(fleets: Sequence[FleetReport]) -> list[DeviceReport]:
    """Devices where a spoof may have got in, those with another ongoing alarm, those with a past one, and the rest."""

    def rank(device: DeviceReport) -> tuple[bool, ...]:
        passed = any(alarm.signal == "attacks_then_pass" for alarm in device.alarms)
        return not device.needs_attention, not passed, not device.alarms

    return sorted((device for fleet in fleets for device in fleet.devices), key=rank)


def alarmed(fleets: Sequence[FleetReport], devices: Iterable[DeviceReport]) -> list[DeviceReport | FleetReport]:
    """The fleets that have an alarm, and then these devices."""
    return [*(fleet for fleet in fleets if fleet.alarms), *devices]


def title(report: DeviceReport | FleetReport) -> str:
    """The reader and the device."""
    if isinstance(report, FleetReport):
        return f"{report.sensor}, across its fleet"
    history = report.history
    return history.sensor if history.device is None else f"{history.sensor}, device {history.device}"


def alarm_lines(report: DeviceReport | FleetReport) -> list[str]:
    """A sentence for each alarm, and then what to do about those that are ongoing."""
    lines = []
    for alarm in report.alarms:
        when = f" {_when(report, alarm)}" if isinstance(report, DeviceReport) else ""
        kind = "Drift" if alarm.is_drift else "Attacks"
        name = alarm.signal.capitalize() if alarm.signal in ("attacks", "silent") else f"{kind} ({alarm.signal})"
        lines.append(f"{name}{when}. {alarm.description}.")
    ongoing = [alarm for alarm in report.alarms if alarm.ongoing]
    advice = [_ADVICE[alarm.signal] for alarm in ongoing if alarm.signal in _ADVICE]
    advice = advice or [_ON_DRIFT if alarm.is_drift else _ON_ATTACKS for alarm in ongoing]
    return [*lines, *(f"Next: {line}" for line in dict.fromkeys(advice))]


def shared_notes(devices: Sequence[DeviceReport]) -> list[str]:
    """Each note once, with the number of devices that it is about."""
    counts = Counter(note for device in devices for note in device.notes)
    return [f"On {count:,} of {len(devices):,} devices: {note}" for note, count in counts.most_common()]


def fleet_row(fleet: FleetReport) -> list[str]:
    """The cells under `FLEETS`."""
    counts = Counter(device.status for device in fleet.devices)
    return [fleet.sensor, ", ".join(f"{counts[one]:,} {one}" for one in Status if counts[one]), *_cells(fleet.total)]


def overview_row(report: DeviceReport) -> list[str]:
    """The cells under `OVERVIEW`."""
    return [report.history.sensor, report.history.device or "-", report.status.value, *_cells(report.total)]


def period_rows(report: DeviceReport) -> list[list[str]]:
    """The rows under `PERIODS`."""
    return [[rates.period, *_cells(rates)] for rates in report.periods]


def _when(report: DeviceReport, alarm: Alarm) -> str:
    time = report.time_of(alarm)
    start = f"capture {alarm.capture:,}" + (f" ({time})" if time else "")
    return f"since {start}" if alarm.ongoing else f"from {start}, now over"


def _cells(rates: Rates) -> list[str]:
    median = "-" if rates.median_score is None else f"{rates.median_score:.4f}"
    return [f"{rates.captures:,}", *map(percent, (rates.attacks, rates.no_decision, rates.unreadable)), median]
