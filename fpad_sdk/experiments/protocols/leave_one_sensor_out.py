"""Each reader in turn as the target of all the others: Tables 4 to 9 of the paper on UMG and ARL."""

from fpad_sdk.errors import DatasetError
from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.experiments.protocols import RAW_NOTE, Plan, Request, named
from fpad_sdk.experiments.records import Record, grouped
from fpad_sdk.experiments.study import Samples
from fpad_sdk.experiments.tables import UNSCORED, Records, mean, mean_over, table, where

_NOTE = (
    "A material is known if a source reader's training split has it. 'Source' pools the source readers' test "
    "splits, with all their materials. The deviation is over the readers left out."
)


def plan(request: Request) -> Plan:
    study, found = request.study, []
    for target in dict.fromkeys(target for _, target in request.pairs()):
        sources = [source for source, other in request.pairs() if other == target]
        own, tests = study.training(*sources), study.test(*sources, target)
        sides = {"source": study.test(*sources), **_sides(own, study.test(target), request.budgets.preset.materials)}
        for method in request.methods:
            for size, draw in request.draws_of(method):
                place = (method, " + ".join(sources), target, size, draw)
                job = request.adapted(request.budgets.recipe(method), own, [target], size, draw)
                task = request.task(named(*place), job, tests, study.test(target), scorings=("raw",))
                found += [Record(task, side, *place, tested_on) for tested_on, side in sides.items()]
    return Plan(found, _tables, [RAW_NOTE, _NOTE])


def _sides(training: Samples, tests: Samples, wanted: str | None) -> dict[str, Samples]:
    """The target's tests with the `wanted` kind of materials, or else with each kind that the data has."""
    trained, tested = ({one.material for one in part if not one.live} for part in (training, tests))
    kinds = {"all": tested, "known": tested & trained, "unknown": tested - trained}
    kinds = {"all": tested} if "" in trained | tested else kinds
    if wanted and not kinds.get(wanted):
        has, known = (", ".join(sorted(name or "spoofs with no material" for name in one)) for one in (tested, trained))
        raise DatasetError(
            f"This table needs test spoofs of '{tests[0].sensor}' in {wanted} materials. It has {has}, and its "
            f"sources train on {known}. Name every spoof's material, or run `leave-one-sensor-out`."
        )
    kept = {kind: names for kind, names in kinds.items() if names and wanted in (None, kind)}
    return {f"{kind} materials": tuple(s for s in tests if s.live or s.material in kept[kind]) for kind in kept}


def _tables(records: Records) -> list[Table]:
    sides, tables = grouped(records, "tested_on"), []
    for kind in (kind for kind in sides if kind != "source"):
        targets, columns = grouped(sides[kind], "target"), []
        for target in targets:
            for header, side in (("Source", "source"), (f"Target {target}", kind)):
                columns.append((header, where(mean("tdr"), target=target, tested_on=side)))
        for header, side in (("Source mean", "source"), ("Target mean", kind)):
            columns.append((header, where(mean_over("tdr", "target"), tested_on=side)))
        shown = [one for one in (*sides["source"], *sides[kind]) if one.target in targets]
        tables.append(table(f"TDR at FDR 0.2%, {kind}", shown, "method captures", [*columns, UNSCORED]))
    return tables
