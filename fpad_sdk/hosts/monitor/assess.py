"""From logs to the state of each device, and of each reader's fleet."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from enum import StrEnum
from itertools import groupby
from typing import Any

import numpy as np
from attrs import asdict, frozen

from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import ModelError, UnknownSensorError
from fpad_sdk.hosts.monitor.clock import went_back
from fpad_sdk.hosts.monitor.drift import BASELINE, MIN_CAPTURES, Alarm, Reference, Signal, latest_model, signals
from fpad_sdk.hosts.monitor.fleet import fleet_alarms, silences
from fpad_sdk.hosts.monitor.periods import Period, Rates, over_time, rates_of
from fpad_sdk.hosts.monitor.records import History, Logs
from fpad_sdk.hosts.monitor.runs import run_alarms
from fpad_sdk.model.file import ModelPath

_SHORT_HASH = 12
_FIRST = ("attacks_then_pass", "other_unit")  # The one is urgent, and the other explains the alarms beside it.


class Status(StrEnum):
    """A device's state at its latest capture."""

    SILENT = "silent"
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
        return any(alarm.ongoing for alarm in self.alarms)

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
            **_figures(self.total),
            "alarms": [{**asdict(alarm), "time": self.time_of(alarm)} for alarm in self.alarms],
            "notes": self.notes,
            "periods": [asdict(rates) for rates in self.periods],
        }


@frozen(kw_only=True)
class FleetReport:
    """All the devices of one reader, and the alarms that they raise only together."""

    sensor: str
    devices: list[DeviceReport]
    total: Rates
    alarms: list[Alarm]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, for `--format json`."""
        alarms = [asdict(alarm) for alarm in self.alarms]
        return {"sensor": self.sensor, "devices": len(self.devices), **_figures(self.total), "alarms": alarms}


def assess(
    logs: Logs, model: ModelPath | None = None, period: Period | None = None, now: float | None = None
) -> list[FleetReport]:
    """Report on each reader in the logs, and on each of its devices.

    Args:
        model: The model that scored the captures. None is the starter model, or a vendor's for its reader.
        period: The span of each row of rates. None chooses one.
        now: The time up to which the logs are complete. None takes their last record's.
    """
    silent = dict(zip(logs.histories, silences(logs.histories, now), strict=True))
    fleets = []
    with PadEngine(model) as engine:
        for sensor, group in groupby(logs.histories, lambda history: history.sensor):
            histories, devices, quiet = list(group), [], []
            rows = np.concatenate([history.rows for history in histories])
            for history, runs in zip(histories, run_alarms(histories, now), strict=True):
                reference = _reference(engine, history, named=model is not None)
                own = signals(history, reference or Reference())
                devices.append(device := _device(history, own, [*runs, silent[history]], reference, period))
                # A device's own alarm is not raised again for its fleet.
                if not any(one.ongoing and (one.is_drift or one.signal == "attacks") for one in device.alarms):
                    quiet.append((history, own))
            alarms = sorted(fleet_alarms(*zip(*quiet, strict=True)) if quiet else [], key=_urgency)
            fleets.append(FleetReport(sensor=sensor, devices=devices, total=rates_of("all", rows), alarms=alarms))
    return fleets


def _device(
    history: History, own: list[Signal], events: list[Alarm | None], reference: Reference | None, period: Period | None
) -> DeviceReport:
    alarms = sorted(filter(None, [*(signal.alarm() for signal in own), *events]), key=_urgency)
    # One alarm for each name: of two references, the one that is ongoing, or else that noticed first.
    alarms = [next(a for a in alarms if a.signal == name) for name in dict.fromkeys(a.signal for a in alarms)]
    ongoing = [alarm for alarm in alarms if alarm.ongoing]
    checked = {signal.name for signal in own if len(signal.flags) >= max(signal.least, MIN_CAPTURES)}
    if any(alarm.signal == "silent" for alarm in ongoing):
        status = Status.SILENT
    elif ongoing:
        status = Status.DRIFT if any(alarm.is_drift for alarm in ongoing) else Status.ATTACKS
    else:
        status = Status.STEADY if checked else Status.TOO_FEW
    return DeviceReport(
        history=history,
        status=status,
        total=rates_of("all", history.rows),
        periods=over_time(history.rows, period),
        alarms=alarms,
        notes=list(_notes(history, reference, checked)),
    )


def _urgency(alarm: Alarm) -> tuple[bool, bool, bool, int]:
    return not alarm.ongoing, alarm.signal != _FIRST[0], alarm.signal != _FIRST[1], alarm.capture


def _figures(rates: Rates) -> dict[str, Any]:
    return asdict(rates, filter=lambda attribute, _: attribute.name != "period")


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
    if len(went_back(history.rows["time"])):
        yield "The clock went back, so the captures are taken in the order of the log's lines."
    if not checked:
        yield f"A device's own drift checks begin at {MIN_CAPTURES} captures."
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
