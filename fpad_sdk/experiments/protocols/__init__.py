"""A protocol is a module whose `plan(request)` says which models to train and test, and which tables to make."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from attrs import evolve, frozen

from fpad_sdk.errors import DatasetError
from fpad_sdk.evaluation.report.page import Chart
from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.experiments.budgets import Budgets
from fpad_sdk.experiments.presets import BLIND
from fpad_sdk.experiments.records import Record, grouped
from fpad_sdk.experiments.study import Samples, Study
from fpad_sdk.experiments.tasks import Folder, ModelTask
from fpad_sdk.recipes import Recipe
from fpad_sdk.training.data.folds import folds_by_class, folds_of
from fpad_sdk.training.job import Job
from fpad_sdk.training.keys import code_of

RAW_NOTE = "Scores are raw, with no calibration and none of the product's gates. Unscorable captures count apart."
ENGINE_NOTE = "Through PadEngine, a live capture without a decision is an error, and such an attack is stopped."


@frozen
class Plan:
    """`tables` gets the records once they are measured, and `charts` draws from the tasks' models."""

    records: Sequence[Record]
    tables: Callable[[Sequence[Record]], list[Table]]
    notes: Sequence[str] = ()
    charts: Callable[[Folder], list[Chart]] | None = None


@frozen(kw_only=True)
class Request:
    """The caller's choices, with the preset's defaults filled in."""

    study: Study
    budgets: Budgets
    methods: Sequence[str]
    sizes: Sequence[str]
    draws: int
    folds: int
    sources: Sequence[str]
    targets: Sequence[str]
    stress: int
    families: tuple[str, ...]

    def pairs(self) -> list[tuple[str, str]]:
        """Each source with each other reader as the target."""
        if pairs := [(source, target) for source in self.sources for target in self.targets if source != target]:
            return pairs
        readers = ", ".join(self.study.readers)
        raise DatasetError(f"This needs a source reader and another as the target. Given: {readers}.")

    def draws_of(self, method: str) -> list[tuple[str, int]]:
        """Each size with each draw's number. A method that sees nothing of the target has one for each fold."""
        if method in BLIND:
            return [("0+0", draw) for draw in range(self.draws if self.study.folds else 1)]
        return [(size, draw) for size in self.sizes for draw in range(self.draws)]

    def job(self, recipe: Recipe, samples: Samples, draw: int = 0, domains: Samples = (), **rest: Any) -> Job:
        rest = {"readers": sorted({sample.sensor for sample in samples}), "seed": self.study.seed + draw, **rest}
        sensors = {sample.sensor: self.study.sensors[sample.sensor] for sample in (*samples, *domains)}
        return Job(recipe=recipe, samples=samples, domains=domains, sensors=sensors, **rest)

    def adapted(self, recipe: Recipe, own: Samples, targets: Sequence[str], size: str, draw: int) -> Job:
        """A paper's method on the sources' captures and a draw of each target, with the study's domains."""
        if size == "0+0":
            return self.job(recipe, own, 0, self.study.domains)
        drawn = tuple(sample for target in targets for sample in self.study.draw(target, size, draw))
        if size.endswith("+0") and not recipe.generator:  # Nothing gives the target spoofs, so it is one more domain.
            return self.job(recipe, own, draw, (*drawn, *self.study.domains))
        target = targets[0] if recipe.generator and len(targets) == 1 else None
        return _with_a_complete_fold(self.job(recipe, (*own, *drawn), draw, self.study.domains, target=target))

    def task(self, name: str, job: Job, tests: Samples = (), stressed: Samples | None = None, **rest: Any) -> ModelTask:
        """The stress test gets an even spread of each reader and class in `stressed`, or else in `tests`."""
        kinds = grouped(tests if stressed is None else stressed, "sensor", "live").values() if self.stress else ()
        spread = tuple(one for kind in kinds for one in kind[:: max(1, len(kind) // self.stress)][: self.stress])
        rest["sensors"] = {**job.sensors, **{one.sensor: self.study.sensors[one.sensor] for one in tests}}
        code, families = code_of(job, self.budgets.registry), self.families if spread else ()
        return ModelTask(name=name, job=job, code=code, tests=tests, stressed=spread, families=families, **rest)

    def on_target(self, job: Job, place: tuple[str, str, str, str, int], **rest: Any) -> Iterator[Record]:
        """The job's records on the target: its test split, the draw's validation fold and its unseen spoofs."""
        study, (_, _, target, _, draw) = self.study, place
        unseen = tuple(sample for sample in study.unseen if sample.sensor == target)
        sides = {"target": study.test(target), "validation": study.validation(target, draw), "unseen": unseen}
        sides |= rest.pop("also", {})
        tests = tuple(sample for side in sides.values() for sample in side)
        task = self.task(named(*place), job, tests, sides["validation"] or sides["target"], **rest)
        return (Record(task, side, *place, tested_on) for tested_on, side in sides.items() if side)


def _with_a_complete_fold(job: Job) -> Job:
    """The job with the most folds of which one holds every class of every reader. A small draw can't fill ten."""
    usable = [True] * len(job.captures)
    for count in range(job.recipe.folds, 1, -1):
        fewer = evolve(job, recipe=evolve(job.recipe, folds=count))
        if set.intersection(*folds_by_class(fewer, folds_of(fewer), usable).values()):
            return fewer
    return job


def named(method: str, source: str, target: str, captures: str, draw: int) -> str:
    drawn = f", {captures}, draw {draw + 1}" if captures != "0+0" else f", fold {draw + 1}" if draw else ""
    return f"{method}, {source} to {target}{drawn}"
