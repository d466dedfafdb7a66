import re
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from command import fpad
from fpad_sdk import Sensor
from fpad_sdk.cli.app import app
from fpad_sdk.recipes import describe_recipes
from vendors import install, reader_source, write_model

COMMANDS = typer.main.get_command(app).commands
MANUAL = Path(__file__).parents[2] / "docs/cli.md"


def sensor_rows(*options):
    rows = [re.split(r"  +", line) for line in fpad("sensors", *options).stdout.split("\n\n")[0].splitlines()]
    return {row[0]: row[1:] for row in rows[1:]}


def test_sensors_shows_facts_and_who_is_onboarded():
    rows = sensor_rows()
    assert rows["biometrika-fx2000"] == ["569", "312 x 372", "optical", "yes", "fpad-sdk", "Biometrika FX2000"]
    assert rows["generic-500dpi"][3] == "no"
    assert rows["virtual"][2] == "simulated"


def test_sensors_includes_a_reader_that_only_the_model_declares(folder):
    rows = sensor_rows("--model", write_model(folder / "m.fpad", Sensor("acme", 700), validated=False))
    assert rows["acme"] == ["700", "-", "-", "live only", "the model"]
    assert rows["virtual"][3] == "no"


def test_the_listings_show_vendors_disputes_and_failures(folder, monkeypatch):
    model = write_model(folder / "m.fpad", Sensor("acme", 500))
    install(folder, monkeypatch, "acme-pad", reader_source("acme", model=model))
    install(folder, monkeypatch, "usurper", reader_source("virtual"))
    install(folder, monkeypatch, "broken", "import no_such_driver")

    rows = sensor_rows()
    assert rows["acme"][3:] == ["yes, own model", "acme-pad"]
    assert "claimed by 'fpad-sdk' and 'usurper'" in rows["virtual"][-1]
    assert "'broken' failed to load" in fpad("sensors").stderr

    text = fpad("plugins").stdout
    assert f"acme-pad-plugin from acme-pad 1.2\n  sensors: acme\n  model: {model}\n" in text
    assert "broken-plugin from broken 1.2: failed to load" in text
    assert "No module named 'no_such_driver'" in text
    assert "FPAD_PROVIDERS=virtual=PACKAGE" in text


def test_version():
    assert fpad("--version").stdout == f"fpad-sdk {version('fpad-sdk')}\n"


def test_train_lists_the_recipes():
    listed = fpad("train", "--help").stdout.partition("Recipes:")[2]
    assert re.findall(r"^  (\S+)", listed, re.MULTILINE) == list(describe_recipes())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_has_help_and_is_in_the_manual(name):
    assert "Usage:" in fpad(name, "--help").stdout
    manual = MANUAL.read_text()
    assert f"fpad {name}" in manual
    if own_page := re.search(rf"`fpad {name}`\]\((\S+\.md)\)", manual):
        manual = MANUAL.with_name(own_page[1]).read_text()
    if "--inverted" in fpad(name, "--help").stdout:  # The options that declare a reader are described once.
        manual += MANUAL.with_name("readers.md").read_text()
    for parameter in COMMANDS[name].params:
        assert parameter.help
        assert parameter.param_type_name == "argument" or any(re.search(rf"{o}\b", manual) for o in parameter.opts)
