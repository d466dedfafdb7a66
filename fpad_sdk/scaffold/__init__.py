"""Writes a new reader's plugin package from the files in `template/`."""

import json
import os
import re
from pathlib import Path
from string import Template
from typing import Any

from fpad_sdk.errors import SettingError
from fpad_sdk.registry import Registry
from fpad_sdk.sensor import Sensor

# Each template, with its place in the new package.
_FILES = {
    "pyproject.toml.in": "pyproject.toml",
    "python-version.in": ".python-version",
    "README.md.in": "README.md",
    "plugin.py.in": "src/$module/__init__.py",
    "test_reader.py.in": "tests/test_$module.py",
}
# The name must also serve as part of a distribution's and a module's.
_NAME = re.compile(r"[A-Za-z0-9]+([-_.][A-Za-z0-9]+)*")


def write_plugin(folder: str | os.PathLike[str], dpi: float = 500, **facts: Any) -> Path:
    """Write a reader's plugin package, and return the file that declares the reader. `facts` are a `Sensor`'s."""
    folder = Path(folder)
    if not _NAME.fullmatch(folder.name):
        raise SettingError(
            f"'{folder.name}' can't name a plugin. Use ASCII letters and digits joined by hyphens, such as acme-x1."
        )
    sensor = Sensor(folder.name, dpi, **facts)
    if owner := Registry().provider("sensor", sensor.id):
        raise SettingError(f"The reader '{sensor.id}' is already provided by '{owner.package}'. Choose another id.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SettingError(f"{folder} exists already, so it is left alone. Remove it, or choose another name.")

    # The prefix keeps a reader named `numpy` or `sdk` from replacing another package.
    module = "fpad_reader_" + re.sub(r"[-.]", "_", sensor.id).lower()
    values = {"id": sensor.id, "dpi": f"{sensor.dpi:.10g}", "module": module, "package": module.replace("_", "-")}
    values["facts"] = "".join(
        f"\n    {name}={json.dumps(value) if isinstance(value, str) else value}," for name, value in facts.items()
    )
    places = {name: folder / Template(place).substitute(values) for name, place in _FILES.items()}
    for name, path in places.items():
        template = Template((Path(__file__).with_name("template") / name).read_text(encoding="utf-8"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(template.substitute(values), encoding="utf-8")
    return places["plugin.py.in"]
