"""SigLIP 2, which the large model and text queries read for what a picture means. It comes from the hub."""

import os
import threading
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from bestframe_plugin.errors import SetupError
from bestframe_plugin.results import Array

SIGLIP = "google/siglip2-base-patch16-224"
MEANING_SIZE = 768
"""The start of a picture's description that a text's can be compared with."""

_REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"  # the weights that large-1 was fitted to
_MIDDLE_LAYERS = (4, 8)  # framing and blur show better there than at the top
_TEXT_TOKENS = 64  # it was trained on lower-case text padded to this length
_loading = threading.Lock()


class Describer(Protocol):
    def describe(self, squares: Array) -> Array:
        """For each (224, 224, 3) uint8 picture, its embedding, then the mean token of the top layer and two others."""

    def describe_text(self, text: str) -> Array: ...


def require_packages() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise SetupError("The large model and --query need more packages. Install bestframe with its `large` extra.")


def load_siglip(device: str = "cpu") -> "Siglip":
    """Once in a process. Raises SetupError."""
    with _loading:
        return _loaded(device)


class Siglip:
    """In half precision on a GPU. `model` replaces the published picture half."""

    def __init__(self, device: str = "cpu", model: Any = None) -> None:
        model = (model or _fetched("SiglipVisionModel", use_safetensors=True)).eval().requires_grad_(False)
        self._device, self._lock = device, threading.Lock()
        self._model = model if device == "cpu" else model.half().to(device)
        self._texts: dict[str, Array] = {}

    def describe(self, squares: Array) -> Array:
        import torch

        size, found = 1 if self._device == "cpu" else 8, []  # one size, so that a picture's batch makes no difference
        with self._lock, torch.inference_mode():
            for part in torch.split(torch.from_numpy(np.array(squares, order="C")).to(self._device), size):
                padded = torch.cat([part, part.new_zeros(size - len(part), *part.shape[1:])])
                pixels = (padded.permute(0, 3, 1, 2) / 127.5 - 1).to(self._model.dtype)
                seen = self._model(pixel_values=pixels, output_hidden_states=True)
                tokens = [seen.last_hidden_state, *(seen.hidden_states[layer] for layer in _MIDDLE_LAYERS)]
                found.append(
                    torch.cat([seen.pooler_output.float(), *(t.float().mean(1) for t in tokens)], 1)[: len(part)]
                )
            return torch.cat(found).cpu().numpy()

    def describe_text(self, text: str) -> Array:
        """On the CPU, since it is done once and the text half is a gigabyte."""
        import torch

        with self._lock, torch.inference_mode():
            if text not in self._texts:
                tokenizer, model = _text_half()
                tokens = tokenizer(text.lower(), padding="max_length", truncation=True, max_length=_TEXT_TOKENS)
                self._texts = {text: model(input_ids=torch.tensor([tokens["input_ids"]])).pooler_output[0].numpy()}
            return self._texts[text]


_loaded = cache(Siglip)


@cache
def _text_half() -> tuple[Any, Any]:
    return _fetched("AutoTokenizer"), _fetched("SiglipTextModel", use_safetensors=True).eval()


def _fetched(kind: str, **options: Any) -> Any:
    require_packages()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    transformers = import_module("transformers")
    transformers.logging.set_verbosity_error()  # or it lists every weight of the half that is not used
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, kind).from_pretrained(SIGLIP, revision=_REVISION, **options)
    except OSError as error:
        raise SetupError(
            f"{SIGLIP} could not be fetched from the Hugging Face hub. Run `bestframe models install --large` "
            "with a network, or do without --model large and --query."
        ) from error
