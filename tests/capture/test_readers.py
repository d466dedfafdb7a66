import re
from pathlib import Path

import numpy as np
import pytest

from capture_files import HEIGHT, PICTURE, WIDTH
from fpad_adapters.sensors import fpad_sensors
from fpad_adapters.sensors.libfprint import from_libfprint
from fpad_sdk import ImageError, Sensor, SettingError
from fpad_sdk.capture.read import read_capture
from fpad_sdk.registry import Registry

SENSORS = {sensor.id: sensor for sensor in fpad_sensors()}
DOCS = Path(__file__).parents[2] / "docs"


def test_the_built_in_readers_are_registered_and_documented():
    assert Registry(plugins=[]).ids("sensor") == sorted(SENSORS)
    rows = re.findall(r"^\| `([\w-]+)` \| \w+ \| (\d+) \|", (DOCS / "readers.md").read_text(), re.MULTILINE)
    assert {key: int(dpi) for key, dpi in rows} == {key: sensor.dpi for key, sensor in SENSORS.items()}


def test_the_fixed_ids():
    fixed = {"biometrika-fx2000": 569, "biometrika-hiscan-pro": 1000, "generic-500dpi": 500, "virtual": 500}
    assert {key: SENSORS[key].dpi for key in fixed} == fixed
    assert [key for key, sensor in SENSORS.items() if sensor.simulated] == ["virtual"]
    assert "simulated" in SENSORS["virtual"].name


@pytest.mark.parametrize("key", SENSORS)
def test_a_size_is_only_a_hint_for_an_image(key):
    np.testing.assert_array_equal(read_capture(PICTURE, SENSORS[key]).pixels, PICTURE)


@pytest.mark.parametrize("key", ["zfm-20", "r307", "as608"])
def test_a_serial_module_sends_two_pixels_a_byte_high_nibble_first(key):
    pixels = read_capture(b"\xf1" * 36_864, SENSORS[key]).pixels
    np.testing.assert_array_equal(pixels, np.tile([255, 17], (288, 128)))


@pytest.mark.parametrize("height", [350, 450])
def test_a_swipes_height_comes_from_its_length(height):
    assert read_capture(bytes(300 * height), SENSORS["orcanthus-certis2"]).pixels.shape == (height, 300)


@pytest.mark.parametrize("flags", range(16))
def test_flags_that_libfprint_has_applied_are_not_applied_again(flags):
    pixels, sensor = from_libfprint(PICTURE.tobytes(), WIDTH, HEIGHT, flags=flags)
    assert sensor == SENSORS["libfprint"]
    np.testing.assert_array_equal(pixels, PICTURE)


def test_libfprints_resolution_counts_when_it_has_one():
    frame = (PICTURE.tobytes(), WIDTH, HEIGHT)
    assert from_libfprint(*frame, ppmm=19.685)[1] == SENSORS["libfprint"]
    assert from_libfprint(*frame, ppmm=20)[1].dpi == 508
    assert from_libfprint(*frame, sensor=Sensor("laptop", 363))[1] == Sensor("laptop", 363)
    with pytest.raises(SettingError, match="flags"):
        from_libfprint(*frame, flags=16)
    with pytest.raises(ImageError, match="8245 bytes"):
        from_libfprint(frame[0], WIDTH, HEIGHT + 1)


def test_the_pages_examples_run():
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "readers.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {"__name__": __name__})
