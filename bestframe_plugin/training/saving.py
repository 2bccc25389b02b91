"""Writing a model's folder."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from bestframe_plugin.arrays import Floats
from bestframe_plugin.errors import OutputError
from bestframe_plugin.files import write_whole
from bestframe_plugin.ranking.heads import KNOTS
from bestframe_plugin.ranking.model import FORMAT, HEADS_FILE, MANIFEST_FILE

_MARK = ".bestframe-model"  # in a folder that training may write to again


def prepare_folder(folder: Path, force: bool) -> None:
    """Make sure, before the work starts, that the model can be saved and that it replaces nothing but a model."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
        if names and not force and not (folder / _MARK).exists():
            raise OutputError(f"{folder} holds files that are not from `bestframe train`. Choose another, or --force.")
        (folder / _MARK).touch()
    except OSError as error:
        raise OutputError(f"Cannot write to {folder}: {error.strerror}.") from error


def save_model(
    folder: Path, heads: Mapping[str, Floats], networks: Mapping[str, bytes], signals: Sequence[str] = (), **facts: Any
) -> None:
    """`networks` maps file names to contents, and may be empty where `facts` name a `base`. The manifest goes last."""
    files = {**networks, HEADS_FILE: safetensors.numpy.save({k: np.ascontiguousarray(heads[k], "<f4") for k in heads})}
    manifest = {
        "format": FORMAT,
        **facts,
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        "signals": list(signals),
        "knots": KNOTS.tolist(),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in (*files.items(), (MANIFEST_FILE, json.dumps(manifest, indent=1).encode() + b"\n")):
            write_whole(folder / name, content)
    except OSError as error:
        raise OutputError(f"Cannot write to {folder}: {error.strerror}.") from error
