"""`fpad compile`: build a back end's engines before the first capture needs them."""

from enum import StrEnum
from typing import Annotated

import typer

from fpad_sdk.cli.options import ModelArgument


class Precision(StrEnum):
    FP16 = "fp16"
    FP32 = "fp32"


def compile_plans(
    model: ModelArgument = None,
    backend: Annotated[str, typer.Option(help="The back end to build for.")] = "tensorrt",
    precision: Annotated[Precision, typer.Option(help="The precision that the host will ask for.")] = Precision.FP16,
    device: Annotated[int, typer.Option(min=0, help="The index of the GPU to build for.")] = 0,
) -> None:
    """Build a model's GPU engines for patches and for whole frames, and print the path of each plan."""
    from fpad_sdk.errors import BackendError, ModelError, SettingError
    from fpad_sdk.interfaces import CompiledBackend
    from fpad_sdk.registry import Registry
    from fpad_sdk.scoring.catalogue import ModelFile, look_up
    from fpad_sdk.scoring.decision import DecisionRule
    from fpad_sdk.scoring.frame_path import FramePath, frame_shape
    from fpad_sdk.scoring.preparation import extractor_of
    from fpad_sdk.scoring.route import Route

    registry = Registry()
    # Without a model, an engine also uses those that vendors' packages bring.
    paths = [model] if model else [None, *(path for plugin in registry.plugins for path in plugin.models)]
    files = [ModelFile.read(path) for path in paths]
    options = {"compile_only": True, "precision": precision.value, "device": device}
    no_plans = f"The back end '{backend}' has no plans to build. Use --backend tensorrt."
    backends = {}
    for pipeline in {one.id: one for file in files for one in file.model.pipelines}.values():
        try:
            compiled = backends[pipeline.id] = registry.create("backend", backend, pipeline, registry, 1, **options)
        except SettingError as error:
            if not isinstance(error.__cause__, TypeError):
                raise
            raise SettingError(no_plans) from error
        compiled.close()
        if not isinstance(compiled, CompiledBackend):
            raise SettingError(no_plans)
        typer.echo(compiled.plan_path)
    for file in files:
        for reader in file.model.readers:
            entry = look_up(reader.sensor.id, file, registry, vendor_models=False)
            pipeline, compiled = entry.pipeline, backends[entry.pipeline.id]
            rule = DecisionRule(reader, pipeline.outputs, pipeline.pooling, None, file.digest)
            route = Route(entry, extractor_of(pipeline, registry), compiled, rule)
            if shape := frame_shape(route):
                try:
                    typer.echo(compiled.for_frames(FramePath(route, shape).graph).plan_path)
                except (BackendError, ModelError) as error:
                    typer.echo(f"The reader '{reader.sensor.id}' gets no plan for whole frames: {error}", err=True)
