"""Runs before a frozen host's script, and lets its executable serve as a worker process."""


# A function, since the host's script will run in this namespace.
def _fpad_worker() -> None:
    import runpy
    import sys

    flag = "--fpad-worker"
    if sys.argv[1:2] == [flag]:
        del sys.argv[1]
        runpy.run_module("fpad_sdk._support.worker_main", run_name="__main__")
        sys.exit()
    vars(sys)["fpad_worker_command"] = [sys.executable, flag]


_fpad_worker()
del _fpad_worker
