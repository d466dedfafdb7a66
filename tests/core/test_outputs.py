import errno
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from fpad_sdk import SettingError
from fpad_sdk._support import outputs
from fpad_sdk._support.atomic import write_lock
from fpad_sdk._support.outputs import LIVDET_SCORES, MODEL, SCORES, check_outputs, open_output, write_output
from fpad_sdk.model.file import STARTER

KINDS = [kind for kind in vars(outputs).values() if isinstance(kind, outputs.OutputKind)]
USERS_FILES = {
    "a manifest": b"path,sensor,label\na.png,virtual,live\n",
    "a capture": b"\x89PNG\r\n\x1a\n" + bytes(100),
    "a raw frame of digits": b"1" * 9000,
    "a list of numbered files": b"1\n2\n3.png\n",
    "a page": b"<!DOCTYPE html>\n<html><head><title>Notes</title></head></html>",
    "settings": b'{\n  "readers": {\n    "door": 3\n  }\n}\n',
    "an archive": b"PK\x03\x04" + bytes(26) + b"word/document.xml",
    "annotated scores": b"claimed_id,test_label,is_bonafide,attack_type,score,notes\r\n",
}


@pytest.mark.parametrize("what", USERS_FILES)
def test_no_output_replaces_a_users_file_whatever_its_name(tmp_path, what):
    (tmp_path / "file").write_bytes(USERS_FILES[what])
    (tmp_path / "scores.txt").symlink_to(tmp_path / "file")
    for kind in KINDS:
        with pytest.raises(SettingError, match=r"scores\.txt exists and is not"):
            write_output(tmp_path / "scores.txt", kind, "50\n")
    assert (tmp_path / "file").read_bytes() == USERS_FILES[what]


def test_only_a_model_replaces_a_model(tmp_path):
    path = shutil.copy(STARTER, tmp_path / "out.csv")
    assert [kind for kind in KINDS if kind.describes(path)] == [MODEL]


@pytest.mark.parametrize("earlier", ["", "-1000\n100\n0\n", "-1000\n7\n" * 20_001])
def test_an_empty_file_or_an_earlier_output_is_replaced(tmp_path, earlier):
    (tmp_path / "out").write_text(earlier)
    write_output(tmp_path / "out", LIVDET_SCORES, "50\n")
    assert (tmp_path / "out").read_text() == "50\n"


def test_an_input_a_folder_and_one_name_for_two_outputs_are_refused(tmp_path):
    listing = tmp_path / "listing"
    listing.write_text("1\n2\n")
    with pytest.raises(SettingError, match="one of the inputs"):
        check_outputs((listing, LIVDET_SCORES), inputs=[None, tmp_path / "missing", listing])
    for path in (tmp_path, listing / "below"):
        with pytest.raises(SettingError, match="Can't write to"):
            check_outputs((path, SCORES))
    with pytest.raises(SettingError, match="Two outputs"):
        check_outputs((tmp_path / "new", SCORES), (None, SCORES), (tmp_path / "." / "new", MODEL))


def test_a_full_disk_is_named_and_leaves_the_earlier_file_alone(tmp_path):
    (tmp_path / "out").write_text("7\n")
    with pytest.raises(SettingError, match="out: No space left"), open_output(tmp_path / "out", LIVDET_SCORES) as file:
        file.write(b"50\n")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "7\n")]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    end = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_output(tmp_path / "pipe", LIVDET_SCORES, "50\n")
    assert os.read(end, 10) == b"50\n"
    os.close(end)


COUNTER = """
import os, sys, filelock
from pathlib import Path
from fpad_sdk._support.atomic import write_lock

path = Path(sys.argv[1])
with write_lock(path):  # Imports all that it needs, which another user may be unable to read.
    os.umask(0o077)
if os.getuid() == 0:
    os.setuid(int(sys.argv[2]))
print(flush=True)
input()
for _ in range(300):
    with write_lock(path):
        path.write_text(str(int(path.read_text()) + 1))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs users and links")
def test_writers_take_turns_by_any_path_and_as_any_user_and_leave_no_lock():
    with tempfile.TemporaryDirectory() as name:
        count, link = Path(name, "count"), Path(name, "link")
        count.write_text("0")
        link.symlink_to(count)
        for path in (count.parent, count):
            path.chmod(0o777)
        writers = []
        for user, path in enumerate([count, link, "count"], 60_001):
            command = [sys.executable, "-c", COUNTER, path, str(user)]
            writers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=name))
            writers[-1].stdout.readline()
        for writer in writers:
            os.write(writer.stdin.fileno(), b"\n")
        for writer in writers:
            writer.communicate(timeout=60)
        assert (count.read_text(), {*count.parent.iterdir()}) == ("900", {count, link})


def test_a_failed_writer_leaves_no_lock_and_a_killed_ones_is_cleared(tmp_path):
    (tmp_path / ".model.lock").touch()
    with pytest.raises(KeyError), write_lock(tmp_path / "model"):
        raise KeyError
    assert not list(tmp_path.iterdir())
