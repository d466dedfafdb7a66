"""What each number of captures buys in `fpad onboard`, beside no adaptation and training on the draw alone."""

from collections.abc import Iterator, Sequence

from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.experiments.budgets import picked
from fpad_sdk.experiments.protocols import ENGINE_NOTE, Plan, Request
from fpad_sdk.experiments.records import Record, grouped
from fpad_sdk.experiments.study import Samples
from fpad_sdk.experiments.tables import PAIR, RATES, estimate_table, table
from fpad_sdk.experiments.tasks import ModelTask
from fpad_sdk.training.job import Job
from fpad_sdk.training.onboarding_recipe import onboarding_recipe, working_dpi

Plugins = tuple[str | None, str | None] | None
REFUSAL_NOTE = "A refused draw counts as chance: 50% for each error rate, and a TDR of 0.2%."


def plan(request: Request) -> Plan:
    picked("method", request.methods, methods := request.budgets.preset.methods)
    found = [one for method in methods if method in request.methods for one in _records(request, method)]
    return Plan(found, _tables, [ENGINE_NOTE, REFUSAL_NOTE])


def base_of(request: Request, source: str, own: Samples, domains: Samples = ()) -> ModelTask:
    return request.task(f"base, {source}", request.job(request.budgets.recipe("default", "base"), own, 0, domains))


def fine_tuning(request: Request, base: ModelTask, drawn: Samples, draw: int, plugins: Plugins = None) -> Job:
    """The job of `fpad onboard`. With `plugins`, a generator and an objective, it has the base's data as `--source`."""
    (generator, objective), target, budgets = plugins or (None, None), drawn[0].sensor, request.budgets
    changes, parent, sensors = budgets.of("onboarding", generator, objective), base.job.recipe, request.study.sensors
    dpi = working_dpi(parent.dpi, sensors[target], (sensors[key] for key in base.job.readers))
    recipe = onboarding_recipe(
        parent, drawn, changes, budgets.registry, dpi=dpi, long=bool(plugins), generator=generator, objective=objective
    )
    source, domains = (base.job.samples, base.job.domains) if plugins else ((), ())
    return request.job(recipe, (*drawn, *source), draw, tuple(domains), readers=[target], target=target)


def _records(request: Request, method: str) -> Iterator[Record]:
    study = request.study
    pairs = [("none" if method == "own-captures" else source, target) for source, target in request.pairs()]
    for source, target in dict.fromkeys(pairs):
        for size, draw in request.draws_of(method):
            place = (method, source, target, size, draw)
            if method == "own-captures":
                if not size.endswith("+0"):
                    job = request.job(request.budgets.recipe("default", method), study.draw(target, size, draw), draw)
                    yield from request.on_target(job, place, refusable=True)
                continue
            base = base_of(request, source, study.training(source, without=study.validation(target, draw)))
            if method == "no-adaptation":
                yield from request.on_target(base.job, place)
            else:
                job = fine_tuning(request, base, study.draw(target, size, draw), draw)
                yield from request.on_target(job, place, base=base, onboard=request.budgets.of(method), refusable=True)


def _tables(records: Sequence[Record]) -> list[Table]:
    sides = grouped(records, "tested_on")
    return [
        table("Cross-validation inside the training split", sides.get("validation", []), PAIR, RATES),
        table("All pairs of readers", sides["target"], "method captures", RATES),
        table("Each pair", sides["target"], PAIR, RATES),
        estimate_table(sides["target"], "method captures"),
    ]
