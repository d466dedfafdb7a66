"""A recipe's errors on new people, by folds inside the training split."""

from itertools import product
from statistics import fmean

from fpad_sdk.datasets.splits import assign_folds, fold_unit
from fpad_sdk.errors import DatasetError
from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.experiments.protocols import ENGINE_NOTE, Plan, Request
from fpad_sdk.experiments.records import Record, grouped
from fpad_sdk.experiments.tables import RATES, Records, estimate_table, percent, table

_NOTE = "A fold with one class of a reader has no ACE and counts as missing, but its errors are in the pooled ACE."


def plan(request: Request) -> Plan:
    study, found = request.study, []
    samples = study.training(*study.readers)
    folds = dict(zip(samples, assign_folds(samples, request.folds, study.seed), strict=True))
    for method, fold in product(request.methods, range(request.folds)):
        rest, held = (tuple(one for one in samples if (folds[one] == fold) is side) for side in (False, True))
        if not held:
            raise DatasetError(f"The training split is too small for {request.folds} folds. Lower --folds.")
        job = request.job(request.budgets.recipe(method), rest, 0, study.domains)
        task = request.task(f"{method}, fold {fold + 1}", job, held)
        for reader, own in sorted(grouped(held, "sensor").items()):
            found.append(Record(task, tuple(own), method, "all", reader, draw=fold))
    units = [f"'{key}' is folded by {fold_unit(study.training(key), request.folds)}." for key in study.readers]
    return Plan(found, _tables, [ENGINE_NOTE, " ".join([*units, _NOTE])])


def _tables(records: Records) -> list[Table]:
    by = "method=Recipe target=Reader"
    return [table("Over the folds", records, by, [("Pooled ACE", _pooled_ace), *RATES]), estimate_table(records, by)]


def _pooled_ace(folds: Records) -> str:
    """Every capture counts alike, however unequal the folds are."""
    attacks = [one.rates["apcer"] for one in folds if "apcer" in one.rates for _ in range(one.attacks)]
    live = [one.rates["bpcer"] for one in folds if "bpcer" in one.rates for _ in range(one.live)]
    return percent([fmean(attacks), fmean(live)] if attacks and live else [])
