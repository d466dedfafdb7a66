"""The captures and the readers that a caller names, checked before any training starts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from fpad_sdk.datasets.sample import Sample
from fpad_sdk.datasets.splits import select
from fpad_sdk.datasets.verify import verify
from fpad_sdk.errors import DatasetError, SettingError, UnknownSensorError
from fpad_sdk.evaluation.trials import UNKNOWN_MATERIAL
from fpad_sdk.model.file import ModelPath
from fpad_sdk.model.merge import updated_against
from fpad_sdk.model.schema import Model
from fpad_sdk.registry import Registry
from fpad_sdk.sensor import Sensor


class DataChecker:
    """Collects the specification of every reader that the data names, and verifies the captures against them."""

    def __init__(
        self,
        registry: Registry,
        declared: Iterable[str | Sensor] = (),
        known: Mapping[str, Sensor] | None = None,
        progress: bool = False,
    ) -> None:
        self._registry, self._known, self._progress = registry, known or {}, progress
        self._verified: list[Sample] = []
        self.sensors = {sensor.id: sensor for sensor in declared if isinstance(sensor, Sensor)}

    def declare(self, key: str, dpi: float | None) -> Sensor:
        """The reader with this id. `dpi` declares one that is unknown, and must agree with one that is known."""
        try:
            sensor = self.sensors.get(key) or self._registry.sensor(key, self._known)
        except UnknownSensorError:
            if dpi is None:
                raise
            sensor = Sensor(key, dpi)
        if dpi is not None and dpi != sensor.dpi:
            raise SettingError(
                f"The reader '{key}' is declared at {sensor.dpi:g} dpi, not {dpi:g}. Leave out --dpi, or give "
                "this reader an id of its own."
            )
        self.sensors[key] = sensor
        return sensor

    def training_split(self, samples: Sequence[Sample]) -> list[Sample]:
        """The verified captures of the training split. The test split is read only to refuse a leak."""
        for key in sorted({sample.sensor for sample in samples}):
            self.declare(key, None)
        # Checked together with the earlier data, whose test split must not come back in as training data.
        self._verified = verify([*self._verified, *samples], self.sensors, self._progress)
        return select(self._verified[-len(samples) :], "train")

    def declare_unknown(self, samples: Sequence[Sample], dpi: float | None) -> None:
        """Declare the readers that nothing else does, at `dpi`. If none is unknown, it must agree with them all."""
        keys = {sample.sensor for sample in samples}
        for key in sorted(keys - {*self.sensors, *self._known, *self._registry.ids("sensor")} or keys):
            self.declare(key, dpi)


def id_of(sensor: str | Sensor) -> str:
    """A reader's id."""
    return sensor.id if isinstance(sensor, Sensor) else sensor


def refuse_simulated_beside_real(samples: Sequence[Sample], sensors: Mapping[str, Sensor]) -> None:
    """Raise `DatasetError` if simulated and real captures would train one network."""
    kinds = {sensors[sample.sensor].simulated: sample.sensor for sample in samples}
    if len(kinds) > 1:
        raise DatasetError(
            f"The simulated reader '{kinds[True]}' must not teach a real reader's network what is live. "
            "Train it apart, and join the two files with `fpad merge`."
        )


def dropped_updates(present: Model | None, samples: Sequence[Sample], output: ModelPath | None) -> Iterator[str]:
    """A refusal for each updated reader that a new network would replace without seeing the update's materials."""
    for profile in present.readers if present else ():
        own = [sample for sample in samples if sample.sensor == profile.sensor.id]
        taught = {sample.material or UNKNOWN_MATERIAL for sample in own if not sample.live}
        if own and (lost := [name for name in updated_against(profile) if name not in taught]):
            yield (
                f"`fpad update` taught '{profile.sensor.id}' in {output} to stop {', '.join(lost)}. These captures "
                f"have no such spoofs, so a new network might let them in again. Add them "
                f"as spoof/{lost[0]}/, or name another output."
            )
