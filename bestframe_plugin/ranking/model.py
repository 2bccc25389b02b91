"""A trained model's folder: a manifest, heads, and any networks of its own."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from safetensors import SafetensorError
from safetensors.numpy import load

from bestframe_plugin.arrays import Floats
from bestframe_plugin.assets import is_shipped_model, sha256_of, shipped_folder
from bestframe_plugin.errors import SetupError
from bestframe_plugin.features.networks import FACE_ONNX_FILE, LANDMARKS_SHA256, MANIFEST_FILE, ONNX_FILE, Networks
from bestframe_plugin.ranking.signals import signal_names

SHIPPED = {"small": "small-4", "large": "large-3"}
CANDID_MODEL = "candid-1"
REN_MODEL = "small-2"
"""The model of Ren et al. Its face network and its transition network serve the others too."""
HEADS_FILE = "heads.safetensors"
FORMAT = 3

_MOST_MANIFEST_BYTES = 10**7
# Manifests before format 3 named only their own networks, and were run with these.
_EARLIER_SCENE = "0b322584856ed59a7ea3fe06b57eb09b532de652b57a68401dbc1745b0457163"
_EARLIER_FINALIST = "61bc7a412feaae194b2e1a8e3942b90cc4749db54664201b1a4c5a54e423ecbf"

ModelChoice = str | PathLike[str]
"""`small`, `large`, or the folder that `bestframe train` wrote."""


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    name: str
    networks: Networks
    signals: tuple[str, ...]  # in the order of its curves
    heads: Mapping[str, Floats]

    @property
    def kind(self) -> Literal["small", "large", "candid"]:
        return "candid" if "candid.weights" in self.heads else "large" if "large.weights" in self.heads else "small"

    def without(self, *kinds: str) -> Self:
        """Less the heads that make it a model of these kinds."""
        return replace(self, heads={name: head for name, head in self.heads.items() if not name.startswith(kinds)})

    @property
    def quick(self) -> Self:
        """Without the networks that are too slow for every frame that the search reads."""
        return replace(self.without("large", "candid"), networks=replace(self.networks, finalist=None))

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
            base = cls.load(manifest["base"]) if "base" in manifest else None
            if base:
                signals = signals if "curves" in heads else base.signals
                heads = {**base.heads, **heads}
            hashes = manifest["networks"] if manifest["format"] >= 3 else _earlier_networks(digests, heads, base)
            networks = _networks(hashes, {sha256: folder / file for file, sha256 in digests.items()}, base, folder)
            if len(heads["curves"]) != len(signals):
                raise ValueError("each signal has one curve")
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError, SafetensorError) as error:
            raise SetupError(f"There is no usable model in {folder}. {remedy}") from error
        return cls(folder.resolve().name, networks, signals, heads)


def _earlier_networks(digests: Mapping[str, str], heads: Mapping[str, Floats], base: Model | None) -> dict[str, str]:
    if base:
        hashes = base.networks.hashes()
    else:
        own = {"ranker": digests[ONNX_FILE], "face": digests[FACE_ONNX_FILE]}
        hashes = own | {"scene": _EARLIER_SCENE, "landmarks": LANDMARKS_SHA256}
    return hashes | ({"finalist": _EARLIER_FINALIST} if "readout" in heads else {})


def _networks(hashes: Mapping[str, Any], own: Mapping[str, Path], base: Model | None, folder: Path) -> Networks:
    inherited = {network.sha256: network.path for network in base.networks.by_role().values()} if base else {}
    try:
        return Networks.named(hashes, {**inherited, **own})
    except LookupError as error:
        message = f"The model in {folder} needs a network that this bestframe lacks. Upgrade, or train it again."
        raise SetupError(message) from error
