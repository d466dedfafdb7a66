"""`fpad experiment`."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from attrs import asdict, evolve, frozen

from fpad_sdk._support.checks import whole_number
from fpad_sdk._support.outputs import EXPERIMENT, REPORT, check_outputs, write_output
from fpad_sdk.datasets.load import Data, load_dataset
from fpad_sdk.datasets.splits import fold_unit
from fpad_sdk.errors import DatasetError, SettingError
from fpad_sdk.evaluation.metrics import FDR
from fpad_sdk.evaluation.report.page import write_report
from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.evaluation.stress.runner import FAMILIES
from fpad_sdk.experiments.budgets import Budgets, picked
from fpad_sdk.experiments.presets import PRESETS
from fpad_sdk.experiments.protocols import Plan, Request
from fpad_sdk.experiments.records import Record, measured, summary
from fpad_sdk.experiments.runner import check_tasks, run_tasks, with_bases
from fpad_sdk.experiments.study import counts_of, open_study
from fpad_sdk.experiments.tables import attack_tables
from fpad_sdk.experiments.tasks import Folder, Outcome, load_outcome
from fpad_sdk.registry import Registry
from fpad_sdk.sensor import Sensor
from fpad_sdk.training.data.inputs import DataChecker, id_of

_NOT_RUN = Outcome(failed="It has not run yet.")


@frozen
class Experiment:
    """The tables, and the record of each run behind them. `failures` says why each task without a result has none."""

    tables: tuple[Table, ...]
    records: tuple[Record, ...]
    notes: tuple[str, ...]
    failures: dict[str, str]
    json: Path
    report: Path


def experiment(
    preset: str,
    data: Data,
    output: str | os.PathLike[str],
    *,
    sensors: Sequence[str | Sensor] = (),
    dpi: Mapping[str, float | Sensor] | None = None,
    sources: Sequence[str] = (),
    targets: Sequence[str] = (),
    domains: Data | None = None,
    unseen: Mapping[str, Data] | None = None,
    methods: Sequence[str] = (),
    captures: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    draws: int | None = None,
    folds: int = 5,
    validate: bool = False,
    stress: int | None = None,
    families: Sequence[str] = (),
    seed: int = 0,
    jobs: int = 1,
    sheets: bool = False,
    saved_only: bool = False,
    progress: bool = False,
    announce: Callable[[str], None] = lambda line: None,
    registry: Registry | None = None,
) -> Experiment:
    """Train and test the models of a preset, and write PRESET.json and PRESET.html. The same call resumes.

    Args:
        preset: The name of a protocol with its defaults, such as "methods".
        data: Manifests, folders or LivDet trees.
        output: The folder for the results and the models.
        sensors: The readers to use. By default the preset's, or else all.
        dpi: The resolution, or the whole `Sensor`, of each reader that has no plugin.
        sources: The readers that may be the source.
        targets: The readers that may be the target.
        domains: Captures of more readers, which never meet the live-or-spoof loss.
        unseen: Spoofs that are only reported on, by reader.
        methods: The rows to run.
        captures: The sizes of the target's draws, such as "13+12".
        settings: Budgets as PART.KEY, or as a bare KEY of every recipe.
        draws: How many draws of each size.
        folds: The folds of the preset "cross-validation".
        validate: Also test each draw on a fold of the target's training split, which it then leaves out.
        stress: How many captures of each reader and class each model's stress test changes.
        families: The stress test's families. By default all.
        seed: Sets the draws, the splits and the training.
        jobs: How many processes run tasks side by side.
        sheets: Keep pictures of the generators' output, which show real prints.
        saved_only: Train nothing, and report the tasks that have ended.
        progress: Show progress bars.
        announce: Gets a line for each task as it ends.
        registry: The plugins. By default, the installed ones.
    """
    picked("preset", [preset], list(PRESETS))
    chosen, folder, registry = PRESETS[preset], Folder(Path(output).absolute(), sheets), registry or Registry()
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise SettingError("An experiment spreads its tasks with --jobs. Start it without torchrun or accelerate.")
    if (validate or unseen) and preset not in ("methods", "onboarding"):
        raise SettingError("--validate and --unseen work in the presets `methods` and `onboarding` alone.")
    seed, jobs, sensors = whole_number("seed", seed, 0), whole_number("jobs", jobs), _listed(sensors)
    budgets, draws = Budgets(settings or {}, preset, chosen, registry), chosen.draws if draws is None else draws
    files = Path(output) / f"{preset}.json", Path(output) / f"{preset}.html"
    check_outputs((files[0], EXPERIMENT), (files[1], REPORT))
    samples, checker = load_dataset(data, [id_of(sensor) for sensor in sensors]), DataChecker(registry, sensors)
    if chosen.readers and not sensors:
        if absent := sorted(set(chosen.readers) - {sample.sensor for sample in samples}):
            raise DatasetError(f"The paper's table needs {', '.join(absent)}. Add them, or pick others with --sensor.")
        samples = [sample for sample in samples if sample.sensor in chosen.readers]
    study = open_study(samples, domains, unseen or {}, checker, dpi or {}, seed, progress)
    request = Request(
        draws=whole_number("draws", draws),
        study=evolve(study, folds=max(draws, 3) if validate else 0),
        budgets=budgets,
        methods=_listed(methods or chosen.methods),
        sizes=_listed(["{}+{}".format(*counts_of(size)) for size in _listed(captures or chosen.captures)]),
        folds=whole_number("folds", folds, 2),
        stress=whole_number("stress", chosen.stress if stress is None else stress, 0),
        families=tuple(picked("family", _listed(families), FAMILIES)),
        sources=picked("source", _listed(sources or chosen.sources), study.readers),
        targets=picked("target", _listed(targets or chosen.targets), study.readers),
    )
    plan: Plan = import_module(f"{__package__}.protocols.{chosen.protocol}").plan(request)
    if not plan.records:
        raise SettingError("These methods and captures leave nothing to run: `own-captures` needs spoofs.")

    tasks = {one.task.key: one.task for one in plan.records}
    outcomes = {key: load_outcome(folder.result(task)) or _NOT_RUN for key, task in tasks.items()}
    unusable = {key for key, task in tasks.items() if plan.charts and not folder.model(task).exists()}
    todo = with_bases([task for key, task in tasks.items() if outcomes[key].failed or key in unusable], folder)
    tasks |= {task.key: task for task in todo}
    outcomes |= {task.key: load_outcome(folder.result(task)) or _NOT_RUN for task in todo}
    if not saved_only:
        check_tasks(todo, registry)
        announce(f"{len(todo)} of {len(tasks)} tasks to run.")
        for number, (task, outcome) in enumerate(run_tasks(todo, folder, registry, jobs, progress), 1):
            outcomes[task.key] = outcome
            own = [measured(one, outcome) for one in plan.records if one.task.key == task.key]
            announce(f"[{number}/{len(todo)}] {task.name}: {_news(outcome, own)}")

    records = [measured(one, outcomes[one.task.key]) for one in plan.records]
    failed = {tasks[key].name: outcome for key, outcome in outcomes.items() if outcome.failed}
    failures = {name: str(outcome.failed) for name, outcome in failed.items()}
    tables = [table for table in (*plan.tables(records), *attack_tables(records)) if table.rows]
    notes = [*plan.notes, *study.notes]
    for key in sorted({one.target for one in records if one.tested_on == "validation"}):
        if (unit := fold_unit(study.training(key), request.study.folds)) != "subject":
            notes.append(
                f"'{key}' has too few people for a fold in each draw. Its folds, by {unit}, flatter every row."
            )
    if any(0 < one.live < 1 / FDR for one in records):
        notes.append(f"With under {1 / FDR:.0f} live test captures, TDR at FDR {FDR:.1%} means at no false rejection.")
    if devices := sorted({one.outcome.device for one in records} - {""}):
        notes.append(f"Times are wall times to train and calibrate, on: {'; '.join(devices)}.")
    contents = {"preset": preset, "seed": seed, "settings": dict(settings or {}), "notes": notes, "failures": failures}
    contents["tracebacks"] = {name: outcome.traceback for name, outcome in failed.items() if outcome.traceback}
    contents |= {"tables": [*map(asdict, tables)], "summary": summary(records), "runs": [*map(Record.to_dict, records)]}
    write_output(files[0], EXPERIMENT, json.dumps(contents, indent=2, default=str) + "\n")
    lines = [chosen.description, *notes, *(f"No result for {name}: {why}" for name, why in failures.items())]
    figures = plan.charts(folder) if plan.charts else ()
    write_report(files[1], [], title=f"Experiment: {preset}", notes=lines, tables=tables, figures=figures)
    return Experiment(tuple(tables), tuple(records), tuple(notes), failures, *files)


def _news(outcome: Outcome, records: Sequence[Record]) -> str:
    if outcome.failed or outcome.refused:
        return f"failed. {outcome.failed}" if outcome.failed else f"refused. {outcome.refused}"
    news = [f"ACE {one.rates['ace']:.1%} on {one.tested_on}" for one in records if "ace" in one.rates]
    return "; ".join([*news, "resumed" if outcome.seconds is None else f"{outcome.seconds:.0f} s"])


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | Sensor) else list(dict.fromkeys(items))
