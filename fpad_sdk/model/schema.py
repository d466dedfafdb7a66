"""What a model file holds. docs/model-file.md describes each field."""

from typing import Any, Literal

from attrs import field, frozen, validators

from fpad_sdk.graph.serialise import without_subnormals
from fpad_sdk.model.measurement import Measurement
from fpad_sdk.sensor import Sensor

# Raise it, with a migration, whenever the mask or the division into fingers would move a capture's patches.
MASK_REVISION = 3
FUSION = "fusion"
Pooling = Literal["mean", "mean-logit", "worst-half", "worst-quarter"]


@frozen
class Component:
    """A plugin's id, with the keyword arguments of its factory."""

    id: str
    settings: dict[str, Any] = field(factory=dict)


@frozen(kw_only=True)
class Provenance:
    """Where a network came from. `captures` and `terms` include those of its ancestors."""

    recipe: dict[str, Any]
    seed: int
    data: str
    captures: tuple[str, ...] = field(repr=False)
    parent: str | None = None
    terms: tuple[str, ...] = ()


@frozen(kw_only=True)
class Pipeline:
    """A network with everything that shaped its training.

    The ONNX graph takes `patches` (uint8, N x patch_size x patch_size) and gives `logits` (float32,
    N x len(outputs)). `reference` holds its logits for `model.reference.reference_patches(patch_size)`.
    """

    id: str
    dpi: float = field(validator=validators.gt(0))
    extractor: Component
    extractor_revision: int
    mask_revision: int = MASK_REVISION
    patch_size: int
    encoder: Component
    outputs: tuple[str, ...]
    pooling: Pooling
    reference: tuple[tuple[float, ...], ...] = field(repr=False)
    provenance: Provenance
    onnx: bytes = field(repr=False)
    weights: bytes = field(repr=False)

    @property
    def graph(self) -> bytes:
        """What a back end runs: `onnx`, without the subnormal weights that a stored file may hold."""
        return without_subnormals(self.onnx)


@frozen
class Calibration:
    """score = sigmoid(slope * pooled logit + offset)."""

    slope: float = field(default=1.0, validator=validators.gt(0))
    offset: float = 0.0


@frozen(kw_only=True)
class Gate:
    """A further check: a finger whose pooled `output` lies below `floor` is not bona fide, whatever the threshold.

    Attributes:
        role: Its name in `Result.failed`. Scoring reads nothing else into it.
        output: The network's output that it reads.
        pooling: How that is pooled over the finger's patches.
        floor: The least that passes.
        calibration: With it, the gate also caps the finger's score, so that what it stops is an attack.
        width: How many outputs it reads, from `output` on. Several are whitened features: see `pooling.pool_outputs`.
        degraded: A finger that fails it shows too little to accuse anyone, and gets no decision.
    """

    role: str
    output: str
    pooling: Pooling
    floor: float
    calibration: Calibration | None = None
    width: int = field(default=1, validator=validators.ge(1))
    degraded: bool = False


@frozen(kw_only=True)
class SensorProfile:
    """How one reader is scored. `validated` is whether `measured` met the rule in `model.validation`."""

    sensor: Sensor
    pipeline: str
    output: str
    calibration: Calibration = Calibration()
    threshold: float = field(default=0.5, validator=[validators.gt(0), validators.le(1)])
    gates: tuple[Gate, ...] = ()
    validated: bool = True
    measured: Measurement | None = None
    calibrated_on: tuple[str, ...] = field(default=(), repr=False)
    # The scores of held-out live captures, sorted: what `fpad monitor` measures drift against.
    live_scores: tuple[float, ...] = field(default=(), repr=False)
    # The medians of `Result.quality` over live captures, by name, for the same purpose.
    live_quality: dict[str, float] = field(factory=dict, repr=False, hash=False)

    @property
    def knows_live_skin(self) -> bool:
        """Whether it has the skin gate. Without it, a spoof unlike those of its training is likely to get in."""
        return any(gate.role == "skin" for gate in self.gates)


@frozen(kw_only=True)
class Model:
    """`base` is the id of the pipeline that scores unlisted readers, and that onboarding starts from."""

    base: str
    pipelines: tuple[Pipeline, ...]
    readers: tuple[SensorProfile, ...]

    def pipeline(self, key: str) -> Pipeline:
        return next(pipeline for pipeline in self.pipelines if pipeline.id == key)

    def reader(self, sensor_id: str) -> SensorProfile | None:
        return next((reader for reader in self.readers if reader.sensor.id == sensor_id), None)

    @property
    def sensors(self) -> dict[str, Sensor]:
        return {reader.sensor.id: reader.sensor for reader in self.readers}
