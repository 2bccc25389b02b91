"""A trained model's folder: a manifest, heads, and either its own networks or the name of the model that has them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal, Self

from safetensors import SafetensorError
from safetensors.numpy import load

from bestframe_plugin.arrays import Floats
from bestframe_plugin.assets import is_shipped_model, sha256_of, shipped_folder
from bestframe_plugin.errors import SetupError
from bestframe_plugin.features.backends import FACE_ONNX_FILE, ONNX_FILE, Weights
from bestframe_plugin.ranking.signals import signal_names

SHIPPED = {"small": "small-3", "large": "large-2"}
CANDID_MODEL = "candid-1"
NETWORKS_MODEL = "small-2"
"""The model of Ren et al. Its face network, trunk and transition network are the base of the others."""
MANIFEST_FILE = "manifest.json"
HEADS_FILE = "heads.safetensors"
FORMAT = 2

_MOST_MANIFEST_BYTES = 10**7

ModelChoice = str | PathLike[str]
"""`small`, `large`, or the folder that `bestframe train` wrote."""


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    name: str
    weights: Weights  # of its networks, which are its base's if it has one
    signals: tuple[str, ...]  # in the order of its curves
    heads: Mapping[str, Floats]

    @property
    def kind(self) -> Literal["small", "large", "candid"]:
        return "candid" if "candid.weights" in self.heads else "large" if "large.weights" in self.heads else "small"

    def without(self, *kinds: str) -> Self:
        """Less the heads that make it a model of these kinds."""
        return replace(self, heads={name: head for name, head in self.heads.items() if not name.startswith(kinds)})

    def with_candid_heads(self) -> Self:
        """Its own if it has any, and otherwise the shipped ones."""
        if self.kind == "candid":
            return self
        shipped = self.load(CANDID_MODEL)
        return replace(self, name=shipped.name, heads={**shipped.heads, **self.heads})

    @classmethod
    def load(cls, choice: ModelChoice = "small", *, verify: bool = False) -> Self:
        """Raises SetupError. A shipped model's files are hashed only with `verify`, since that slows every start."""
        name = SHIPPED.get(choice, choice) if isinstance(choice, str) else None
        shipped = name is not None and is_shipped_model(name)
        folder = shipped_folder("models") / str(name) if shipped else Path(choice)
        remedy = "Install bestframe again." if shipped else "Choose small, large, or a folder from `bestframe train`."
        try:
            with (folder / MANIFEST_FILE).open("rb") as file:
                manifest = json.loads(file.read(_MOST_MANIFEST_BYTES))
            signals, digests = tuple(manifest["signals"]), manifest["sha256"]
            if manifest["format"] > FORMAT or not set(signals) <= set(signal_names()):
                raise SetupError(f"The model in {folder} is for a newer bestframe. Upgrade, or train it again.")
            checked = digests if verify or not shipped else {}
            if damaged := [file for file, digest in checked.items() if sha256_of(folder / file) != digest]:
                raise SetupError(f"{', '.join(damaged)} in {folder} is missing or damaged. {remedy}")
            heads = load((folder / HEADS_FILE).read_bytes())
            if "base" in manifest:
                base = cls.load(manifest["base"])
                weights, signals, heads = (
                    base.weights,
                    signals if "curves" in heads else base.signals,
                    {**base.heads, **heads},
                )
            else:
                weights = Weights(folder, digests[ONNX_FILE], digests[FACE_ONNX_FILE])
            if len(heads["curves"]) != len(signals):
                raise ValueError("each signal has one curve")
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError, SafetensorError) as error:
            raise SetupError(f"There is no usable model in {folder}. {remedy}") from error
        return cls(folder.resolve().name, weights, signals, heads)
