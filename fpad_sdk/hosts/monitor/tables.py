"""The monitor's findings in words and rows, alike for a terminal and for the HTML report."""

from fpad_sdk._support.text import percent
from fpad_sdk.hosts.monitor.assess import DeviceReport
from fpad_sdk.hosts.monitor.periods import Rates

_RATES = ("captures", "attack", "no decision", "median passing score")
OVERVIEW = ("reader", "device", "status", *_RATES)
PERIODS = ("period (UTC)", *_RATES)


def title(report: DeviceReport) -> str:
    """The reader and the device."""
    history = report.history
    return history.sensor if history.device is None else f"{history.sensor}, device {history.device}"


def overview_row(report: DeviceReport) -> list[str]:
    """The cells under `OVERVIEW`."""
    return [report.history.sensor, report.history.device or "-", report.status.value, *_cells(report.total)]


def period_rows(report: DeviceReport) -> list[list[str]]:
    """The rows under `PERIODS`."""
    return [[rates.period, *_cells(rates)] for rates in report.periods]


def alarm_lines(report: DeviceReport) -> list[str]:
    """A sentence for each alarm."""
    lines = []
    for alarm in report.alarms:
        kind, time = f"Drift ({alarm.signal})" if alarm.is_drift else "Attacks", report.time_of(alarm)
        start = f"capture {alarm.capture:,}" + (f" ({time})" if time else "")
        state = f"since {start}. Lately" if alarm.ongoing else f"from {start}, now over. At worst"
        lines.append(f"{kind} {state} {alarm.description}.")
    return lines


def _cells(rates: Rates) -> list[str]:
    median = "-" if rates.median_score is None else f"{rates.median_score:.4f}"
    return [f"{rates.captures:,}", percent(rates.attacks), percent(rates.no_decision), median]
