"""`bestframe doctor`."""

import os
import platform
import shutil
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version

import click

from bestframe_plugin.cli import console
from bestframe_plugin.errors import explain


class _Note(Exception):
    """Worth knowing, but no obstacle to picking."""


@click.command()
@console.debug_option
def doctor() -> None:
    """Say what is installed, what will be used, and how to fix what is missing.

    Nothing is fetched or changed. The exit status is 1 if something stops `pick` from working.

    \b
    Examples:
      bestframe doctor
    """
    checks: dict[str, Callable[[], str]] = {
        "bestframe": _package,
        "decoder": _decoder,
        "model": _model,
        "device": _device,
        "faces": _faces,
        "cache": _cache,
        "ffmpeg": _ffmpeg,
    }
    healthy = True
    for name, check in checks.items():
        try:
            state, text = "ok", check()
        except _Note as note:
            state, text = "note", str(note)
        except ImportError as error:
            state, text = "PROBLEM", f"A library does not load ({error}). Install bestframe again in a new environment."
        except Exception as error:
            state, text = "PROBLEM", explain(error)
        healthy &= state != "PROBLEM"
        console.answer(f"{state:<8}{name:<11}{text}")
    sys.exit(int(not healthy))


def _package() -> str:
    return (
        f"{version('bestframe-plugin')} on Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    )


def _decoder() -> str:
    from bestframe_plugin.cores import usable_cores
    from bestframe_plugin.video.containers.container import library_versions

    return f"{library_versions()}, OpenCV {import_module('cv2').__version__}; {usable_cores()} cores"


def _model() -> str:
    from bestframe_plugin.features.siglip import has_packages
    from bestframe_plugin.ranking.model import Model
    from bestframe_plugin.ranking.model_spec import CANDID_MODEL, SHIPPED

    models = [Model.load(name, verify=True) for name in (*SHIPPED, CANDID_MODEL)]
    large = "" if has_packages() else "; --model large needs the `large` extra"
    return f"{', '.join(model.name for model in models)}, in {models[0].networks.scene.path.parents[1]}{large}"


def _device() -> str:
    from bestframe_plugin.errors import SetupError
    from bestframe_plugin.features.devices import gpu_in_sight, load_gpu, own_gpu
    from bestframe_plugin.search.engine import load_engine
    from bestframe_plugin.video.hardware import decoder_fault

    (engine := load_engine("cpu", faces=False)).warm_up()
    used = f"--device auto will use {engine.backend.name}"
    if not gpu_in_sight():
        return used
    try:
        backend = load_gpu(engine.model.networks, own_gpu())
    except SetupError as error:
        raise _Note(f"{used}. {error}") from error
    used += f", and {backend.name} for long jobs and SigLIP 2"
    if not (backend.gpu and backend.gpu.decoder):
        return f"{used}, with decoding on the CPU"
    if fault := decoder_fault(backend.gpu):
        raise _Note(f"{used}, but with decoding on the CPU. {fault}")
    return f"{used}, with its own decoder, which passed a trial on H.264"


def _faces() -> str:
    from bestframe_plugin import assets
    from bestframe_plugin.features.onnx import OnnxNetwork

    folder = assets.require_face_models()
    for name in (assets.DETECTOR, assets.MESH, assets.IRIS):
        OnnxNetwork(folder / name).load()
    return f"MediaPipe's models on ONNX Runtime {version('onnxruntime')}, in {folder}"


def _cache() -> str:
    from bestframe_plugin.features import cache, cache_entries

    folder, limit = cache_entries.features_folder().absolute(), cache.limit_bytes()
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise _Note(
            f"{folder} cannot be written, so nothing is kept between runs. Set BESTFRAME_CACHE to another folder."
        )
    used = sum(status.st_size for _, status in cache_entries.cached_files())
    return f"{used / 1e6:.0f} of {limit / 1e6:.0f} MB used, in {folder}"


def _ffmpeg() -> str:
    return f"{shutil.which('ffmpeg') or 'not on PATH'}; only `embed` uses it"
