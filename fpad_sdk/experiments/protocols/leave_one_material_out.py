"""Each reader without one material, tested on that material."""

from itertools import product

from fpad_sdk.errors import DatasetError
from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.experiments.protocols import RAW_NOTE, Plan, Request
from fpad_sdk.experiments.records import Record, grouped
from fpad_sdk.experiments.tables import UNSCORED, Records, mean, mean_over, table, where

_RATES = {"tdr": "TDR at FDR 0.2%", "ace": "ACE"}


def plan(request: Request) -> Plan:
    study, found = request.study, []
    for reader in request.targets:
        training, test = study.training(reader), study.test(reader)
        trained, tested = ({one.material for one in split if not one.live} for split in (training, test))
        if "" in trained or len(trained) < 2 or not trained & tested:
            raise DatasetError(
                f"Leaving a material out needs the material of every training spoof of '{reader}', at least two "
                f"materials, and one of them in the test split. Its training split names {len(trained - {''})}. Name "
                "them in the manifest or in folders spoof/<material>/, or pick other readers with --sensor."
            )
        # A material of the test split alone is left out of every training anyway.
        for material, method, draw in product(sorted(trained & tested), request.methods, range(request.draws)):
            rest = tuple(one for one in training if one.live or one.material != material)
            tests = tuple(one for one in test if one.live or one.material == material)
            job = request.job(request.budgets.recipe(method), rest, draw)
            task = request.task(f"{method}, {reader} without {material}, run {draw + 1}", job, tests, scorings=("raw",))
            found.append(Record(task, tests, method, reader, material, draw=draw))
    return Plan(found, _tables, [RAW_NOTE, "The deviation is over the materials."])


def _tables(records: Records) -> list[Table]:
    tables = []
    for (reader, own), (rate, name) in product(grouped(records, "source").items(), _RATES.items()):
        each = [(material, where(mean(rate), target=material)) for material in grouped(own, "target")]
        columns = [*each, ("Mean", mean_over(rate, "target")), UNSCORED]
        tables.append(table(f"{name} on the material left out, {reader}", own, "method", columns))
    return tables
