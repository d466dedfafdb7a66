import csv
import io
import json
from pathlib import Path

from PIL import Image

from command import fpad, score_rows
from fpad_sdk.fingers.simulated_touch import simulate_touch


def as_folder(folder, frames):
    folder.mkdir(parents=True)
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"frame{index}.bmp")
    return folder


def as_pages(path, frames):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest)
    return path


def test_each_folder_and_each_multi_page_file_is_one_touch(engine, live, spoof, tmp_path):
    root, touches = tmp_path / "touches", [simulate_touch(live), simulate_touch(spoof, 12), simulate_touch(live, 8)]
    paths = [
        as_folder(root / "t2", touches[0]),
        as_folder(root / "t10", touches[1]),
        as_pages(root / "u.tif", touches[2]),
    ]
    rows = score_rows(
        root, "-s", "virtual", "--touch", "--audit-log", tmp_path / "log", "--overlay", tmp_path / "shown"
    )
    results = [engine.score_touch(frames, "virtual") for frames in touches]
    assert [(row["path"], row["frame"], row["score"]) for row in rows] == [
        (str(path), result.frame, result.score) for path, result in zip(paths, results, strict=True)
    ]
    assert rows[0]["frame_path"] == str(root / "t2" / f"frame{results[0].frame}.bmp")
    assert all(Path(row["overlay"]).is_file() for row in rows)
    assert [json.loads(line)["frame"] for line in (tmp_path / "log").read_text().splitlines()] == [
        r.frame for r in results
    ]


def test_every_format_names_the_frame(live, tmp_path):
    path = as_pages(tmp_path / "touch.tif", [live * 0, live])
    assert "touch.tif (frame 1)" in fpad("score", path, "-s", "virtual", "--touch").stdout
    (row,) = csv.DictReader(io.StringIO(fpad("score", path, "-s", "virtual", "--touch", "-f", "csv").stdout))
    assert (row["decision"], row["frame"]) == ("bona_fide", "1")


def test_a_damaged_frame_fails_its_touch_alone(live, tmp_path):
    (as_folder(tmp_path / "in/a", [live] * 3) / "frame1.bmp").write_bytes(b"damaged")
    as_folder(tmp_path / "in/b", [live])
    damaged, sound = score_rows(tmp_path / "in", "-s", "virtual", "--touch", status=1)
    assert ("frame1.bmp" in damaged["error"], damaged["is_live"], sound["is_live"]) == (True, False, True)
