"""The large networks. Each takes (N, 3, H, W) pictures from 0 to 1, and boxes are corners in shares of the sides."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import onnx
import onnx2torch
import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import interpolate, layer_norm, max_pool2d, normalize

from bestframe_plugin.features.scene_network import Normalise
from development.distillation.prompts import HEAD_QUERIES
from development.distillation.stacks import DEVICE, as_floats

PATCH_SIDE = 28
MEANING_SIZE = 768

_HALF = torch.float16 if DEVICE.type == "cuda" else torch.float32
_SIGLIP_LAYERS, _DINO_LAYERS = (4, 8), (6, 9, 12)
_OWL_SIDE = 768
_CLIP_MEAN, _CLIP_DEVIATION = (0.48145, 0.45783, 0.40821), (0.26863, 0.26130, 0.27578)
_STRIP_HEIGHT = 64
_TEXT_MARGIN = 9  # pixels; the detector marks only the core of a line


class Boxes(NamedTuple):
    corners: Tensor  # (N, boxes, 4)
    scores: Tensor  # (N, boxes, classes)


def _frozen(model: Any) -> Any:
    return model.eval().requires_grad_(False).to(DEVICE, _HALF)


def _text_detector(path: Path) -> Any:
    model = onnx.load(path)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.s == b"SAME_UPPER":  # onnx2torch lacks it. Here it is always a 2 x 2 kernel at stride 1
                attribute.CopyFrom(onnx.helper.make_attribute("pads", [0, 0, 1, 1]))
    return onnx2torch.convert(model).eval().requires_grad_(False).to(DEVICE)


def _corners(centred: Tensor) -> Tensor:
    centre, size = centred.float().chunk(2, -1)
    return torch.cat([centre - size / 2, centre + size / 2], -1).clamp(0, 1)


def _for_imagenet(pictures: Tensor) -> Tensor:
    pixels: Tensor = Normalise().to(DEVICE)(255 * pictures.permute(0, 2, 3, 1))
    return pixels.to(_HALF)


class Describer:
    """SigLIP 2."""

    def __init__(self, folder: Path) -> None:
        self._model = _frozen(transformers.SiglipVisionModel.from_pretrained(folder / "siglip"))
        self._directions = load_file(folder / "prompts.safetensors")["concepts"].to(DEVICE)

    def describe(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The large model's 3,072 columns, then the tokens of the last middle layer and the top as maps."""
        seen = self._model(pixel_values=(2 * pictures - 1).to(_HALF), output_hidden_states=True)
        tokens = [seen.last_hidden_state, *(seen.hidden_states[layer] for layer in _SIGLIP_LAYERS)]
        description = torch.cat([seen.pooler_output.float(), *(t.mean(1, dtype=torch.float32) for t in tokens)], 1)
        return description, tokens[-1].mT.unflatten(2, (14, 14)), tokens[0].mT.unflatten(2, (14, 14))

    def concepts(self, descriptions: Tensor) -> Tensor:
        return normalize(descriptions[:, :MEANING_SIZE]) @ self._directions.T


class Locators:
    """DETR, OWL-ViT, DINOv2 and the text detector."""

    def __init__(self, folder: Path) -> None:
        config = transformers.DetrConfig.from_pretrained(folder / "detr", use_pretrained_backbone=False)
        self._detr = _frozen(transformers.DetrForObjectDetection.from_pretrained(folder / "detr", config=config))
        self._owl = _frozen(transformers.OwlViTForObjectDetection.from_pretrained(folder / "owl"))
        self._dino = _frozen(transformers.Dinov2Model.from_pretrained(folder / "dino"))
        self._text = _text_detector(folder / "text.onnx")
        self._queries = load_file(folder / "prompts.safetensors")["queries"].to(DEVICE, _HALF)

    def objects(self, pictures: Tensor) -> Boxes:
        """By COCO's class numbers."""
        found = self._detr(pixel_values=_for_imagenet(pictures))
        return Boxes(_corners(found.pred_boxes), found.logits.float().softmax(-1)[..., :-1])

    def heads_and_balls(self, pictures: Tensor) -> Boxes:
        mean, deviation = (pictures.new_tensor(values).view(3, 1, 1) for values in (_CLIP_MEAN, _CLIP_DEVIATION))
        pixels = interpolate((pictures - mean) / deviation, _OWL_SIDE, mode="bicubic").to(_HALF)
        grid = self._owl.image_embedder(pixel_values=pixels)[0]
        cells = grid.flatten(1, 2)
        scores = self._owl.class_predictor(cells, self._queries.expand(len(cells), -1, -1))[0].float().sigmoid()
        kinds = [scores[..., : len(HEAD_QUERIES)].amax(-1), scores[..., len(HEAD_QUERIES) :].amax(-1)]
        return Boxes(_corners(self._owl.box_predictor(cells, grid)), torch.stack(kinds, -1))

    def patches(self, pictures: Tensor) -> Tensor:
        """(N, channels, PATCH_SIDE, PATCH_SIDE), with the top layer's 384 channels last."""
        pixels = _for_imagenet(interpolate(pictures, 14 * PATCH_SIDE, mode="bicubic"))
        states = self._dino(pixel_values=pixels, output_hidden_states=True).hidden_states
        tokens = torch.cat([layer_norm(states[n][:, 1:], states[n].shape[2:]) for n in _DINO_LAYERS], 2)
        return tokens.mT.unflatten(2, (PATCH_SIDE, PATCH_SIDE))

    def text(self, pictures: Tensor) -> Tensor:
        """(N, 1, H, W). Sides must be multiples of 32. A line is written below: given no text, it invents some."""
        strip = np.full((_STRIP_HEIGHT, pictures.shape[3], 3), 255, np.uint8)
        cv2.putText(strip, "The quick brown fox jumps over 123", (10, 42), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 0), 2)
        below = as_floats(torch.tensor(strip[None], device=DEVICE)).expand(len(pictures), -1, -1, -1)
        cores = self._text(2 * torch.cat([pictures, below], 2).flip(1) - 1)
        return max_pool2d(cores, _TEXT_MARGIN, 1, _TEXT_MARGIN // 2)[:, :, :-_STRIP_HEIGHT]
