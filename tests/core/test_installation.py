"""Living beside a host's packages. `.ci/installs` tries the same with real ones."""

import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from fpad_sdk._support import extras
from fpad_sdk.graph import session

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_every_extra_is_known_to_the_doctor():
    assert set(extras.EXTRAS) == set(PROJECT["optional-dependencies"]) - {"dev"}


def test_the_scaffold_asks_for_the_projects_python():
    template = ROOT / "fpad_sdk/scaffold/template"
    assert (template / "python-version.in").read_text() == (ROOT / ".python-version").read_text()
    assert f'requires-python = "{PROJECT["requires-python"]}"' in (template / "pyproject.toml.in").read_text()


def test_an_environment_without_pip_gets_uvs_commands_and_never_asks_an_index_for_the_sdk(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    words = shlex.split(extras.install_line("embed"))
    assert words.pop(3).startswith("cffi>=")
    assert words == ["uv", "pip", "install", "--python", sys.executable]


def test_an_extras_install_line_needs_no_clone_and_spares_a_hosts_build(monkeypatch):
    monkeypatch.setattr(extras, "BUILDS", {"OpenCV": ("pytest", "the-hosts")})
    assert shlex.split(extras.install_line("train")) == [sys.executable, "-m", "pip", "install", "fpad-sdk[train]"]
    monkeypatch.setattr(extras, "BUILDS", {"OpenCV": ("not-installed", "pytest")})
    named = {re.match(r"[\w-]+", word)[0] for word in shlex.split(extras.install_line("train"))[4:]}
    assert {"torch", "scipy"} <= named
    assert named.isdisjoint({"fpad-sdk", "onnxruntime", "pytest"})
    [requirement] = shlex.split(extras.install_line("minutiae"))[4:]
    assert re.fullmatch(r"nbis-py>=[\d.]+; \(.*\)", requirement)


@pytest.mark.parametrize(("variable", "calls"), [(None, 1), ("1", 1), ("0", 0)])
def test_telemetry_is_turned_off_after_the_hosts_own_import_unless_it_objects(monkeypatch, variable, calls):
    made = []
    monkeypatch.setattr("onnxruntime.disable_telemetry_events", lambda: made.append(True))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    if variable:
        monkeypatch.setenv("ORT_DISABLE_TELEMETRY", variable)
    runpy.run_path(session.__file__)
    assert len(made) == calls
