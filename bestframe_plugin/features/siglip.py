"""SigLIP 2, which the large model and text queries read for what a picture means. It comes from the hub."""

import os
import threading
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open

from bestframe_plugin.arrays import Floats, Pixels
from bestframe_plugin.assets import fetched_models_folder
from bestframe_plugin.errors import SetupError
from bestframe_plugin.features.onnx import OnnxNetwork
from bestframe_plugin.features.siglip_shape import TEXT_TOKENS, WIDTH
from bestframe_plugin.files import write_whole

SIGLIP = "google/siglip2-base-patch16-224"
MEANING_SIZE = WIDTH
"""The start of a picture's description that a text's can be compared with."""

GRAPH_VERSION = 1
"""Raised whenever the graphs change, so that those in a user's folder are built again."""

_REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"  # the weights that large models are fitted to
_PACKAGES = ("huggingface_hub", "onnx", "tokenizers")
_loading = threading.Lock()


def has_packages() -> bool:
    return all(map(find_spec, _PACKAGES))


def require_packages() -> None:
    if not has_packages():
        raise SetupError("The large model and --query need more packages. Install bestframe with its `large` extra.")


def load_siglip() -> "Siglip":
    """Once in a process, in 8-bit integers for the CPU. Raises SetupError."""
    with _loading:
        return _loaded()


class Siglip:
    """Safe to call from several threads."""

    def __init__(self, picture_half: OnnxNetwork) -> None:
        self._picture_half = picture_half

    def describe(self, squares: Pixels) -> Floats:
        """For each (224, 224, 3) uint8 picture, its embedding, then the mean token of the top layer and two others.

        They go one at a time, so that the scales of a picture's integers depend on no other picture.
        """
        return np.concatenate([self._picture_half(square[np.newaxis])[0] for square in squares])


def describe_text(text: str) -> Floats:
    """On the CPU whatever the device, since it is done once. Raises SetupError."""
    require_packages()
    with _loading:
        return _described_text(text)


def published_weights() -> Any:
    """The open safetensors file, of which only what is asked for is read."""
    try:
        return safe_open(path := _fetched("model.safetensors"), "numpy")
    except (OSError, SafetensorError) as error:
        raise SetupError(f"{path.resolve()} is damaged or cannot be read. Delete it to have it fetched.") from error


@cache
def _loaded() -> Siglip:
    require_packages()
    return Siglip(_quantised("picture"))


@lru_cache(1)
def _described_text(text: str) -> Floats:
    tokenizer, network = _text_half()
    table = published_weights().get_slice("text_model.embeddings.token_embedding.weight")
    tokens = [table[token] for token in tokenizer.encode(text.lower()).ids]  # it was trained on lower case
    return np.asarray(network(np.array([tokens]))[0][0])


@cache
def _text_half() -> tuple[Any, OnnxNetwork]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_buffer(_fetched("tokenizer.json").read_bytes())  # which pads to TEXT_TOKENS
    tokenizer.enable_truncation(TEXT_TOKENS)
    return tokenizer, _quantised("text")


def _quantised(half: Literal["picture", "text"]) -> OnnxNetwork:
    """Built where it is missing or damaged. A folder that cannot be written costs only the second that this takes."""
    path = fetched_models_folder() / f"siglip2-{half}-{GRAPH_VERSION}.onnx"
    with suppress(SetupError):
        (network := OnnxNetwork(path)).load()
        return network
    from bestframe_plugin.features.siglip_graphs import picture_graph, text_graph

    graph = (picture_graph if half == "picture" else text_graph)(published_weights().get_tensor)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, graph)
    return OnnxNetwork(graph)


def _fetched(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(SIGLIP, name, revision=_REVISION))
    except Exception as error:  # those of its HTTP library, which changes between versions, are no OSErrors
        raise SetupError(
            f"{SIGLIP} could not be fetched from the Hugging Face hub. Run `bestframe models install --large` "
            "with a network, or do without --model large and --query."
        ) from error
