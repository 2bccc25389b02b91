"""Installing the hosts' scripts, each stamped with the command that starts this copy of bestframe."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

from bestframe_plugin.assets import data_folder, shipped_folder
from bestframe_plugin.errors import OutputError, os_errors_as
from bestframe_plugin.files import write_whole
from bestframe_plugin.outputs.markers.resolve_lua import lua_string, store_spellings

_OURS = b"Installed by `bestframe install`"
_VARIABLES = ("BESTFRAME_CACHE", "BESTFRAME_DATA", "BESTFRAME_MODELS", "HF_HOME")
_FIRST_BLENDER = (3, 4)
_RESOLVE_MENU = {
    "Mark timeline": "timeline",
    "Mark current clip": "clip",
    "Mark selected pool clips": "pool",
    "Best of bin": "best",
    "Export marked frames": "export",
}


def resolve_folder(scripts: Path | None = None) -> Path:
    """Ours, inside Resolve's Scripts folder. What is under `Utility` is listed on every page."""
    default = {
        "darwin": Path.home() / "Library/Application Support/Blackmagic Design/DaVinci Resolve",
        "win32": Path(os.environ.get("APPDATA", ""), "Blackmagic Design/DaVinci Resolve/Support"),
    }.get(sys.platform, Path.home() / ".local/share/DaVinciResolve")
    return (scripts or default / "Fusion/Scripts") / "Utility/bestframe"


def blender_folders() -> list[Path]:
    """The add-on folder of each version of Blender that has settings here."""
    settings = {
        "darwin": Path.home() / "Library/Application Support/Blender",
        "win32": Path(os.environ.get("APPDATA", ""), "Blender Foundation/Blender"),
    }.get(sys.platform) or platformdirs.user_config_path("blender")
    versions = [path for path in sorted(settings.glob("*")) if re.fullmatch(r"\d+\.\d+", path.name)]
    return [path / "scripts/addons" for path in versions if tuple(map(int, path.name.split("."))) >= _FIRST_BLENDER]


def obs_folder() -> Path:
    return data_folder() / "obs"


def obs_log() -> Path:
    return obs_folder() / "bestframe.log"


def resolve_scripts(options: Sequence[str] = ()) -> dict[str, str]:
    """Each file's name and text. A menu script cannot find a file beside itself, so each is a whole copy."""
    stills = Path(platformdirs.user_pictures_dir(), "bestframe")
    values = {"COMMAND": ascii([*_command("resolve-job"), *options]), "STILLS": ascii(str(stills))}
    scripts = {
        f"{name}.py": _stamped("resolve_script/menu.py", values | {"ACTION": ascii(action)})
        for name, action in _RESOLVE_MENU.items()
    }
    store = {"STORES": "{" + ", ".join(map(lua_string, store_spellings())) + "}"}
    return scripts | {"Apply saved markers.lua": _stamped("resolve_script/apply.lua", store)}


def obs_scripts() -> dict[str, str]:
    command = "{" + ", ".join(map(lua_string, _command("obs-job"))) + "}"
    obs_folder().mkdir(parents=True, exist_ok=True)
    values = {"COMMAND": command, "LOG": lua_string(str(obs_log()))}
    return {"bestframe.lua": _stamped("obs_script/bestframe.lua", values)}


def blender_scripts(options: Sequence[str] = ()) -> dict[str, str]:
    values = {"COMMAND": ascii([*_command("blender-job"), *options])}
    return {"bestframe_markers.py": _stamped("blender_addon/bestframe_markers.py", values)}


def install(folder: Path, scripts: Mapping[str, str]) -> list[Path]:
    paths = [folder / name for name in scripts]
    with os_errors_as(OutputError, f"Cannot write in {folder}", "Choose another with --folder."):
        for path in paths:
            if path.exists() and not _is_ours(path):
                raise OutputError(f"{path} is not bestframe's own script. Move it away first.")
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            write_whole(path, scripts[path.name].encode())
    return paths


def uninstall(folder: Path) -> list[Path]:
    """Removes our scripts, and the folder if that leaves it empty."""
    with os_errors_as(OutputError, f"Cannot remove the scripts in {folder}"):
        ours = [path for path in sorted(folder.glob("*")) if path.suffix in (".py", ".lua") and _is_ours(path)]
        for path in ours:
            path.unlink()
    if ours and folder.name == "bestframe":
        with suppress(OSError):
            folder.rmdir()
    return ours


def _command(name: str) -> list[str]:
    settings = [f"--set={key}={Path(value).absolute()}" for key in _VARIABLES if (value := os.environ.get(key))]
    return [sys.executable, "-P", "-m", "bestframe_plugin", name, *settings]


def _stamped(source: str, values: Mapping[str, str]) -> str:
    folder, name = source.split("/")
    text = (shipped_folder(folder) / name).read_text("utf-8")
    text = re.sub(rf"(?m)^((?:local )?({'|'.join(values)}) = ).*$", lambda line: line[1] + values[line[2]], text)
    comment = "#" if name.endswith(".py") else "--"
    return f"{comment} {_OURS.decode()}, which replaces this file whenever it is run.\n{text}"


def _is_ours(path: Path) -> bool:
    return path.is_file() and _OURS in path.read_bytes().partition(b"\n")[0]
