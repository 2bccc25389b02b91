"""Which model was chosen. A name or a folder is resolved here, once, and nothing later looks at the name."""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from safetensors import SafetensorError, safe_open

from bestframe_plugin.assets import shipped_folder
from bestframe_plugin.errors import OptionError, SetupError
from bestframe_plugin.features.networks import FACE_ONNX_FILE, LANDMARKS_SHA256, MANIFEST_FILE, ONNX_FILE, Networks
from bestframe_plugin.ranking.signals import signal_names
from bestframe_plugin.results import Mode

SHIPPED = {"small": "small-4", "large": "large-3"}
CANDID_MODEL = "candid-1"
REN_MODEL = "small-2"
"""The model of Ren et al. Its face network and its transition network serve the others too."""
HEADS_FILE = "heads.safetensors"
FORMAT = 3

Kind = Literal["small", "large", "candid"]

UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError, SafetensorError)
"""What reading a folder raises when it holds no model, or a damaged one."""

_MOST_MANIFEST_BYTES = 10**7
# Manifests before format 3 named only their own networks, and were run with these.
_EARLIER_SCENE = "0b322584856ed59a7ea3fe06b57eb09b532de652b57a68401dbc1745b0457163"
_EARLIER_FINALIST = "61bc7a412feaae194b2e1a8e3942b90cc4749db54664201b1a4c5a54e423ecbf"


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """All that a model's manifest says, without its weights. `str` gives the text that finds it from any folder."""

    choice: str
    is_shipped: bool
    folder: Path
    kind: Kind
    networks: Networks
    signals: tuple[str, ...]  # in the order of its curves
    base: "ModelSpec | None"  # whose heads it adds to
    manifest_sha256: str  # which covers every file, since the manifest has their hashes
    file_hashes: Mapping[str, str] = field(compare=False, repr=False)

    @staticmethod
    def of(choice: "ModelChoice" = "small") -> "ModelSpec":
        """Raises SetupError."""
        if isinstance(choice, ModelSpec):
            return choice
        if isinstance(choice, str) and is_shipped_name(choice):
            return _shipped(choice)
        folder = Path(choice).absolute()
        return _read(str(folder), folder, is_shipped=False)

    def __str__(self) -> str:
        return self.choice

    def __reduce__(self) -> tuple[Callable[[str], "ModelSpec"], tuple[str]]:
        """It travels as its text, since another machine keeps the shipped networks in another place."""
        return ModelSpec.of, (self.choice,)

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def uses_siglip(self) -> bool:
        return self.kind == "large"

    @property
    def for_default_mode(self) -> "ModelSpec":
        """Itself, or the model that a candid one was fitted on."""
        return (self.base or ModelSpec.of()) if self.kind == "candid" else self

    def check_mode(self, mode: Mode) -> None:
        check_kind(self.name, self.kind, mode)


ModelChoice = str | PathLike[str] | ModelSpec
"""`small`, `large`, a shipped model's own name such as `small-2`, or the folder that `bestframe train` wrote."""


def check_kind(name: str, kind: Kind, mode: Mode) -> None:
    if kind == "candid" and mode != "candid":
        raise OptionError(f"The model {name} works only in candid mode. Add --mode candid, or choose another model.")


def is_shipped_name(text: str) -> bool:
    """Whether `--model` names one of the package's own. Any other text is a folder."""
    return text in SHIPPED or text in _shipped_names()


def remedy(is_shipped: bool) -> str:
    return "Install bestframe again." if is_shipped else "Choose small, large, or a folder from `bestframe train`."


def unusable(folder: Path, is_shipped: bool) -> SetupError:
    return SetupError(f"There is no usable model in {folder}. {remedy(is_shipped)}")


@cache
def _shipped_names() -> frozenset[str]:
    """The other folders there hold networks and heads that models share."""
    models = shipped_folder("models")
    return frozenset(path.name for kind in ("small", "large", "candid") for path in models.glob(f"{kind}-*"))


@cache
def _shipped(choice: str) -> ModelSpec:
    return _read(choice, shipped_folder("models") / SHIPPED.get(choice, choice), is_shipped=True)


def _read(choice: str, folder: Path, is_shipped: bool) -> ModelSpec:
    try:
        with (folder / MANIFEST_FILE).open("rb") as file:
            content = file.read(_MOST_MANIFEST_BYTES)
        manifest = json.loads(content)
        if manifest["format"] > FORMAT or not set(manifest["signals"]) <= set(signal_names()):
            raise SetupError(f"The model in {folder} is for a newer bestframe. Upgrade, or train it again.")
        with safe_open(folder / HEADS_FILE, "numpy") as heads:
            head_names = heads.keys()
        base = ModelSpec.of(manifest["base"]) if "base" in manifest else None
        return ModelSpec(
            choice=choice,
            is_shipped=is_shipped,
            folder=folder,
            kind=_kind(head_names, base),
            networks=_networks(manifest, head_names, base, folder),
            signals=base.signals if base and "curves" not in head_names else tuple(manifest["signals"]),
            base=base,
            manifest_sha256=hashlib.sha256(content).hexdigest(),
            file_hashes=manifest["sha256"],
        )
    except UNREADABLE as error:
        raise unusable(folder, is_shipped) from error


def _kind(head_names: Collection[str], base: ModelSpec | None) -> Kind:
    """No manifest states it."""
    if "candid.weights" in head_names:
        return "candid"
    if "large.weights" in head_names:
        return "large"
    return base.kind if base else "small"


def _networks(
    manifest: Mapping[str, Any], head_names: Collection[str], base: ModelSpec | None, folder: Path
) -> Networks:
    file_hashes = manifest["sha256"]
    hashes = manifest["networks"] if manifest["format"] >= 3 else _earlier_networks(file_hashes, head_names, base)
    inherited = {network.sha256: network.path for network in base.networks.by_role().values()} if base else {}
    own = {sha256: folder / file for file, sha256 in file_hashes.items()}
    try:
        return Networks.named(hashes, inherited | own)
    except LookupError as error:
        message = f"The model in {folder} needs a network that this bestframe lacks. Upgrade, or train it again."
        raise SetupError(message) from error


def _earlier_networks(
    file_hashes: Mapping[str, str], head_names: Collection[str], base: ModelSpec | None
) -> dict[str, str]:
    if base:
        hashes = base.networks.hashes()
    else:
        own = {"ranker": file_hashes[ONNX_FILE], "face": file_hashes[FACE_ONNX_FILE]}
        hashes = own | {"scene": _EARLIER_SCENE, "landmarks": LANDMARKS_SHA256}
    return hashes | ({"finalist": _EARLIER_FINALIST} if "readout" in head_names else {})
