"""On a process's PYTHONPATH, this gives its workers real faults, each while a file in $FAULTS asks for it."""

import ctypes
import os
import sys
import time
from pathlib import Path


def _fault(name):
    return Path(os.environ["FAULTS"], name).exists()


def _audit(event, arguments):
    if event == "import" and arguments[0] == "bestframe_plugin.video.containers.container":
        _break_opening()


def _break_opening():
    import av

    def opened(file, *rest, real=av.open, **options):
        name = Path(str(file)).name
        if name.startswith("video") and isinstance(file, str):  # an upload, which tells by its last bytes
            name = Path(file).read_bytes()[-5:].decode("latin-1")
        while "hold" in name and _fault("hold"):
            Path(os.environ["FAULTS"], f"held-{os.getpid()}").touch()
            time.sleep(0.02)
        if "crash" in name and _fault("crash"):
            ctypes.string_at(0)
        if "hang" in name and _fault("hang"):
            ctypes.PyDLL(None).sleep(3600)  # which keeps the interpreter's lock
        return real(file, *rest, **options)

    opened.__doc__, av.open = av.open.__doc__, opened


def _fsync(descriptor, real=os.fsync):
    while _fault("slow"):
        time.sleep(0.05)
    real(descriptor)


if "--multiprocessing-fork" in sys.orig_argv:
    sys.addaudithook(_audit)
    os.fsync = _fsync
    while _fault("slow-start"):
        Path(os.environ["FAULTS"], "starting").touch()
        time.sleep(0.05)
