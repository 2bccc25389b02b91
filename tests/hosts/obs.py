"""Running the real OBS Studio without a screen: `python -m tests.hosts.obs HOME STEPS`, in a private network namespace.

OBS fetches its list of streaming services at start-up, and no setting stops that. Written for Debian 12's OBS 29.
"""

import ctypes
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import av

TOLERANCE = 8  # frames: a quarter of a second, on a machine that is busy with other tests
_LAMP = {"color": 0xFFFF00FF, "width": 16, "height": 16}
_GLOBAL = """[General]
FirstRun=true
LastVersion=486539266
EnableAutoUpdates=false
ConfirmOnExit=false
WarnedAboutReplayBufferPausing=true
[Basic]
Profile=test
ProfileDir=test
SceneCollection=test
SceneCollectionFile=test
[BasicWindow]
PreviewEnabled=false
SysTrayEnabled=false
[OBSWebSocket]
FirstLoad=false
ServerEnabled=false
"""
_PROFILE = """[General]
Name=test
[Video]
BaseCX=320
BaseCY=180
OutputCX=320
OutputCY=180
FPSType=0
FPSCommon=30
AutoRemux={remux}
[Output]
Mode=Advanced
[AdvOut]
RecType=Standard
RecFilePath={folder}
RecFormat=mkv
RecEncoder=obs_x264
RecRB=true
RecRBTime=20
RecSplitFile=true
RecSplitFileType=Manual
"""


def record(home, takes, source, script, steps, remux=False, encoder=None, **settings):
    """Returns, once OBS has quit, the arguments that the script gave the command for each file.

    The encoder has OBS's default settings, but for those in `encoder`. A press also lights a lamp in the picture.
    """
    calls = home / "calls"
    spy = json.dumps(["sh", "-c", f'printf "%s\\n" "$@" >{calls}/$$; exec "$@"', "sh"])[1:-1]
    script.write_text(script.read_text().replace("local COMMAND = {", f"local COMMAND = {{{spy}, ", 1))
    calls.mkdir(parents=True)
    config = home / ".config/obs-studio"
    (profile := config / "basic/profiles/test").mkdir(parents=True)
    (config / "basic/scenes").mkdir()
    (config / "global.ini").write_text(_GLOBAL)
    (profile / "basic.ini").write_text(_PROFILE.format(folder=takes, remux=str(remux).lower()), "utf-8")
    (profile / "recordEncoder.json").write_text(json.dumps(encoder or {}))
    scripts = [
        {"path": str(Path(__file__).with_name("obs_driver.lua")), "settings": {}},
        {"path": str(script), "settings": {"hotkey": [{"key": "OBS_KEY_F9"}]} | settings},
    ]
    items = [{"name": name, "id": number, "visible": True} for number, name in enumerate(("clip", "lamp"), 1)]
    sources = [
        {"id": "ffmpeg_source", "name": "clip", "settings": {"local_file": str(source), "looping": True}},
        {"id": "color_source", "name": "lamp", "enabled": False, "settings": _LAMP},
        {"id": "scene", "name": "Scene", "settings": {"items": items}},
    ]
    scenes = {"name": "test", "current_scene": "Scene", "current_program_scene": "Scene", "sources": sources}
    (config / "basic/scenes/test.json").write_text(json.dumps(scenes | {"modules": {"scripts-tool": scripts}}))
    isolated = ["unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)]
    subprocess.run([*isolated, sys.executable, __file__, home, f"{steps} done"], check=True, timeout=200)
    return {Path(words[-1]): words for words in (call.read_text().splitlines() for call in calls.iterdir())}


def press_errors(video, arguments):
    """By how many frames each press that the script reported lies after the lighting of its lamp."""
    with av.open(str(video)) as container:
        corners = [frame.to_ndarray(format="rgb24")[4, 4] for frame in container.decode(video=0)]
    lit = [red > 200 and green < 60 and blue > 200 for red, green, blue in corners]
    seen = [frame for frame in range(1, len(lit)) if lit[frame] and not lit[frame - 1]]
    options = [word.partition("=") for word in arguments if word.startswith("--press")]
    reported = [int(value) if name == "--press" else len(lit) - 1 - int(value) for name, _, value in options]
    return [press - lamp for press, lamp in zip(reported, seen, strict=True)]


def _run(home, steps):
    (home / "run").mkdir(mode=0o700)
    screen = ["Xvfb", "-displayfd", "1", "-screen", "0", "1024x768x24", "-nolisten", "tcp", "-nolisten", "unix"]
    with subprocess.Popen(screen, stdout=subprocess.PIPE, text=True) as xvfb, (home / "obs.log").open("w") as log:
        display = f":{xvfb.stdout.readline().strip()}"
        # A clean PATH, or OBS's own Python would take its prefix from the virtual environment.
        env = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": home, "XDG_RUNTIME_DIR": home / "run"}
        env |= {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "LIBGL_ALWAYS_SOFTWARE": "1", "STEPS": steps}
        options = ["--multi", "--disable-missing-files-check", "--profile", "test", "--collection", "test"]
        obs = subprocess.Popen(["obs", *options], env=env, stdout=log, stderr=log)
        try:
            deadline, events = time.monotonic() + 120, home / "events"
            while not (events.exists() and "done" in events.read_text()):
                assert obs.poll() is None and time.monotonic() < deadline, (home / "obs.log").read_text()[-2000:]
                time.sleep(0.1)
            _close_window(display)
            assert obs.wait(60) == 0
        finally:
            obs.kill()
            xvfb.terminate()


class _ClientMessage(ctypes.Structure):
    _fields_ = (
        *(("type", ctypes.c_int), ("serial", ctypes.c_ulong), ("sent", ctypes.c_int), ("display", ctypes.c_void_p)),
        *(("window", ctypes.c_ulong), ("kind", ctypes.c_ulong), ("format", ctypes.c_int), ("data", ctypes.c_long * 24)),
    )


def _close_window(name):
    """As a user quits. SIGTERM would not unload the scripts, and SIGINT sometimes hangs."""
    x = ctypes.CDLL("libX11.so.6")
    x.XOpenDisplay.restype = ctypes.c_void_p
    x.XDefaultRootWindow.restype = x.XInternAtom.restype = ctypes.c_ulong
    display = ctypes.c_void_p(x.XOpenDisplay(name.encode()))
    root, parent = ctypes.c_ulong(x.XDefaultRootWindow(display)), ctypes.c_ulong()
    windows, count = ctypes.POINTER(ctypes.c_ulong)(), ctypes.c_uint()
    x.XQueryTree(display, root, *map(ctypes.byref, (root, parent, windows, count)))
    for window in map(ctypes.c_ulong, windows[: count.value]):
        x.XFetchName(display, window, ctypes.byref(title := ctypes.c_char_p()))
        if b"Profile: test" in (title.value or b""):
            event = _ClientMessage(type=33, window=window, format=32, kind=x.XInternAtom(display, b"WM_PROTOCOLS", 0))
            event.data[0] = x.XInternAtom(display, b"WM_DELETE_WINDOW", 0)
            x.XSendEvent(display, window, 0, ctypes.c_long(0), ctypes.byref(event))
    x.XCloseDisplay(display)


if __name__ == "__main__":
    _run(Path(sys.argv[1]), sys.argv[2])
