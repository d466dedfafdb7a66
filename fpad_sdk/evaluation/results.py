"""What `evaluate` returns."""

from typing import Any

from attrs import asdict, field, frozen

from fpad_sdk.evaluation.metrics import Summary
from fpad_sdk.evaluation.report import deployment_tables
from fpad_sdk.evaluation.report.tables import Table, caveats
from fpad_sdk.evaluation.report.verdict import Verdict
from fpad_sdk.evaluation.stress.runner import StressRow
from fpad_sdk.evaluation.system.errors import SystemErrors
from fpad_sdk.evaluation.system.transactions import Transactions
from fpad_sdk.evaluation.thresholds import ThresholdRow
from fpad_sdk.evaluation.trials import Trial


@frozen(kw_only=True)
class Evaluation:
    """A model's errors. Each mapping has the readers' ids as its keys.

    Attributes:
        verdicts: Whether the model is fit for use, and what to do next.
        readers: The metrics at the threshold in use.
        thresholds: That threshold.
        models: The SHA-256 of the model file that scored the reader.
        backend: The id of the back end that ran it.
        by_threshold: The errors at other thresholds.
        transactions: The rates for several tries; empty without `attempts`.
        system: The errors together with the matcher, for each reader that `matches` covers.
        stress: The errors under each change; empty without `stress`.
        notes: What to know about the run as a whole.
        trials: Each capture with its answer.
    """

    verdicts: dict[str, Verdict]
    readers: dict[str, Summary]
    thresholds: dict[str, float]
    models: dict[str, str]
    backend: str
    by_threshold: dict[str, tuple[ThresholdRow, ...]] = field(repr=False)
    transactions: dict[str, Transactions]
    system: dict[str, SystemErrors]
    stress: dict[str, tuple[StressRow, ...]] = field(repr=False)
    notes: tuple[str, ...]
    trials: tuple[Trial, ...] = field(repr=False)

    @property
    def within_limits(self) -> bool | None:
        """Whether every reader is shown to be within `max_apcer` and `max_bpcer`; None if neither was given."""
        answers = {verdict.within_limits for verdict in self.verdicts.values()}
        return None if None in answers else all(answers)

    def tables(self, sensor: str) -> list[Table]:
        """The tables that follow a reader's metrics, in a terminal and in the report."""
        tables = [deployment_tables.threshold_table(self.by_threshold[sensor], self.thresholds[sensor])]
        materials = list(self.readers[sensor].apcer_by_material)
        if system := self.system.get(sensor):
            tables.append(deployment_tables.system_table(system, materials))
        if transactions := self.transactions.get(sensor):
            with_matcher = system.transactions if system else None
            tables.append(deployment_tables.transaction_table(transactions, with_matcher, materials))
        if stress := self.stress.get(sensor):
            tables.append(deployment_tables.stress_table(stress))
        return tables

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as `--json` writes them. Rates are fractions, and what was not asked for is None."""
        readers, notes = {key: self._reader(key) for key in self.readers}, list(self.notes)
        return {"backend": self.backend, "within_limits": self.within_limits, "readers": readers, "notes": notes}

    def _reader(self, key: str) -> dict[str, Any]:
        return {
            "verdict": asdict(self.verdicts[key]),
            "model": self.models[key],
            "threshold": self.thresholds[key],
            **self.readers[key].to_dict(),
            "by_threshold": [asdict(row) for row in self.by_threshold[key]],
            "transactions": asdict(self.transactions[key]) if key in self.transactions else None,
            "system": asdict(self.system[key]) if key in self.system else None,
            "stress": [asdict(row) for row in self.stress[key]] if key in self.stress else None,
            "notes": caveats(self.readers[key]),
        }
