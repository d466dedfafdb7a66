"""One source to every target: Tables 3 to 6 of the paper on StarGAN and fusion."""

from attrs import evolve

from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.experiments.protocols import RAW_NOTE, Plan, Request, named
from fpad_sdk.experiments.records import Record, grouped
from fpad_sdk.experiments.tables import UNSCORED, Records, mean, mean_over, table, where


def plan(request: Request) -> Plan:
    study, budgets, found = request.study, request.budgets, []
    control = evolve(budgets.recipe(budgets.preset.methods[-1]), generator=None)
    # The protocol adapts from live captures alone.
    request = evolve(request, sizes=list(dict.fromkeys(f"{size.partition('+')[0]}+0" for size in request.sizes)))
    for source in dict.fromkeys(source for source, _ in request.pairs()):
        targets = [target for other, target in request.pairs() if other == source]
        for method in request.methods:
            recipe = control if method == "no-adaptation" else budgets.recipe(method)
            for size, draw in request.draws_of(method):
                job = request.adapted(recipe, study.training(source), targets, size, draw)
                name = named(method, source, " + ".join(targets), size, draw)
                task = request.task(name, job, study.test(*targets), scorings=("raw",))
                found += [Record(task, study.test(target), method, source, target, size, draw) for target in targets]
    return Plan(found, _tables, [RAW_NOTE, "The deviation is over the pairs of readers."])


def _tables(records: Records) -> list[Table]:
    means = [(f"Mean {name}", mean_over(name.lower(), "source", "target")) for name in ("accuracy", "ACE")]
    tables = []
    for source, group in grouped(records, "source").items():
        headers = [(key, header) for key in grouped(group, "target") for header in (f"Accuracy {key}", "ACE")]
        each = [(header, where(mean(header.split()[0].lower()), target=key)) for key, header in headers]
        tables.append(table(f"Trained on {source}", group, "method captures", [*each, *means, UNSCORED]))
    overall = table("All pairs of readers", records, "method captures", [*means, UNSCORED])
    return [*tables, overall] if len(tables) > 1 else tables
