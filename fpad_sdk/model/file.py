"""Reading and writing `.fpad` files. docs/model-file.md describes the format."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cattrs

from fpad_sdk._support.atomic import write_atomically, write_lock
from fpad_sdk._support.outputs import MODEL, check_outputs
from fpad_sdk.errors import ModelError, SettingError
from fpad_sdk.model.migrations import migrated
from fpad_sdk.model.schema import FUSION, MASK_REVISION, Model
from fpad_sdk.sensor import Sensor

FORMAT_VERSION = 3
MAX_MEMBER_BYTES = 128_000_000
MAX_TOTAL_BYTES = 8 * MAX_MEMBER_BYTES
STARTER = Path(__file__).with_name("starter.fpad")

ModelPath = str | os.PathLike[str]
_INDEX, _DESCRIPTION = "fpad.json", "model.json"
_BLOBS = {"onnx": "network.onnx", "weights": "weights.safetensors"}

_converter = cattrs.Converter(detailed_validation=False)
_converter.register_structure_hook(bytes, lambda value, _: value)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _json(value: Any) -> bytes:
    return json.dumps(value, indent=1, sort_keys=True, allow_nan=False).encode()


def model_to_bytes(model: Model) -> bytes:
    """The file's bytes. The same model always gives the same bytes."""
    _check_links(model)
    description = _converter.unstructure(model)
    members = {}
    for number, pipeline in enumerate(description["pipelines"]):
        for key, name in _BLOBS.items():
            members[f"pipelines/{number}/{name}"] = pipeline.pop(key)
    members[_DESCRIPTION] = _json(description)
    _check_sizes({name: len(data) for name, data in members.items()})
    index = {"format": FORMAT_VERSION, "sha256": {name: _sha256(data) for name, data in members.items()}}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {_INDEX: _json(index), **members}.items():
            # Weights barely shrink, and inflating them would slow every start.
            method = zipfile.ZIP_DEFLATED if name.endswith(".json") else zipfile.ZIP_STORED
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, data, method)
    return buffer.getvalue()


def model_from_bytes(data: bytes, name: str = "The model") -> Model:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            version, members = _read_members(archive)
        description = migrated(json.loads(members[_DESCRIPTION]), version)
        for number, pipeline in enumerate(description["pipelines"]):
            pipeline.update({key: members[f"pipelines/{number}/{blob}"] for key, blob in _BLOBS.items()})
        model = _converter.structure(description, Model)
        _check_links(model)
    except ModelError as error:
        raise ModelError(f"{name}: {error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        if not data.startswith(b"PK"):
            raise ModelError(f"{name} is empty or not a .fpad file. `fpad train` makes one.") from error
        fault = "altered or damaged" if zipfile.is_zipfile(io.BytesIO(data)) else "truncated"
        raise ModelError(f"{name} is {fault} ({error}). Copy it again from its source.") from error
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ModelError(f"{name} is altered or not a .fpad file: its contents are invalid ({error!r}).") from error
    return model


def _read_members(archive: zipfile.ZipFile) -> tuple[int, dict[str, bytes]]:
    def read(name: str) -> bytes:
        member = archive.getinfo(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ModelError(f"it was altered: '{name}' has a compression that the format doesn't use.")
        with archive.open(member) as file:
            return file.read(member.file_size)  # Bounded, whatever the stream would inflate to.

    _check_sizes({member.filename: member.file_size for member in archive.infolist()})
    index = json.loads(read(_INDEX))
    if index["format"] > FORMAT_VERSION:
        raise ModelError(
            f"its format version {index['format']} is newer than this release reads ({FORMAT_VERSION}). "
            "Upgrade fpad-sdk."
        )
    if index["format"] < 1 or sorted(archive.namelist()) != sorted([_INDEX, *index["sha256"]]):
        raise ModelError("it was altered: its members are not those in its index. Copy it again from its source.")
    members = {name: read(name) for name in index["sha256"]}
    for name, data in members.items():
        if _sha256(data) != index["sha256"][name]:
            raise ModelError(f"it was altered: '{name}' fails its checksum. Copy it again from its source.")
    return index["format"], members


def _check_sizes(sizes: dict[str, int]) -> None:
    for name, size in sizes.items():
        if size > MAX_MEMBER_BYTES:
            raise ModelError(f"the member '{name}' has {size:,} bytes, past the limit of 128 MB.")
    if sum(sizes.values()) > MAX_TOTAL_BYTES:
        raise ModelError("its members add up to more than the limit of 1,024 MB.")


def _check_links(model: Model) -> None:
    outputs = {pipeline.id: pipeline.outputs for pipeline in model.pipelines}
    if len(outputs) != len(model.pipelines) or len(model.sensors) != len(model.readers):
        raise ModelError("it lists a pipeline or a reader twice.")
    if any(pipeline.mask_revision != MASK_REVISION for pipeline in model.pipelines):
        raise ModelError("its networks were trained with another finger mask than this release has. Upgrade fpad-sdk.")
    if FUSION not in outputs.get(model.base, ()):
        raise ModelError("its base pipeline is missing.")
    for reader in model.readers:
        needed = {reader.output, *(gate.output for gate in reader.gates)}
        known = outputs.get(reader.pipeline, ())
        if not needed <= set(known) or any(known.index(one.output) + one.width > len(known) for one in reader.gates):
            raise ModelError(f"the pipeline or output of the reader '{reader.sensor.id}' is missing.")


def read_model_bytes(path: ModelPath | None) -> bytes:
    """The bytes of a model file, or of the starter model for None."""
    if not isinstance(path, str | os.PathLike | None):
        raise ModelError(f"The model must be the path of a .fpad file, not {type(path).__name__}.")
    path = STARTER if path is None else Path(path)
    try:
        if path.exists() and not path.is_file():  # Reading a pipe or a device may never end.
            raise ModelError(f"The model {path} is not a file. Give the path of a .fpad file.")
        if path.stat().st_size > MAX_TOTAL_BYTES:
            raise ModelError(f"{path} is larger than the limit of 1,024 MB for a model file.")
        return path.read_bytes()
    except OSError as error:
        raise ModelError(f"Can't read the model {path}: {error.strerror}. Give the path of a .fpad file.") from error


def load_model(path: ModelPath | None = None) -> Model:
    """Read and verify a model file, or the starter model for None."""
    return model_from_bytes(read_model_bytes(path), str(path or STARTER))


def check_writable(path: ModelPath) -> None:
    """Refuse an output path now, so that no training is lost to it later."""
    try:
        check_outputs((path, MODEL))
    except SettingError as error:
        raise ModelError(str(error)) from None


def update_model(path: ModelPath, change: Callable[[Model | None], Model]) -> Model:
    """Replace the file by `change(what it holds now)`, atomically and under a lock."""
    return _write(path, lambda: change(load_model(path) if holds_model(path) else None))


def save_model(model: Model, path: ModelPath) -> None:
    """Write the file atomically and under a lock."""
    _write(path, lambda: model)


def holds_model(path: ModelPath) -> bool:
    """False for an empty file too, such as one that a host made to reserve the name."""
    return Path(path).is_file() and Path(path).stat().st_size > 0


def _write(path: ModelPath, make: Callable[[], Model]) -> Model:
    check_writable(path)
    path = Path(path).resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with write_lock(path):
            model = make()
            data = model_to_bytes(model)
            with write_atomically(path) as file:
                file.write(data)
    except OSError as error:
        raise ModelError(f"Can't write the model to {path}: {error.strerror}.") from error
    return model


def specification(sensor: Sensor) -> Sensor:
    """A reader's facts as a model file holds them, without a subclass's code."""
    return _converter.structure(_converter.unstructure(sensor, Sensor), Sensor)
