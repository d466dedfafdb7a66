"""Compiling libfpad for this Python environment, with cffi's embedding mode."""

import os
import re
import shlex
import site
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path

from fpad_sdk._support import extras
from fpad_sdk._support.outputs import OutputKind, check_outputs, write_output
from fpad_sdk.errors import SettingError

_SOURCES = Path(__file__).parent
_OUTPUTS = {
    "libfpad.so": OutputKind("the library of `fpad build-c`", rb"\x7fELF.*fpad_is_live"),
    "fpad.h": OutputKind("the header of `fpad build-c`", rb"/\* Fingerprint presentation.*#define FPAD_H"),
    "fpad.pc": OutputKind("the pkg-config file of `fpad build-c`", rb"prefix=[^\n]*\n\nName: fpad\n"),
}

_PRIVATE_DECLARATIONS = """
void set_error(const char *);
void start_failed(const char *);
extern "Python" uintptr_t open_engine(const char *);
extern "Python" int score_pixels(uintptr_t, const uint8_t *, int, int, int, const char *, fpad_result *);
extern "Python" int score_encoded(uintptr_t, const uint8_t *, size_t, const char *, fpad_result *);
extern "Python" int score_touch(uintptr_t, const uint8_t *const *, int, int, int, int, const char *, fpad_result *);
extern "Python" void close_engine(uintptr_t);
"""

# Compiled into the library, since it must report an SDK that can't be imported.
_START_UP = """
import os, site, sys
from _libfpad import ffi, lib

library_path = os.environ.get("LD_LIBRARY_PATH")
try:
    sys.path[:0] = folders = {folders!a}
    for folder in folders:
        site.addsitedir(folder)
    from fpad_sdk.hosts.c_library.calls import Calls

    Calls(ffi, lib)
except BaseException as error:
    lib.start_failed(ascii(error).encode())
# Importing OpenCV extends this variable, which the host's child processes would inherit.
if library_path is None:
    os.environ.pop("LD_LIBRARY_PATH", None)
else:
    os.environ["LD_LIBRARY_PATH"] = library_path
"""

_PKG_CONFIG = """\
prefix={prefix}

Name: fpad
Description: Fingerprint presentation attack detection
Version: {version}
Cflags: -I${{prefix}}
Libs: -L${{prefix}} -Wl,-rpath,${{prefix}} -lfpad
"""


def build_library(folder: str | os.PathLike[str]) -> list[Path]:
    """Write libfpad.so, fpad.h and fpad.pc, and return their paths.

    The library runs the Python environment that built it. A running host keeps the copy that it has loaded.
    """
    extras.require("embed")
    if sys.platform != "linux":
        raise SettingError("The C library can be built on Linux alone. Use `fpad serve`, and call it over HTTP.")
    folder = Path(folder).resolve()
    check_outputs(*((folder / name, kind) for name, kind in _OUTPUTS.items()))
    header = (_SOURCES / "fpad.h").read_text()
    files = {
        "libfpad.so": _compile(header),
        "fpad.h": header.encode(),
        "fpad.pc": os.fsencode(_PKG_CONFIG.format(prefix=_escaped(folder), version=version("fpad-sdk"))),
    }
    for name, content in files.items():
        write_output(folder / name, _OUTPUTS[name], content)
    return [folder / name for name in files]


def _escaped(folder: Path) -> str:
    return re.sub(r"""([\s"'#\\])""", r"\\\1", str(folder))


def _write_source(header: str, path: Path) -> None:
    from cffi import FFI

    ffi = FFI()
    # cffi reads no preprocessor conditionals, and needs only the types.
    ffi.cdef(header[header.index("#define FPAD_MAX_FINGERS") : header.index("typedef struct fpad_engine")])
    ffi.cdef(_PRIVATE_DECLARATIONS)
    python = "".join(f"\\{byte:03o}" for byte in os.fsencode(sys.executable))
    ffi.set_source("_libfpad", f'#define FPAD_PYTHON "{python}"\n{(_SOURCES / "fpad.c").read_text()}')
    ffi.embedding_init_code(_START_UP.format(folders=_extra_folders()))
    with redirect_stdout(None):  # It announces what it writes.
        ffi.emit_c_code(str(path))


def _extra_folders() -> list[str]:
    """What the environment's variables add to `sys.path` now. The library reads none of them."""
    named = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), site.getusersitepackages()]
    folders = [os.path.abspath(name) for name in named if name]  # noqa: PTH100 - as `site` does, without resolving links
    return [folder for folder in folders if folder in sys.path]


def _compile(header: str) -> bytes:
    include = Path(sysconfig.get_path("include"))
    # A relocated Python, such as uv's or conda's, may still name the folder that it was built for.
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so"
    candidates = [Path(sysconfig.get_config_var("LIBDIR"), name), Path(sys.base_prefix, "lib", name)]
    libpython = next((path for path in candidates if path.exists()), None)
    if libpython is None or not (include / "Python.h").exists():
        raise SettingError(
            f"The C library needs Python's headers in {include} and its shared library {candidates[0]}. Install "
            "your system's python3-dev, or use a Python that was built with --enable-shared."
        )
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with tempfile.TemporaryDirectory() as scratch:
        code, library = Path(scratch, "libfpad.c"), Path(scratch, "libfpad.so")
        _write_source(header, code)
        command: list[str | Path] = [
            *(*compiler, "-shared", "-fPIC", "-O2", "-pthread", "-fvisibility=hidden"),
            *("-I", include, "-I", _SOURCES, code, "-o", library, libpython, "-ldl", "-lm"),
            *("-Xlinker", f"-rpath={libpython.parent}", "-Wl,-soname,libfpad.so"),
            "-Wl,-z,nodelete",  # Python can't be unloaded, so dlclose must leave the library in place.
        ]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
        except FileNotFoundError as error:
            raise SettingError(f"There is no C compiler '{compiler[0]}'. Install gcc, or name one in CC.") from error
        except subprocess.CalledProcessError as error:
            raise SettingError(f"'{compiler[0]}' failed to build the C library:\n{error.stderr.strip()}") from error
        return library.read_bytes()
