import json
import os
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from command import fpad
from fpad_sdk import ImageError
from fpad_sdk.hosts.audit import AuditLog

MONDAY = datetime(2025, 1, 6, tzinfo=UTC)
LIVE = {"decision": "bona_fide", "score": 0.99}
ATTACK = {"decision": "attack", "score": 0.01}
UNSURE = {"decision": "no_decision", "score": None, "reason": "poor_capture"}
ERROR = {"decision": "no_decision", "score": None, "error": "The frame is short."}


def record(device, seconds, outcome):
    time = (MONDAY + timedelta(seconds=seconds)).isoformat()
    return {"sensor": "virtual", "device": device, "threshold": 0.5, "time": time, **outcome}


def door(device, visits, rng, days=12, rejected=0.03):
    """People come in office hours on weekdays. One who is turned away tries twice more, with worse odds."""
    weekdays = [day for day in range(days) if day % 7 < 5]
    for start in np.sort(86400 * rng.choice(weekdays, visits) + 3600 * rng.uniform(8, 18, visits)).tolist():
        for attempt, odds in enumerate((rejected, 0.25, 0.25)):
            draw = rng.random()
            outcome = ATTACK if draw < odds else UNSURE if draw < 2 * odds else ERROR if draw > 0.998 else LIVE
            yield record(device, start + 4 * attempt, outcome | ({"failed": ["distance"]} if draw < odds else {}))
            if outcome is LIVE:
                break


def fleet(count, visits, seed=0, **options):
    rng = np.random.default_rng(seed)
    records = [one for n in range(count) for one in door(f"d{n}", int(rng.integers(*visits)), rng, **options)]
    return sorted(records, key=lambda one: one["time"])


def series(device, outcomes, start=0, step=10):
    return [record(device, start + step * n, outcome) for n, outcome in enumerate(outcomes)]


def write(path, records):
    path.write_text("".join(json.dumps(one) + "\n" for one in records))
    return path


def ongoing(*arguments):
    """The ongoing signals of each device that has any, and of the fleet."""
    found = json.loads(fpad("monitor", *arguments, "-fjson").stdout)
    reports = {one.get("device", "fleet"): one["alarms"] for one in found["fleets"] + found["devices"]}
    signals = {name: [alarm["signal"] for alarm in alarms if alarm["ongoing"]] for name, alarms in reports.items()}
    return {name: own for name, own in signals.items() if own}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


@pytest.mark.parametrize(("visits", "rejected"), [((1, 6), 0.08), ((35, 40), 0.03), ((35, 40), 0.08), ((5, 400), 0.03)])
def test_a_healthy_fleet_is_quiet_and_fits_a_screen(log, visits, rejected):
    output = fpad("monitor", write(log, fleet(200, visits, rejected=rejected)), "--check").stdout.splitlines()
    assert output[0] == "No alarm is ongoing. Devices: 200."
    assert len(output) <= 24


def test_logs_that_end_at_different_times_are_quiet(log):
    rng = np.random.default_rng(0)
    times = rng.exponential(300, (100, 200)).cumsum(axis=1).tolist()
    assert ongoing(write(log, [record(str(n), time, LIVE) for n, own in enumerate(times) for time in own])) == {}


@pytest.mark.parametrize(("outcome", "signal"), [(UNSURE, "no_decision"), (ATTACK, "attacks"), (ERROR, "unreadable")])
@pytest.mark.parametrize("captures", [3, 40])
def test_a_fault_across_devices_with_too_few_captures(log, outcome, signal, captures):
    records = [one for n in range(200) for one in series(f"d{n}", [outcome if n % 20 else LIVE] * captures)]
    found = ongoing(write(log, records))
    assert signal in found.get("fleet", found.get("d1"))
    assert "d0" not in found
    fpad("monitor", log, "--check", status=3)


def test_a_fleet_that_has_just_begun_to_fail(log):
    records = [one for n in range(50) for one in series(f"d{n}", [LIVE] * 100 + [UNSURE] * 4)]
    assert ongoing(write(log, records)) == {"fleet": ["no_decision"]}
    assert fpad("monitor", log).stdout.splitlines()[2] == "virtual, across its fleet"


def test_a_fault_in_a_part_of_the_fleet(log):
    records = fleet(180, (35, 40)) + [one for n in range(20) for one in series(f"bad{n}", [UNSURE] * 25)]
    assert ongoing(write(log, records)) == {"fleet": ["failing"]}
    assert "such as bad0" in fpad("monitor", log).stdout


def test_a_busy_device_that_went_silent(log):
    rng = np.random.default_rng(1)
    records = [*fleet(20, (50, 300)), *door("dead", 500, rng, days=11), *door("seldom used", 10, rng, days=3)]
    assert ongoing(write(log, records)) == {"dead": ["silent"]}
    assert re.search(
        r"dead\n  Silent since .*2025-01-16.* for 24 hours", fpad("monitor", log, "--check", status=3).stdout
    )


def test_most_of_a_fleet_went_silent(log):
    records = [one for n in range(20) for one in series(f"d{n}", [LIVE] * (100 if n else 200), n, step=1800)]
    assert ongoing(write(log, records)) == {f"d{n}": ["silent"] for n in range(1, 20)}


def test_a_weekend_beside_a_door_that_never_closes_is_no_silence(log):
    records = [*door("office", 500, np.random.default_rng(0)), *series("gate", [LIVE] * 24 * 14, step=3600)]
    assert ongoing(write(log, records)) == {}


def test_silence_up_to_now(log):
    assert ongoing(write(log, series("only", [LIVE] * 100))) == {}
    assert ongoing(log, "--now") == {"only": ["silent"]}
    assert (
        ongoing(write(log, series("only", [LIVE] * 100, (datetime.now(UTC) - MONDAY).total_seconds() - 2000)), "--now")
        == {}
    )


@pytest.mark.parametrize(
    ("tries", "signals"),
    [
        ([ATTACK] * 3 + [LIVE], None),
        ([ATTACK] * 6, ["attack_run"]),
        ([ATTACK] * 6 + [LIVE], ["attacks_then_pass"]),
        ([ATTACK, UNSURE] * 6 + [LIVE], ["attacks_then_pass"]),
        ([ATTACK, ATTACK, ATTACK, LIVE] * 4, ["attacks_then_pass"]),
        ([ATTACK] * 40 + [LIVE], ["attacks_then_pass", "attacks"]),
    ],
)
def test_a_short_run_of_attacks(log, tries, signals):
    night = 10 * 86400 + 22 * 3600
    records = sorted(fleet(30, (100, 200)) + series("d7", tries, night), key=lambda one: one["time"])
    assert ongoing(write(log, records)) == ({"d7": signals} if signals else {})


def test_a_run_that_ends_in_a_pass_comes_first_and_lasts_a_day(log):
    run = series("z", [ATTACK] * 5 + [LIVE] * 300)
    output = fpad("monitor", write(log, series("a", [UNSURE] * 60) + run)).stdout.splitlines()
    assert output[2] == "virtual, device z"
    assert "A spoof may have got in" in output[4]
    assert ongoing(write(log, run + series("z", [LIVE], 90000))) == {}
    assert "now over" in fpad("monitor", log).stdout


@pytest.mark.parametrize("back", [120, 3600, 86400, 400 * 86400, MONDAY.timestamp()])
def test_failures_after_the_clock_was_reset(log, back):
    before, other = series("d", [LIVE] * 300), series("other", [LIVE] * 400)
    assert ongoing(write(log, other + before + series("d", [UNSURE] * 100, 3000 - back))) == {"d": ["no_decision"]}
    assert "The clock went back" in fpad("monitor", log).stdout
    assert ongoing(write(log, other + series("d", [UNSURE] * 300) + series("d", [LIVE] * 200, 3000 - back))) == {}


def test_a_clock_that_was_reset_in_an_earlier_file(tmp_path):
    epoch = -MONDAY.timestamp()
    parts = [series("d", [LIVE] * 300) + series("d", [LIVE] * 9, epoch), series("d", [UNSURE] * 80, epoch + 100)]
    paths = [write(tmp_path / name, part) for name, part in zip(("log.1", "log"), parts, strict=True)]
    os.utime(paths[0], (1000, 1000))
    assert ongoing(*paths) == ongoing(*paths[::-1]) == {"d": ["no_decision"]}


def test_one_record_from_the_future_hides_nothing(tmp_path):
    old = write(tmp_path / "log.1", series("d", [LIVE]) + series("d", [LIVE], 2e9) + series("d", [LIVE] * 200, 10))
    assert ongoing(write(tmp_path / "log", series("d", [UNSURE] * 80, 3000)), old) == {"d": ["no_decision"]}


def test_rotated_logs_that_were_joined_newest_first(log):
    records = series("d", [LIVE] * 300 + [UNSURE] * 100)
    assert ongoing(write(log, records[300:] + records[150:300] + records[:150])) == {"d": ["no_decision"]}


def test_captures_that_could_not_be_read(engine, live, log):
    audit, result = AuditLog(log), engine.score(live, "virtual")
    for n in range(100):
        audit.write(result, "broken")
        audit.write_error("Short.", "virtual", "flaky") if n % 4 == 0 else audit.write(result, "flaky")
    for _ in range(25):
        audit.write_error(ImageError("The frame is short."), "virtual", "broken")
    assert ongoing(log) == {"broken": ["unreadable"], "flaky": ["unreadable"]}
    broken = json.loads(fpad("monitor", log, "-fjson").stdout)["devices"][0]
    assert (broken["captures"], broken["unreadable"], broken["no_decision"]) == (125, 0.2, 0)


@pytest.mark.parametrize("outcome", [ATTACK, UNSURE | {"score": 0.9, "reason": "unfamiliar_capture"}])
def test_another_unit_of_a_known_reader(log, outcome):
    write(log, series("d", [LIVE] * 100 + [outcome | {"failed": ["skin", "distance"]}] * 20))
    assert re.search(
        "unit may differ .*`fpad onboard` .*an id of its own", fpad("monitor", log, "--check", status=3).stdout
    )
    assert "onboard" not in fpad("monitor", write(log, series("d", [outcome | {"failed": ["skin"]}] * 60))).stdout


def test_every_device_on_request(log):
    write(log, fleet(30, (5, 9)))
    assert "device d29" not in fpad("monitor", log).stdout
    assert "device d29" in fpad("monitor", log, "--all").stdout
