"""Which model scores which reader."""

import hashlib
from functools import cached_property

from attrs import frozen

from fpad_sdk.errors import ModelError, UnknownSensorError
from fpad_sdk.model.file import STARTER, ModelPath, model_from_bytes, read_model_bytes
from fpad_sdk.model.schema import FUSION, Model, Pipeline, SensorProfile
from fpad_sdk.registry import Registry
from fpad_sdk.sensor import Sensor


@frozen(eq=False, slots=False)
class ModelFile:
    """A model as it was read. The bytes are kept, so a pickled engine never depends on a path."""

    data: bytes
    name: str

    @classmethod
    def read(cls, path: ModelPath | None) -> ModelFile:
        """Read a model file. None is the starter model."""
        return cls(read_model_bytes(path), str(path or STARTER))

    @cached_property
    def model(self) -> Model:
        return model_from_bytes(self.data, self.name)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def __reduce__(self) -> tuple[type, tuple[bytes, str]]:
        return ModelFile, (self.data, self.name)


@frozen
class Entry:
    """How a reader is scored. One that is not `onboarded` has a stand-in `reader`: the base's fusion."""

    sensor: Sensor
    reader: SensorProfile
    pipeline: Pipeline
    onboarded: bool
    file: ModelFile


def look_up(sensor: str | Sensor, file: ModelFile, registry: Registry, *, vendor_models: bool) -> Entry:
    """Find the part of a model that scores a reader.

    Args:
        vendor_models: Whether a model in the reader's own package comes before `file`.
    """
    if isinstance(sensor, str):
        sensor = registry.sensor(sensor, file.model.sensors)
    elif not isinstance(sensor, Sensor):
        raise UnknownSensorError(f"`sensor` must be a reader's id or a Sensor, not {type(sensor).__name__}.")
    if vendor_models:
        file = _vendor_file(sensor.id, registry) or file
    model = file.model
    reader = model.reader(sensor.id)
    if reader is None:
        stand_in = SensorProfile(sensor=sensor, pipeline=model.base, output=FUSION, validated=False)
        return Entry(sensor, stand_in, model.pipeline(model.base), False, file)
    if differences := sensor.differences(reader.sensor):
        raise ModelError(
            f"The specification of the reader '{sensor.id}' disagrees with the one that the model was trained for "
            f"({'; '.join(differences)}). Correct it, or onboard this reader under another id."
        )
    return Entry(sensor, reader, model.pipeline(reader.pipeline), True, file)


def _vendor_file(sensor_id: str, registry: Registry) -> ModelFile | None:
    """The model that the reader's own package carries for it. No other package's model counts."""
    provider = registry.provider("sensor", sensor_id)
    if provider is None:
        return None
    paths = [path for plugin in registry.plugins if plugin.package == provider.package for path in plugin.models]
    return next((file for file in map(ModelFile.read, paths) if file.model.reader(sensor_id)), None)
