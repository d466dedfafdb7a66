"""From logs to the state of each device."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from attrs import asdict, frozen

from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import ModelError, UnknownSensorError
from fpad_sdk.hosts.monitor.drift import BASELINE, MIN_CAPTURES, Alarm, Reference, latest_model, signals
from fpad_sdk.hosts.monitor.periods import Period, Rates, over_time, rates_of
from fpad_sdk.hosts.monitor.records import History, Logs
from fpad_sdk.model.file import ModelPath

_SHORT_HASH = 12


class Status(StrEnum):
    """A device's state at its latest capture."""

    DRIFT = "drift"
    ATTACKS = "attacks"
    STEADY = "steady"
    TOO_FEW = "too_few_captures"


@frozen(kw_only=True)
class DeviceReport:
    """What the logs say of one device. `notes` tells what could not be checked."""

    history: History
    status: Status
    total: Rates
    periods: list[Rates]
    alarms: list[Alarm]
    notes: list[str]

    @property
    def needs_attention(self) -> bool:
        """Whether an alarm is ongoing."""
        return self.status in (Status.DRIFT, Status.ATTACKS)

    def time_of(self, alarm: Alarm) -> str | None:
        """When an alarm was raised, in UTC, if its record has a time."""
        seconds = self.history.rows["time"][alarm.capture - 1]
        return None if math.isnan(seconds) else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for `--format json`."""
        return {
            "sensor": self.history.sensor,
            "device": self.history.device,
            "model": latest_model(self.history),
            "status": self.status.value,
            "drift": self.status is Status.DRIFT,
            **asdict(self.total, filter=lambda attribute, _: attribute.name != "period"),
            "alarms": [{**asdict(alarm), "time": self.time_of(alarm)} for alarm in self.alarms],
            "notes": self.notes,
            "periods": [asdict(rates) for rates in self.periods],
        }


def assess(logs: Logs, model: ModelPath | None = None, period: Period | None = None) -> list[DeviceReport]:
    """Report on each reader and device in the logs.

    Args:
        model: The model that scored the captures. None is the starter model, or a vendor's for its reader.
        period: The span of each row of rates. None chooses one.
    """
    with PadEngine(model) as engine:
        return [
            assess_device(history, _reference(engine, history, named=model is not None), period)
            for history in logs.histories
        ]


def assess_device(history: History, reference: Reference | None, period: Period | None = None) -> DeviceReport:
    """Report on one device.

    Args:
        reference: What its model stores of the reader, or None if that model is not at hand.
        period: The span of each row of rates. None chooses one.
    """
    checked = signals(history, reference or Reference())
    alarms = [alarm for signal in checked if (alarm := signal.alarm())]
    # One alarm for each name: of two references, the one that is ongoing, or else that noticed first.
    alarms.sort(key=lambda alarm: (not alarm.ongoing, alarm.capture))
    alarms = [next(a for a in alarms if a.signal == name) for name in dict.fromkeys(a.signal for a in alarms)]
    if ongoing := [alarm for alarm in alarms if alarm.ongoing]:
        status = Status.DRIFT if any(alarm.is_drift for alarm in ongoing) else Status.ATTACKS
    else:
        status = Status.STEADY if checked else Status.TOO_FEW
    return DeviceReport(
        history=history,
        status=status,
        total=rates_of("all", history.rows),
        periods=over_time(history.rows, period),
        alarms=alarms,
        notes=list(_notes(history, reference, {signal.name for signal in checked})),
    )


def _reference(engine: PadEngine, history: History, *, named: bool) -> Reference | None:
    """Another model's scores are on another scale. Records without a hash are taken to be a named model's."""
    try:
        entry = engine.look_up(history.sensor)
    except UnknownSensorError, ModelError:
        return None
    model = latest_model(history)
    if model != entry.file.digest and not (named and model is None):
        return None
    return Reference(entry.reader.live_scores, entry.reader.live_quality)


def _notes(history: History, reference: Reference | None, checked: set[str]) -> Iterator[str]:
    if not checked:
        yield f"Checks begin at {MIN_CAPTURES} captures."
        return
    own = f"the device's first {BASELINE} passing scores are the reference"
    if reference is None:
        model = latest_model(history)
        source = f"The model {model[:_SHORT_HASH]}" if model else "An unnamed model"
        yield f"{source} scored these captures, so {own}. Give its file with --model to use the stored ones."
    elif not reference.scores:
        yield f"The model stores no scores for this reader, so {own}."
    if missing := [what for name, what in (("scores", "scores"), ("dimmed", "image quality")) if name not in checked]:
        yield f"Not checked, for want of records that have them: {', '.join(missing)}."
    if history.rows["withheld"][-MIN_CAPTURES:].any():
        yield "The reader gets no decisions because it is not onboarded or not validated. See `fpad onboard`."
