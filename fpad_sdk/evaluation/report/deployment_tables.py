"""What a deployment can expect, in rows: at other thresholds, over several tries, with a matcher, under stress."""

from collections.abc import Sequence

from fpad_sdk._support.text import percent
from fpad_sdk.evaluation.report.tables import Table, interval
from fpad_sdk.evaluation.stress.runner import StressRow
from fpad_sdk.evaluation.system.errors import TARGET_FMR, SystemErrors
from fpad_sdk.evaluation.system.transactions import TransactionRates, Transactions
from fpad_sdk.evaluation.thresholds import ThresholdRow
from fpad_sdk.model.measurement import Rate
from fpad_sdk.model.validation import MAX_RATE


def threshold_table(rows: Sequence[ThresholdRow], in_use: float) -> Table:
    """The errors at each threshold. A class without captures has no column."""
    several = any(row.apcer and row.apcer_pooled and row.apcer.total < row.apcer_pooled.total for row in rows)
    columns = {
        "Spoofs let in, pooled": [_counted(row.apcer_pooled) for row in rows if row.apcer_pooled],
        "Worst material": [_counted(row.apcer) for row in rows if several],
        "Live turned away": [_counted(row.rejected) for row in rows if row.rejected],
        "ACE": [percent(row.ace.value) for row in rows if row.ace],
    }
    columns = {name: cells for name, cells in columns.items() if cells}
    names = [f"{row.threshold:.6g} (in use)" if row.threshold == in_use else f"{row.threshold:g}" for row in rows]
    caption = "A capture that a gate stops, or that has no score, is stopped at every threshold."
    return Table("By threshold", ("Threshold", *columns), list(zip(names, *columns.values(), strict=True)), caption)


def transaction_table(
    transactions: Transactions, with_matcher: TransactionRates | None, materials: Sequence[str]
) -> Table:
    """The rates for a transaction, for each way to retry. A material with too few tries shows as not measured."""
    ways = {"Retry any failure": transactions.retry_any, "Retry no decision": transactions.retry_no_decision}
    if with_matcher:
        ways["With the matcher, retry any"] = with_matcher
    rates = {
        "Spoofs let in, pooled": [one.apcer_pooled for one in ways.values()],
        **{f"Spoofs let in, {m}": [one.apcer_by_material.get(m) for one in ways.values()] for m in _several(materials)},
        "Live turned away": [one.rejected for one in ways.values()],
    }
    rows = [(name, *map(_with_interval, own)) for name, own in rates.items()]
    caption = "Counted on each finger's own captures, in every order, with 95% intervals."
    if transactions.left_out:
        caption += f" Captures left out, of unnamed fingers or fingers with too few: {transactions.left_out:,}."
    return Table(f"Transactions of up to {transactions.attempts} tries", ("Transactions", *ways), rows, caption)


def system_table(system: SystemErrors, tested: Sequence[str]) -> Table:
    """The matcher's errors alone, behind PAD, and at the best pair of thresholds."""
    named = {"Without PAD": system.without_pad, "With PAD": system.with_pad, "Best pair": system.best}
    points = {name: one for name, one in named.items() if one}
    own, materials = points.values(), _several(list(system.with_pad.iapar_by_material))
    rows = [
        ("Match threshold", *(f"{one.match_threshold!r}".removesuffix(".0") for one in own)),
        ("PAD threshold", *("none" if one.pad_threshold is None else repr(one.pad_threshold) for one in own)),
        ("IAPAR (spoofs accepted), worst material", *(_counted(one.iapar) for one in own)),
        *([("IAPAR, pooled", *(_counted(one.iapar_pooled) for one in own))] if materials else ()),
        *((f"IAPAR, {name}", *(_counted(one.iapar_by_material[name]) for one in own)) for name in materials),
        ("FNMR (own finger refused)", *(_counted(one.fnmr) for one in own)),
        ("FMR (other finger accepted)", *(_counted(one.fmr) for one in own)),
        ("RIAPAR (worst IAPAR + FNMR)", *(_with_interval(one.riapar) for one in own)),
    ]
    unmatched = [name for name in tested if name not in system.with_pad.iapar_by_material]
    notes = {
        f"The match threshold is the lowest with an FMR of at most {TARGET_FMR:.1%} here; give yours with "
        "--match-threshold.": not system.threshold_given,
        f"No IAPAR covers {', '.join(unmatched) or 'spoofs'}: none was compared with the finger that it copies.": (
            unmatched or not system.with_pad.iapar
        ),
        "The best pair has the lowest RIAPAR on these very comparisons, so confirm it on others.": system.best,
    }
    return Table("With the matcher", ("Metric", *points), rows, " ".join(note for note, on in notes.items() if on))


def stress_table(rows: Sequence[StressRow]) -> Table:
    """The errors under each change. Those that let in more spoofs than a material may are flagged."""
    has_live = any(row.live for row in rows)

    def cells(row: StressRow) -> tuple[str, ...]:
        spoofs = _share(row.spoofs_in, row.spoofs) if row.spoofs else "no spoofs"
        if not row.live:
            return spoofs, *["all are attacks" if has_live else "no live captures"] * 2
        return spoofs, _share(row.live_out, row.live), _share(row.live_attacks, row.live)

    return Table(
        "Under stress",
        ("Change", "Spoofs let in, pooled", "Live turned away", "Live called attacks"),
        [(stress_name(row), *cells(row)) for row in rows],
        "A live capture that is turned away but not called an attack gets no decision, and is asked again.",
        [at for at, row in enumerate(rows) if row.spoofs_in > MAX_RATE * row.spoofs],
    )


def stress_name(row: StressRow) -> str:
    """The change with its family, as the table names it."""
    return row.change if row.change == row.family else f"{row.family}: {row.change}"


def _several(materials: Sequence[str]) -> Sequence[str]:
    """A single material's row would repeat the pooled one."""
    return materials if len(materials) > 1 else ()


def _share(errors: int, total: int) -> str:
    return f"{percent(errors / total)} ({errors:,} of {total:,})"


def _counted(rate: Rate | None) -> str:
    return _share(rate.errors, rate.total) if rate else "not measured"


def _with_interval(rate: Rate | None) -> str:
    return f"{percent(rate.value)} ({interval(rate)})" if rate else "not measured"
