"""A trained network as a model file's pipeline, with its ONNX checked against torch."""

import copy
import hashlib
import logging
import warnings
from typing import Any

import numpy as np
import safetensors.torch
import torch
from attrs import evolve

from fpad_sdk.capture.image import Grey
from fpad_sdk.errors import ModelError
from fpad_sdk.graph.serialise import without_subnormals
from fpad_sdk.interfaces import PatchExtractor
from fpad_sdk.model.reference import reference_patches
from fpad_sdk.model.schema import Component, Pipeline, Pooling, Provenance
from fpad_sdk.network import PadNetwork
from fpad_sdk.registry import Registry


def to_onnx(network: PadNetwork, size: int) -> bytes:
    """The graph of a network that is on the CPU and in evaluation mode, with a dynamic batch."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                network,
                (torch.from_numpy(reference_patches(size)),),
                input_names=["patches"],
                output_names=["logits"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                opset_version=18,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise ModelError(f"The encoder can't be exported to ONNX: {error}") from error
    finally:
        logger.setLevel(level)
    assert program is not None
    proto: Any = program.model_proto
    graph = proto.graph
    # The exporter's notes hold stack traces, with the paths of the machine that trained.
    for part in (
        proto,
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
    return without_subnormals(proto.SerializeToString(deterministic=True))


def export_pipeline(
    network: PadNetwork,
    *,
    dpi: float,
    extractor: Component,
    encoder: Component,
    pooling: Pooling,
    provenance: Provenance,
    registry: Registry,
    check_on: Grey | None = None,
) -> Pipeline:
    """The pipeline, once ONNX Runtime has matched torch on the reference patches and on `check_on`."""
    network = copy.deepcopy(network).cpu().eval().to(memory_format=torch.contiguous_format)
    cutter: PatchExtractor = registry.create("extractor", extractor.id, **extractor.settings)
    onnx = to_onnx(network, cutter.size)
    pipeline = Pipeline(
        id=hashlib.sha256(onnx + repr((dpi, extractor, pooling, provenance)).encode()).hexdigest()[:16],
        dpi=dpi,
        extractor=extractor,
        extractor_revision=cutter.revision,
        patch_size=cutter.size,
        encoder=encoder,
        outputs=network.outputs,
        pooling=pooling,
        reference=(),
        provenance=provenance,
        onnx=onnx,
        weights=safetensors.torch.save({key: value.contiguous() for key, value in network.state_dict().items()}),
    )
    reference = reference_patches(cutter.size)
    patches = reference if check_on is None else np.concatenate([reference, check_on])
    logits = registry.create("backend", "onnxruntime", pipeline, registry, 1).run(patches)
    with torch.inference_mode():
        expected = network(torch.from_numpy(patches)).numpy()
    if not np.allclose(logits, expected, rtol=1e-3, atol=1e-3):
        raise ModelError(
            f"The exported network differs from torch's by {np.abs(logits - expected).max():g}, so nothing "
            "was written. The training may have diverged: lower the learning rate, or try another encoder."
        )
    return evolve(pipeline, reference=tuple(map(tuple, logits[: len(reference)].tolist())))
