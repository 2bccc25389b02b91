"""A trained model with its weights loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from safetensors.numpy import load

from bestframe_plugin.arrays import Floats
from bestframe_plugin.assets import sha256_of
from bestframe_plugin.errors import SetupError
from bestframe_plugin.features.networks import Networks
from bestframe_plugin.ranking.model_spec import (
    CANDID_MODEL,
    HEADS_FILE,
    UNREADABLE,
    Kind,
    ModelChoice,
    ModelSpec,
    remedy,
    unusable,
)


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    name: str
    networks: Networks
    signals: tuple[str, ...]  # in the order of its curves
    heads: Mapping[str, Floats]
    kind: Kind = "small"
    base_name: str | None = None  # of the model whose heads it adds to

    def without(self, *kinds: Kind) -> Self:
        """Less the heads that make it a model of these kinds. What is left scores as its base, and is named so."""
        if self.kind not in kinds:
            return self
        heads = {name: head for name, head in self.heads.items() if not name.startswith(kinds)}
        return replace(self, name=self.base_name or self.name, heads=heads, kind="small", base_name=None)

    @property
    def quick(self) -> Self:
        """Without the networks that are too slow for every frame that the search reads."""
        return replace(self.without("large", "candid"), networks=replace(self.networks, finalist=None))

    def with_candid_heads(self) -> Self:
        """Its own if it has any, and otherwise the shipped ones."""
        if self.kind == "candid":
            return self
        shipped = self.load(CANDID_MODEL)
        heads = {**shipped.heads, **self.heads}
        return replace(self, name=shipped.name, heads=heads, kind="candid", base_name=self.name)

    @classmethod
    def load(cls, choice: ModelChoice = "small", *, verify: bool = False) -> Self:
        """Raises SetupError. A shipped model's files are hashed only with `verify`, since that slows every start."""
        spec = ModelSpec.of(choice)
        if _damaged_files(spec, verify):
            spec = ModelSpec.of(str(spec))  # a folder may be trained again while a watcher or a service runs
            if damaged := _damaged_files(spec, verify):
                files = ", ".join(damaged)
                raise SetupError(f"{files} in {spec.folder} is missing or damaged. {remedy(spec.is_shipped)}")
        base = cls.load(spec.base) if spec.base else None
        try:
            own = load((spec.folder / HEADS_FILE).read_bytes())
            heads = {**base.heads, **own} if base else own
            if len(heads["curves"]) != len(spec.signals):
                raise ValueError("each signal has one curve")
        except UNREADABLE as error:
            raise unusable(spec.folder, spec.is_shipped) from error
        return cls(spec.name, spec.networks, spec.signals, heads, spec.kind, base.name if base else None)


def _damaged_files(spec: ModelSpec, verify: bool) -> list[str]:
    if spec.is_shipped and not verify:
        return []
    return [file for file, sha256 in spec.file_hashes.items() if sha256_of(spec.folder / file) != sha256]
