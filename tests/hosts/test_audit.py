import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fpad_sdk import ImageError, SettingError
from fpad_sdk.hosts.audit import AuditLog

WRITER = """
import sys
from fpad_sdk.hosts.audit import AuditLog
log = AuditLog(sys.argv[1])
for number in range(1500):
    log.write({"sensor": "virtual", "number": number, "padding": "x" * 5000}, sys.argv[2])
"""


def records(*paths):
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


def test_a_record_is_the_result_with_the_device(engine, live, tmp_path):
    result, log = engine.score(live, "virtual"), AuditLog(tmp_path / "audit.jsonl")
    log.write(result, device="door\n1")
    AuditLog(log.path).write(result)
    assert records(log.path) == [{**result.to_dict(), "device": "door\n1"}, {**result.to_dict(), "device": None}]
    assert log.path.stat().st_mode & 0o007 == 0


def test_a_capture_that_cant_be_read_leaves_its_cause(engine, tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl")
    with pytest.raises(ImageError) as caught:
        engine.score(b"\x89PNG\r\n\x1a\n" + bytes(40), "virtual")
    log.write_error(caught.value, "virtual", "door-1", shift="night")
    (record,) = records(AuditLog(log.path).path)
    assert record == {
        **{"sensor": "virtual", "decision": "no_decision", "is_live": False, "score": None, "reason": None},
        **{"error": str(caught.value), "time": record["time"], "device": "door-1", "shift": "night"},
    }


def test_processes_share_a_log_while_it_is_rotated(tmp_path):
    path, rotations = tmp_path / "audit.jsonl", 0
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path, device]) for device in "ab"]
    while any(writer.poll() is None for writer in writers):
        if path.exists() and path.stat().st_size > 1_000_000:
            rotations += 1
            path.rename(tmp_path / f"audit.jsonl.{rotations}")
        time.sleep(0.002)
    written = sorted((record["device"], record["number"]) for record in records(*tmp_path.iterdir()))
    assert rotations
    assert written == [(device, number) for device in "ab" for number in range(1500)]


def test_a_torn_record_does_not_spoil_the_next(tmp_path):
    path = tmp_path / "audit.jsonl"
    path.write_text('{"sensor": "vir')
    AuditLog(path).write({"sensor": "virtual"})
    assert json.loads(path.read_text().splitlines()[1])["sensor"] == "virtual"


@pytest.mark.parametrize("contents", [b"\x89PNG\r\n", b"PK\3\4", b"path,sensor\n", b'{"image": "AAAA"}'])
def test_another_kind_of_file_is_left_alone(tmp_path, contents):
    (tmp_path / "file").write_bytes(contents)
    with pytest.raises(SettingError, match="not an audit log"):
        AuditLog(tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == contents


def test_wrong_arguments(tmp_path):
    for path in (tmp_path, Path(__file__) / "audit.jsonl"):
        with pytest.raises(SettingError, match="Can't write the audit log"):
            AuditLog(path)
    for device in ("", "x" * 129, 7):
        with pytest.raises(SettingError, match="device id"):
            AuditLog(tmp_path / "audit.jsonl").write({}, device)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_an_error():
    with pytest.raises(OSError, match="No space"):
        AuditLog("/dev/full").write({"sensor": "virtual"})
    with pytest.raises(OSError, match="No space"):
        AuditLog("/dev/full").check()
