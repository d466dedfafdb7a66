"""The one table builder. A column is a function from a row's records to the text of its cell."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence

from scipy import stats

from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.experiments.records import Record, grouped, values

Records = Sequence[Record]
Column = Callable[[Records], object]
PAIR = "method source target captures"
_ABSENT = "n/a"


def table(title: str, records: Records, by: str, columns: Iterable[tuple[str, Column]], caption: str = "") -> Table:
    """A row for each value of the fields that `by` lists. `field=Header` gives a field a header of its own."""
    fields = [name.partition("=") for name in by.split()]
    headers, cells = zip(*columns, strict=True)
    rows = [
        [*(getattr(group[0], name) for name, _, _ in fields), *(cell(group) for cell in cells)]
        for group in grouped(records, *(name for name, _, _ in fields)).values()
    ]
    return Table(title, (*(header or name.title() for name, _, header in fields), *headers), rows, caption)


def percent(rates: Sequence[float], deviation: bool = False) -> str:
    """The mean, and on request the sample deviation."""
    spread = f" ± {statistics.stdev(rates) * 100:.2f}" if deviation and len(rates) > 1 else ""
    return f"{statistics.fmean(rates):.2%}{spread}" if rates else _ABSENT


def mean(rate: str, deviation: bool = False) -> Column:
    return lambda group: percent(values(group, rate), deviation)


def mean_over(rate: str, *keys: str) -> Column:
    """The mean and deviation of the means by `keys`. A mean over only some would pass for one over them all."""

    def column(group: Records) -> str:
        parts = [values(part, rate) for part in grouped(group, *keys).values()]
        return percent([statistics.fmean(part) for part in parts] if all(parts) else [], deviation=True)

    return column


def where(column: Column, **place: str) -> Column:
    return lambda group: column([one for one in group if all(getattr(one, k) == v for k, v in place.items())])


def by_draw(group: Records, value: Callable[[Record], float | None]) -> list[float]:
    """The mean value of each draw. Its sizes are parts of each other and share a test, so they count once."""
    draws = grouped(group, "source", "target", "draw").values()
    return [statistics.fmean(found) for own in draws if (found := [v for v in map(value, own) if v is not None])]


def margin(draws: Sequence[float]) -> float:
    """Half the width of Student's 95% interval for their mean."""
    return float(stats.t.ppf(0.975, len(draws) - 1) * stats.sem(draws)) if len(draws) > 1 else 0.0


def interval(group: Records) -> str:
    """The mean ACE's 95% interval: the margins of the test's people and of the draws, added in quadrature."""
    aces = by_draw(group, lambda one: one.rates.get("ace"))
    tests = [(one.rates["ace"], *one.interval) for one in group if one.interval]
    if not tests:
        return _ABSENT
    ace, low, high = map(statistics.fmean, zip(*tests, strict=True))
    centre, below, above = statistics.fmean(aces), *(math.hypot(end - ace, margin(aces)) for end in (low, high))
    return f"{max(0, centre - below):.1%} to {min(1, centre + above):.1%}"


def runs(group: Records) -> str:
    counts = {"refused": sum(bool(one.outcome.refused) for one in group)}
    counts["missing"] = len(group) - len(values(group, "ace"))
    return ", ".join([str(len(group)), *(f"{count} {name}" for name, count in counts.items() if count)])


def seconds(group: Records) -> str:
    times = [one.outcome.seconds for one in group if one.outcome.seconds is not None]
    return f"{statistics.fmean(times):.0f} s" if times else _ABSENT


UNSCORED: tuple[str, Column] = ("Unscored", lambda group: sum(one.unscored for one in group))
RATES: list[tuple[str, Column]] = [
    ("Runs", runs),
    ("ACE", mean("ace", deviation=True)),
    ("95% interval", interval),
    ("Worst ACE", lambda group: percent(sorted(values(group, "ace"))[-1:])),
    *((name, mean(rate)) for name, rate in (("APCER, pooled", "apcer"), ("BPCER", "bpcer"), ("D-EER", "d_eer"))),
    ("TDR at FDR 0.2%", mean("tdr")),
    ("Time", seconds),
]


def estimate_table(records: Records, by: str) -> Table:
    def pairs(group: Records) -> list[tuple[float, float, float, float]]:
        return [(*one.estimate, one.rates["ace"]) for one in group if one.estimate]

    def part(index: int) -> Column:
        return lambda group: percent([pair[index] for pair in pairs(group)])

    columns: dict[str, Column] = {
        "Stored ACE": part(0),
        "Its interval": lambda group: f"{part(1)(group)} to {part(2)(group)}",
        "Test ACE": part(3),
        "Interval held it": lambda group: f"{sum(lo <= ace <= hi for _, lo, hi, ace in pairs(group))} of {len(group)}",
        "Test was worse": lambda group: sum(ace > high for _, _, high, ace in pairs(group)),
    }
    both = [one for one in records if one.estimate and "ace" in one.rates]
    return table("The stored estimate beside the test", both, by, columns.items(), "Means over the models written.")


def attack_tables(records: Records) -> list[Table]:
    def family(name: str) -> Column:
        return lambda group: percent([one.stress[name] for one in group if name in one.stress])

    stressed, unseen = [one for one in records if one.stress], grouped(records, "tested_on").get("unseen", [])
    families = [(name, family(name)) for name in {name: None for one in stressed for name in one.stress}]
    caption = "The share of changed spoofs let in, by family, and of live captures rejected after ordinary handling."
    columns = [("Spoofs", lambda group: group[0].attacks), ("Let in", mean("engine_apcer", deviation=True))]
    tables = [table("Unseen spoofs", unseen, PAIR, columns, "Through PadEngine. Choose nothing by this table.")]
    return [table("Stress test", stressed, PAIR, families, caption), *tables] if families else tables
