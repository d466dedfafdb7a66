"""A record is one model on one test: where it belongs in the tables, and its error rates."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from attrs import asdict, evolve, field, frozen

from fpad_sdk.evaluation.metrics import FDR, summarise
from fpad_sdk.evaluation.trials import Trial
from fpad_sdk.experiments.study import Samples
from fpad_sdk.experiments.tasks import ModelTask, Outcome
from fpad_sdk.result import Decision, Reason

LIVE_REJECTED = "live rejected"
_CHANCE = {"ace": 0.5, "apcer": 0.5, "bpcer": 0.5, "d_eer": 0.5, "accuracy": 0.5, "tdr": FDR}
_PLACE = ("method", "source", "target", "captures", "tested_on")


@frozen
class Record:
    """The task's model on `tests`, which are some of the task's. `captures` of the target were drawn for it.

    `rates` are fractions: a refused draw has those of chance, and a failed task has none. `apcer` is pooled. Raw
    scoring leaves the `unscored` captures out. `interval` is the ACE's, and `estimate` the model's own ACE with its.
    """

    task: ModelTask = field(repr=False)
    tests: Samples = field(repr=False)
    method: str
    source: str
    target: str
    captures: str = "0+0"
    draw: int = 0
    tested_on: str = "target"
    rates: Mapping[str, float] = field(factory=dict)
    interval: tuple[float, float] | None = None
    stress: Mapping[str, float] = field(factory=dict)
    live: int = 0
    attacks: int = 0
    unscored: int = 0
    estimate: tuple[float, float, float] | None = None
    outcome: Outcome = field(factory=Outcome, repr=False)

    def to_dict(self) -> dict[str, Any]:
        own, made = (asdict(one, filter=lambda attribute, _: attribute.repr is True) for one in (self, self.outcome))
        return {**own, "cell": self.task.key, "model": self.task.model_key, "scoring": self.task.scorings[0], **made}


def measured(record: Record, outcome: Outcome) -> Record:
    """The planned record, with the figures that its task's outcome gives."""
    task, wanted = record.task, set(record.tests)
    rates, interval, unscored = _CHANCE | {"engine_ace": 0.5, "engine_apcer": 0.5} if outcome.refused else {}, None, 0
    for scoring, answers in outcome.answers.items():
        trials = [
            Trial(sample, score, Decision(decision), Reason(reason) if reason else None, gated)
            for sample, (score, decision, reason, gated) in zip(task.tests, answers, strict=True)
            if sample in wanted
        ]
        counted = [trial for trial in trials if scoring == "engine" or trial.score is not None]
        one = summarise(counted) if counted else None
        found = (one.ace, one.apcer_pooled, one.rejected, one.d_eer, one.accuracy, one.tdr) if one else ()
        own = {name: rate.value for name, rate in zip(_CHANCE, found, strict=False) if rate}
        if scoring == task.scorings[0]:
            rates |= own
            interval = (one.ace.low, one.ace.high) if one and one.ace else None
            unscored = sum(trial.score is None for trial in trials)
        if scoring == "engine":
            rates |= {f"engine_{name}": own[name] for name in ("ace", "apcer") if name in own}
    readers, live = {sample.sensor for sample in wanted}, sum(sample.live for sample in record.tests)
    reader = readers.pop() if len(readers) == 1 else ""
    stress = outcome.stress.get(reader, {}) if wanted & set(task.stressed) else {}
    if let_in := [share for family, share in stress.items() if family not in (LIVE_REJECTED, "unchanged")]:
        rates["stressed_apcer"] = statistics.fmean(let_in)
    elif outcome.refused and wanted & set(task.stressed):
        rates["stressed_apcer"] = _CHANCE["apcer"]
    record = evolve(record, rates=rates, interval=interval, stress=stress, estimate=outcome.estimates.get(reader))
    return evolve(record, live=live, attacks=len(record.tests) - live, unscored=unscored, outcome=outcome)


def grouped[T](items: Iterable[T], *keys: str) -> dict[Any, list[T]]:
    """By these fields, in the order of first appearance."""
    groups: dict[Any, list[T]] = {}
    for one in items:
        groups.setdefault(attrgetter(*keys)(one), []).append(one)
    return groups


def values(records: Iterable[Record], rate: str) -> list[float]:
    return [one.rates[rate] for one in records if rate in one.rates]


def summary(records: Sequence[Record]) -> list[dict[str, Any]]:
    """Each rate's mean, sample deviation and worst value over the draws."""

    def over_draws(rate: str, found: list[float]) -> dict[str, float | None]:
        worst = min(found) if rate in ("accuracy", "tdr") else max(found)
        deviation = statistics.stdev(found) if len(found) > 1 else None
        return {"runs": len(found), "mean": statistics.fmean(found), "deviation": deviation, "worst": worst}

    return [
        dict(zip(_PLACE, place, strict=True))
        | {"rates": {rate: over_draws(rate, values(group, rate)) for one in group for rate in one.rates}}
        for place, group in grouped(records, *_PLACE).items()
    ]
