"""`fpad doctor`: what is missing or broken in an installation."""

import platform
import re
import statistics
import timeit
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from enum import StrEnum
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from attrs import frozen

from fpad_sdk._support.extras import BUILDS, EXTRAS, install_line, installed_builds, missing_modules, pip_command
from fpad_sdk._support.threads import core_count
from fpad_sdk.cli import options
from fpad_sdk.cli.output import FAILED, say
from fpad_sdk.engine import PadEngine
from fpad_sdk.errors import BackendError, FpadError, MissingExtraError, PluginError
from fpad_sdk.interfaces import Backend
from fpad_sdk.model.file import ModelPath
from fpad_sdk.model.reference import reference_patches
from fpad_sdk.model.schema import Pipeline
from fpad_sdk.registry import KINDS, Registry
from fpad_sdk.scoring.catalogue import ModelFile, look_up
from fpad_sdk.scoring.known_answers import check_known_answers, steepest_slope
from fpad_sdk.scoring.preparation import extractor_of
from fpad_sdk.simulator import simulate

_DEFAULT_BACKEND = "onnxruntime"
_TIMED_PATCHES, _TIMED_RUNS = 16, 21


class Severity(StrEnum):
    OK = "ok"
    ABSENT = "absent"  # An optional part.
    WARNING = "warning"  # It works, and should be improved.
    PROBLEM = "problem"


@frozen
class Finding:
    status: Severity
    subject: str
    text: str


def doctor(
    model: options.Model = None,
    backends: Annotated[
        list[str] | None,
        typer.Option("--backend", metavar="ID", help="Check this back end alone, and require it. Repeatable."),
    ] = None,
) -> None:
    """Explain what is missing or broken.

    Each back end gets the known-answer check, and one whole score is timed on this CPU. The exit status is 1 if
    something is broken; a warning, or an optional part that is absent, doesn't count.
    """
    problems = 0
    for finding in diagnose(model, backends or ()):
        problems += finding.status is Severity.PROBLEM
        say(f"{finding.status:<7}  {finding.subject}: {finding.text}")
    say("", f"Problems found: {problems}." if problems else "No problem found.")
    if problems:
        raise typer.Exit(FAILED)


def diagnose(model: ModelPath | None = None, backends: Sequence[str] = ()) -> Iterator[Finding]:
    """Check the packages, the plugins, the models and the back ends. With no `backends` named, all are tried."""
    yield from _packages()
    registry = Registry()
    loaded = [plugin.name for plugin in registry.plugins if not plugin.error]
    yield Finding(Severity.OK, "plugins", ", ".join(loaded))
    yield from plugin_problems(registry)

    # The vendors' models count only where `PadEngine` would use them.
    paths = [model, *(path for plugin in registry.plugins for path in plugin.models if model is None)]
    pipelines: dict[str, tuple[Pipeline, float]] = {}
    for path in paths:
        try:
            file = _usable(path, registry)
        except FpadError as error:
            yield Finding(Severity.PROBLEM, "model", str(error))
        else:
            pipelines |= {one.id: (one, steepest_slope(file.model, one)) for one in file.model.pipelines}
            yield Finding(Severity.OK, "model", f"{file.name} scores {', '.join(file.model.sensors)}")
            yield from _missing_skin_gates(file)
    if model is None:
        yield from _unused_models(registry)

    for name in backends or registry.ids("backend"):
        for pipeline, slope in pipelines.values():
            finding = _backend(name, pipeline, slope, registry, required=bool(backends) or name == _DEFAULT_BACKEND)
            yield finding
            if finding.status is not Severity.OK:
                break
    for name in backends or [_DEFAULT_BACKEND]:
        yield _speed(model, name, registry)


def cpu_name() -> str:
    """The processor's model name, for a speed figure. Only Linux and Windows tell more than its architecture."""
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return found[1]
    return platform.processor() or platform.machine()


def plugin_problems(registry: Registry) -> Iterator[Finding]:
    """The plugins that failed to load, and the ids that are in dispute."""
    for plugin in registry.plugins:
        if plugin.error:
            cure = f"Repair it, or run: {pip_command(f'uninstall {plugin.package}')}"
            text = f"'{plugin.name}' of '{plugin.package}' failed to load ({plugin.error}). {cure}"
            yield Finding(Severity.PROBLEM, "plugins", text)
    for kind in KINDS:
        for key in registry.ids(kind):
            try:
                registry.provider(kind, key)
            except PluginError as error:
                yield Finding(Severity.PROBLEM, "plugins", str(error))


def _packages() -> Iterator[Finding]:
    system = f"{platform.system()} {platform.machine()}, {core_count()} cores"
    yield Finding(Severity.OK, "fpad-sdk", f"{version('fpad-sdk')} on Python {platform.python_version()}, {system}")
    for library in BUILDS:
        if builds := installed_builds(library):
            yield _builds(library, builds)
    if find_spec("wsq") is None:
        cure = f"With a C compiler at hand, run: {pip_command('install wsq')}"
        yield Finding(Severity.ABSENT, "WSQ", f"WSQ images can't be read. {cure}")
    for extra in EXTRAS:
        if missing := missing_modules(extra):
            text = f"missing {', '.join(missing)}. Run: {install_line(extra)}"
            yield Finding(Severity.ABSENT, f"extra {extra}", text)
        else:
            yield Finding(Severity.OK, f"extra {extra}", "installed")


def _builds(library: str, builds: dict[str, str]) -> Finding:
    keep, its_version = list(builds.items())[-1]
    if len(builds) == 1:
        return Finding(Severity.OK, library, f"{keep} {its_version}")
    # Uninstalling one build deletes files of the others, so all must go before one comes back.
    cure = f"{pip_command('uninstall -y ' + ' '.join(builds))} && {pip_command(f'install {keep}=={its_version}')}"
    text = f"{' and '.join(builds)} clash: each overwrites the other's files. To keep {keep}, run: {cure}"
    return Finding(Severity.PROBLEM, library, text)


def _usable(path: ModelPath | None, registry: Registry) -> ModelFile:
    """The file, once its extractors and its readers' specifications agree with the installed plugins."""
    file = ModelFile.read(path)
    for pipeline in file.model.pipelines:
        extractor_of(pipeline, registry)
    for key in file.model.sensors:
        with suppress(PluginError):  # A disputed id, which is reported with the plugins.
            look_up(key, file, registry, vendor_models=False)
    return file


def _missing_skin_gates(file: ModelFile) -> Iterator[Finding]:
    for profile in file.model.readers:
        if not profile.knows_live_skin and not profile.sensor.simulated:
            text = (
                f"in {file.name} it lacks the live-skin gate, so a spoof of a new material is likely to get in. "
                "Onboard it again with `fpad onboard`."
            )
            yield Finding(Severity.WARNING, f"reader {profile.sensor.id}", text)


def _unused_models(registry: Registry) -> Iterator[Finding]:
    for plugin in registry.plugins:
        siblings = [other for other in registry.plugins if other.package == plugin.package]
        own = {key for sibling in siblings for key in sibling.provides["sensor"]}
        for path in plugin.models:
            with suppress(FpadError):  # Reported with the models.
                if own.isdisjoint(ModelFile.read(path).model.sensors):
                    text = f"{path} is never used: it scores no reader that '{plugin.package}' declares. Onboard one."
                    yield Finding(Severity.PROBLEM, "model", text)


def _speed(model: ModelPath | None, backend: str, registry: Registry) -> Finding:
    capture = simulate(900, live=True, finger=900)
    try:
        with PadEngine(model, backend=backend, registry=registry) as engine:
            runs = timeit.repeat(partial(engine.score, capture, "virtual"), number=1, repeat=_TIMED_RUNS)
    except Exception as error:  # The lines above have reported the model's or the back end's fault.
        return Finding(Severity.WARNING, "speed", f"a score with {backend} could not be timed: {error}")
    height, width = capture.shape
    timing = f"one score takes {statistics.median(runs) * 1000:.2f} ms with {backend} on {cpu_name()}"
    return Finding(Severity.OK, "speed", f"{timing} (the median for a simulated {width} x {height} capture)")


def _backend(name: str, pipeline: Pipeline, slope: float, registry: Registry, *, required: bool) -> Finding:
    subject = f"back end {name}"
    try:
        backend: Backend = registry.create("backend", name, pipeline, registry, 1)
    except FpadError as error:
        optional = not required and isinstance(error, BackendError | MissingExtraError)
        return Finding(Severity.ABSENT if optional else Severity.PROBLEM, subject, str(error))
    size = pipeline.patch_size
    patches = np.resize(reference_patches(size), (_TIMED_PATCHES, size, size))
    try:
        with closing(backend):
            check_known_answers(backend, pipeline, name, slope)
            seconds = min(timeit.repeat(partial(backend.run, patches), number=1, repeat=_TIMED_RUNS))
    except Exception as error:  # A vendor's back end may raise anything.
        return Finding(Severity.PROBLEM, subject, str(error) if isinstance(error, FpadError) else repr(error))
    timing = f"{seconds * 1000:.2f} ms for {_TIMED_PATCHES} patches"
    if hasattr(backend, "device"):  # A back end that chooses its own device may have chosen the CPU.
        timing += f" on the device {backend.device}"
    return Finding(Severity.OK, subject, f"gives the known answers of pipeline {pipeline.id}; {timing}")
