"""A trained model's folder: a manifest, heads, and either its own networks or the name of the model that has them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from safetensors import SafetensorError
from safetensors.numpy import load

from bestframe_plugin.assets import sha256_of, shipped_folder
from bestframe_plugin.errors import SetupError
from bestframe_plugin.results import Array
from bestframe_plugin.scoring.backends import FACE_ONNX_FILE, ONNX_FILE
from bestframe_plugin.scoring.features import EXTRACTOR_VERSION
from bestframe_plugin.scoring.signals import SIGNALS

SHIPPED = {"small": "small-2", "large": "large-1"}
CANDID_MODEL = "candid-1"
MANIFEST_FILE = "manifest.json"
HEADS_FILE = "heads.safetensors"
FORMAT = 2

_MOST_MANIFEST_BYTES = 10**7

ModelChoice = str | PathLike[str]
"""`small`, `large`, or the folder that `bestframe train` wrote."""


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    name: str
    folder: Path  # where its networks are, which is its base's folder if it has one
    networks_sha256: str
    heads: Mapping[str, Array]

    @property
    def is_large(self) -> bool:
        return "large.weights" in self.heads

    @property
    def is_candid(self) -> bool:
        return "candid.weights" in self.heads

    @classmethod
    def load(cls, choice: ModelChoice = "small", *, verify: bool = False) -> Self:
        """Raises SetupError. A shipped model's files are hashed only with `verify`, since that slows every start."""
        name = SHIPPED.get(choice, choice) if isinstance(choice, str) else None
        shipped = name in (*SHIPPED.values(), CANDID_MODEL)
        folder = shipped_folder("models") / str(name) if shipped else Path(choice)
        remedy = "Install bestframe again." if shipped else "Choose small, large, or a folder from `bestframe train`."
        try:
            with (folder / MANIFEST_FILE).open("rb") as file:
                manifest = json.loads(file.read(_MOST_MANIFEST_BYTES))
            made_for = manifest["format"], manifest["extractor_version"], manifest["signals"]
            if made_for != (FORMAT, EXTRACTOR_VERSION, list(SIGNALS)):
                raise SetupError(f"The model in {folder} is for another version of bestframe. Train it again.")
            checked = manifest["sha256"] if verify or not shipped else {}
            if damaged := [file for file, digest in checked.items() if sha256_of(folder / file) != digest]:
                raise SetupError(f"{', '.join(damaged)} in {folder} is missing or damaged. {remedy}")
            heads = load((folder / HEADS_FILE).read_bytes())
            if "base" in manifest:
                base = cls.load(manifest["base"])
                return cls(folder.resolve().name, base.folder, base.networks_sha256, {**base.heads, **heads})
            networks = manifest["sha256"][ONNX_FILE] + manifest["sha256"][FACE_ONNX_FILE]
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError, SafetensorError) as error:
            raise SetupError(f"There is no usable model in {folder}. {remedy}") from error
        return cls(folder.resolve().name, folder, networks, heads)
