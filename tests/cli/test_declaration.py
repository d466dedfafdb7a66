"""Declaring a reader on the command line."""

import cv2
import numpy as np
import pytest

from capture_files import packed
from command import fpad, score_rows
from fpad_sdk import PadEngine, Sensor, SettingError
from fpad_sdk.cli.app import _LazyCommands
from fpad_sdk.cli.declaration import Declaration

OPTIONS = {"--dpi", "--inverted", "--flip-horizontal", "--flip-vertical", "--bits", "--size", "--packing", "--stride"}
NEW = "--sensor", "new", "--dpi", "500", "--allow-unvalidated"


def test_every_command_with_dpi_declares_the_rest():
    commands = {
        name: {flag for one in command.params for flag in one.opts} for name, command in _LazyCommands().items()
    }
    declaring = {name for name, flags in commands.items() if "--dpi" in flags}
    assert declaring >= {"score", "train", "onboard", "experiment", "new-plugin"}
    assert [name for name in declaring if not commands[name] >= OPTIONS] == []


@pytest.mark.parametrize("by_height", [True, False])
def test_a_declared_frame_scores_as_the_picture_that_it_holds(folder, live, by_height):
    height, width = live.shape
    rows = packed((~live[::-1, ::-1]).astype(np.uint16) << 4, 12)
    (folder / "a.raw").write_bytes(b"head" + np.pad(rows, ((0, 0), (0, 3))).tobytes())
    facts = (
        f"--inverted --flip-horizontal --flip-vertical --bits 12 --packing msb-first --stride {rows.shape[1] + 3} "
        f"--header-bytes 4 --size {f'{width}x{height}' if by_height else width}"
    )
    [row] = score_rows("a.raw", *NEW, *facts.split())
    assert row["score"] == pytest.approx(PadEngine(allow_unvalidated=True).score(live, Sensor("new", 500)).score)


def test_light_ridges_are_read_as_their_negative():
    cv2.imwrite("light.bmp", ~cv2.imread("print.png"))
    assert score_rows("light.bmp", *NEW, "--inverted")[0]["score"] == score_rows("print.png", *NEW)[0]["score"]


def test_a_models_reader_takes_a_layout_but_no_other_polarity(folder, lenient, live):
    (folder / "a.raw").write_bytes(live.tobytes())
    assert score_rows("a.raw", *lenient, "--size", live.shape[1])[0]["decision"] == "bona_fide"
    assert "inverted True against False" in fpad("score", "print.png", *lenient, "--inverted", status=2).stderr


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("score print.png -s new --inverted", "--dpi"),
        ("score print.png -s new --dpi 500 --size 3x", "--size takes WxH"),
        ("score print.png -s new --dpi 500 --packing nibbles", "msb-first"),
        ("experiment methods . -o out --bits 12", "--bits my-reader=N"),
    ],
)
def test_a_wrong_declaration_names_its_cure(call, cause):
    assert cause in fpad(*call.split(), status=2).stderr


def test_of_several_readers_those_without_a_plugin_are_declared():
    declared = Declaration({"dpi": 508, "inverted": True})
    assert declared.readers(["virtual", "new"]) == (["virtual", Sensor("new", 508, inverted=True)], None)
    assert Declaration({"dpi": 508}).readers([]) == ([], 508)
    with pytest.raises(SettingError, match="--sensor ID"):
        declared.readers([])
