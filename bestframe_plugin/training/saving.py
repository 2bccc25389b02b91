"""Writing a model's folder."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from bestframe_plugin.arrays import Floats
from bestframe_plugin.errors import OutputError, os_errors_as
from bestframe_plugin.features.networks import FACE_ONNX_FILE, MANIFEST_FILE, ONNX_FILE, Networks
from bestframe_plugin.files import write_whole
from bestframe_plugin.ranking.heads import KNOTS
from bestframe_plugin.ranking.model_spec import FORMAT, HEADS_FILE

_MARK = ".bestframe-model"  # in a folder that training may write to again


def prepare_folder(folder: Path, force: bool) -> None:
    """Make sure, before the work starts, that the model can be saved and that it replaces nothing but a model."""
    with os_errors_as(OutputError, f"Cannot write to {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
        if names and not force and not (folder / _MARK).exists():
            raise OutputError(f"{folder} holds files that are not from `bestframe train`. Choose another, or --force.")
        (folder / _MARK).touch()


def save_model(
    folder: Path,
    heads: Mapping[str, Floats],
    networks: Networks,
    signals: Sequence[str] = (),
    own_files: Mapping[str, bytes] | None = None,
    **facts: Any,
) -> None:
    """`own_files` are those of a ranker and a face network, which take the place of the ones in `networks`.

    `facts` may name a `base` model, whose heads it adds to. The manifest goes last.
    """
    stored = safetensors.numpy.save({name: np.ascontiguousarray(head, "<f4") for name, head in heads.items()})
    files = {**(own_files or {}), HEADS_FILE: stored}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    own = {"ranker": digests[ONNX_FILE], "face": digests[FACE_ONNX_FILE]} if own_files else {}
    manifest = {
        "format": FORMAT,
        **facts,
        "networks": networks.hashes() | own,
        "sha256": digests,
        "signals": list(signals),
        "knots": KNOTS.tolist(),
    }
    with os_errors_as(OutputError, f"Cannot write to {folder}"):
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in (*files.items(), (MANIFEST_FILE, json.dumps(manifest, indent=1).encode() + b"\n")):
            write_whole(folder / name, content)
