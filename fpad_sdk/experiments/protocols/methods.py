"""The papers' methods and ours on one encoder, with the same source, domains and draws in every row."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from statistics import fmean

from attrs import evolve

from fpad_sdk.evaluation.report.tables import Table
from fpad_sdk.experiments.budgets import picked
from fpad_sdk.experiments.protocols import ENGINE_NOTE, Plan, Request
from fpad_sdk.experiments.protocols.onboarding import REFUSAL_NOTE, Plugins, base_of, fine_tuning
from fpad_sdk.experiments.records import Record, grouped
from fpad_sdk.experiments.tables import PAIR, RATES, UNSCORED, Column, Records, by_draw, margin, mean, percent, table
from fpad_sdk.recipes import Recipe, load_recipe

# The rows that keep their recipe's own network, with that recipe.
_OWN_NETWORK = {"spoof-buster": "spoof-buster", "spoof-buster-naive": "naive"}
_NETWORK = ("dpi", "extractor", "encoder", "pretrained", "views", "augmentation")
_TRAINING = ("steps", "epochs", "batch", "optimiser", "learning_rate", "weight_decay", "schedule", "label_smoothing")
_NOTE = (
    "The papers' methods are scored raw at 0.5, on far smaller budgets than theirs, and onboarding through PadEngine. "
    "'Engine ACE' is every model as a host would get it. A gain is the points that a row saves on the same draws, "
    "with its 95% margin over them: against `naive`, `onboarding-source` or, for `arl`, `no-adaptation`."
)


def plan(request: Request) -> Plan:
    registry = request.budgets.registry
    tuned: dict[str, Plugins] = {"onboarding": None}
    for plugins in product([None, *registry.ids("generator")], [None, *registry.ids("objective")]):
        tuned[f"onboarding-{'-'.join(filter(None, plugins)) or 'source'}"] = plugins
    picked("method", request.methods, ["no-adaptation", *sorted({*registry.ids("recipe"), *_OWN_NETWORK}), *tuned])
    study, found = request.study, list[Record]()
    for method, (source, target) in product(request.methods, request.pairs()):
        for size, draw in request.draws_of(method):
            own = study.training(source, without=study.validation(target, draw))
            place = (method, source, target, size, draw)
            if method in tuned:
                base = base_of(request, source, own, study.domains)
                job = fine_tuning(request, base, study.draw(target, size, draw), draw, tuned[method])
                found += request.on_target(job, place, base=base, refusable=True, shares_generator=True)
            else:
                job = request.adapted(_recipe(request, method), own, [target], size, draw)
                also = {"source": study.test(source)} if method in _OWN_NETWORK else {}
                found += request.on_target(job, place, scorings=("raw", "engine"), also=also, shares_generator=True)
    return Plan(found, lambda records: list(_tables(records)), [_NOTE, ENGINE_NOTE, REFUSAL_NOTE])


def _recipe(request: Request, method: str) -> Recipe:
    """The base's patches, encoder, augmentation and optimiser, under the paper's heads, generator and adversary."""
    budgets = request.budgets
    if method in _OWN_NETWORK:
        return budgets.recipe(_OWN_NETWORK[method], "spoof-buster")
    paper = load_recipe("spoof-buster" if method == "no-adaptation" else method, registry=budgets.registry)
    base = budgets.recipe("default", "base")
    return budgets.recipe(evolve(paper, **{key: getattr(base, key) for key in _NETWORK + _TRAINING}))


def _tables(records: Records) -> Iterator[Table]:
    sides = grouped(records, "tested_on")
    for side, prefix in (("validation", "Cross-validation: "), ("target", "")):
        pairs = grouped(tested := sides.get(side, []), "source", "target")
        titled = {f"{source} to {target}": group for (source, target), group in pairs.items()}
        for title, group in (titled | ({"All pairs of readers": tested} if len(pairs) > 1 else {})).items():
            yield _table(prefix + title, group)
        if len(grouped(tested, "captures").keys() - {"0+0"}) > 1:
            yield _table(f"{prefix}All pairs and sizes", tested, "method")
    for source, group in grouped(sides.get("source", []), "source").items():
        yield _table(f"On the source reader, {source}", group)
    yield _translations([one for one in sides["target"] if one.outcome.translation])


def _table(title: str, records: Records, by: str = "method captures") -> Table:
    rates = {(one.method, one.source, one.target, one.captures, one.draw): one.rates for one in records}

    def saved(rate: str, one: Record) -> float | None:
        control = "onboarding-source" if one.task.base else "no-adaptation" if one.method == "arl" else "naive"
        plain = rates.get((control, one.source, one.target, one.captures, one.draw), {})
        paired = one.method != control and rate in plain and rate in one.rates
        return (plain[rate] - one.rates[rate]) * 100 if paired else None

    def gain(rate: str, group: Records) -> str:
        gains = by_draw(group, partial(saved, rate))
        return f"{fmean(gains):+.1f} ± {margin(gains):.1f}" if len(gains) > 1 else "n/a"

    more: dict[str, Column] = {"Gain": partial(gain, "ace"), "D-EER gain": partial(gain, "d_eer")}
    if any(one.stress for one in records):
        more |= {"Let in under stress": mean("stressed_apcer"), "Stress gain": partial(gain, "stressed_apcer")}
    more |= {"Engine ACE": mean("engine_ace"), "Budget": lambda group: max(one.outcome.budget for one in group)}
    return table(title, records, by, [*RATES, UNSCORED, *more.items()])


def _translations(records: Records) -> Table:
    def column(key: str, text: Callable[[list[float]], str] = percent) -> Column:
        return lambda group: text([one.outcome.translation[key] for one in group if one.outcome.translation])

    columns = {
        "Assigned to the target": column("assigned"),
        "Before": column("assigned_before"),
        "By texture": column("assigned_by_texture"),
        "Classifier's accuracy": column("classifier_accuracy"),
        "Degrees": column("orientation_degrees", lambda found: f"{max(found):.1f}"),
        "Passed": column("passed", lambda found: f"{sum(found)} of {len(found)}"),
    }
    caption = "'By texture' ignores brightness and gain. 'Degrees' is the median turn of the ridges, in the worst draw."
    return table("Do the generators translate?", records, PAIR, columns.items(), caption)
