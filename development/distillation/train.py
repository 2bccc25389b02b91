"""Trains the students for a given time, with SigLIP 2 describing every altered view as it is drawn."""

import argparse
import copy
import itertools
import math
import time
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, cosine_similarity

from bestframe_plugin.features.scene_network import EMBEDDING_SIZE, MAPS, TOKEN_SIZE
from development.distillation.overlays import draw_overlays
from development.distillation.stacks import DEVICE, as_floats, read_stacks
from development.distillation.students import FinalistNetwork, folded, pretrained_scene_network
from development.distillation.targets import Targets, differences
from development.distillation.teachers import MEANING_SIZE, Describer
from development.distillation.views import FIXATION, Views

_BACKBONE_RATE, _HEAD_RATE, _FINALIST_RATE, _WEIGHT_DECAY = 1.2e-3, 2e-3, 1.2e-4, 0.05
_WARM_UP_STEPS = 150
_DIFFERENCE_WEIGHT, _CONCEPT_WEIGHT, _TOKEN_WEIGHT = 1.5, 0.3, 0.5
_MAP_WEIGHTS = {"subject": 1.0, "fixation": 0.3, "head": 3.0, "ball": 10.0, "text": 3.0}
_FITTING_BATCHES, _OVERLAYS_PER_VIEW, _REPORTS = 50, 16, 12


def description_loss(values: Tensor, wanted: Tensor) -> Tensor:
    """Squared error, and that of each pair's difference. A clip in which little changes must be ranked too."""

    def part(columns: slice) -> Tensor:
        error = values[:, columns].float() - wanted[:, columns]
        apart = differences(wanted[:, columns]).square().mean(1)
        relative = differences(error).square().mean(1) / (apart + apart.mean())
        return error.square().mean() + _DIFFERENCE_WEIGHT * relative.mean()

    return part(slice(EMBEDDING_SIZE)) + _CONCEPT_WEIGHT * part(slice(EMBEDDING_SIZE, None))


def map_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    losses = list(binary_cross_entropy_with_logits(logits.float(), wanted, reduction="none").mean((0, 2, 3)))
    logs = logits[:, FIXATION].float().flatten(1).log_softmax(1)
    losses[FIXATION] = nn.functional.kl_div(logs, wanted[:, FIXATION].flatten(1), reduction="batchmean")
    return torch.stack([_MAP_WEIGHTS[name] * loss for name, loss in zip(MAPS, losses, strict=True)]).sum()


def token_loss(values: Tensor, wanted: Tensor) -> Tensor:
    """Matching SigLIP 2 cell by cell tells far more about each picture than its description alone."""
    standard = nn.functional.batch_norm(wanted, None, None, training=True)
    return 1 - cosine_similarity(values, standard.to(values.dtype)).mean()


def explained_within_clips(values: Tensor, wanted: Tensor, lengths: list[int]) -> float:
    error, spread = (
        sum(float((clip - clip.mean(0)).square().sum()) for clip in rows[:, :EMBEDDING_SIZE].split(lengths))
        for rows in (values - wanted, wanted)
    )
    return 1 - error / spread


def _groups(network: nn.Module, backbone_rate: float, head_rate: float) -> list[dict[str, object]]:
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, weights in network.named_parameters():
        rate = backbone_rate if name.startswith(("backbone", "places")) else head_rate
        groups.setdefault((rate, _WEIGHT_DECAY * (weights.ndim > 1)), []).append(weights)
    return [{"params": own, "peak": rate, "weight_decay": decay} for (rate, decay), own in groups.items()]


def _save(network: nn.Module, path: Path) -> None:
    save_file({name: tensor.contiguous() for name, tensor in network.state_dict().items()}, path)


def train(work: Path, seconds: float, batch: int) -> None:
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    overlays = torch.from_numpy(draw_overlays(sorted((work / "fonts").glob("*.ttf")), _OVERLAYS_PER_VIEW * batch))
    stacks, rated, labels = (
        read_stacks(work / "frames"),
        read_stacks(work / "rated"),
        load_file(work / "maps.safetensors"),
    )
    views = Views(stacks, torch.cat([labels[name] for name in stacks.about]).to(DEVICE), overlays.to(DEVICE))
    describer = Describer(work / "teachers")
    plain = torch.cat([describer.describe(views.plain(batch))[0] for _ in range(_FITTING_BATCHES)])
    altered = torch.cat([describer.describe(views.altered(batch)[0])[0] for _ in range(_FITTING_BATCHES)])
    targets = Targets(describer, plain, altered)
    save_file({k: v.contiguous() for k, v in vars(targets).items() if torch.is_tensor(v)}, work / "targets.safetensors")
    by_name = zip(rated.about, rated.pictures.split(rated.lengths), strict=True)
    unseen = [pictures for name, pictures in by_name if name not in stacks.about]
    held_out = torch.cat(unseen).split(batch)
    answers = torch.cat([targets(describer.describe(as_floats(part))[0]) for part in held_out])

    scene, finalist = pretrained_scene_network(work / "teachers"), FinalistNetwork(work / "teachers")
    to_tokens = nn.ModuleList(nn.Conv2d(size, MEANING_SIZE, 1) for size in (scene.from_middle.in_channels, TOKEN_SIZE))
    networks = nn.ModuleList([scene, finalist, to_tokens]).to(DEVICE, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    groups = _groups(scene, _BACKBONE_RATE, _HEAD_RATE) + _groups(finalist, _FINALIST_RATE, _HEAD_RATE / 2)
    optimiser = torch.optim.AdamW(groups + _groups(to_tokens, _HEAD_RATE, _HEAD_RATE), betas=(0.9, 0.98), fused=True)

    start, reports = time.monotonic(), 0
    for step in itertools.count(1):
        progress = min(1, (time.monotonic() - start) / seconds)
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * min(1, step / _WARM_UP_STEPS) * min(1, (1 - progress) / 0.7)
        pictures, maps = views.altered(batch)
        description, middle_tokens, top_tokens = describer.describe(pictures)
        pixels = scene.normalise(255 * pictures.permute(0, 2, 3, 1)).contiguous(memory_format=torch.channels_last)
        wanted = targets(description)
        with torch.autocast(DEVICE.type, torch.bfloat16):
            values, logits, _, middle, top = scene.unscaled(pixels)
            tokens = token_loss(to_tokens[0](middle), middle_tokens) + token_loss(
                to_tokens[1](top), avg_pool2d(top_tokens, 2)
            )
            closer = finalist.unscaled(pixels[: batch // 2])  # it learns sooner, and costs more
        losses = [
            description_loss(values, wanted),
            description_loss(closer, wanted[: batch // 2]),
            map_loss(logits, maps),
            _TOKEN_WEIGHT * tokens,
        ]
        optimiser.zero_grad()
        torch.stack(losses).sum().backward()  # type: ignore[no-untyped-call]
        for network in (scene, finalist):
            nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimiser.step()
        if math.floor(progress * _REPORTS) > reports:
            reports = math.floor(progress * _REPORTS)
            networks.eval()
            with torch.no_grad():
                seen = [torch.cat([network(part)[0] for part in held_out]) for network in (scene, finalist)]
            explained = [
                explained_within_clips(own, answers[:, :EMBEDDING_SIZE], [len(clip) for clip in unseen]) for own in seen
            ]
            print(
                f"Step {step}: losses",
                *(f"{loss.item():.3f}" for loss in losses),
                "explained",
                *(f"{share:.3f}" for share in explained),
                flush=True,
            )
            _save(folded(copy.deepcopy(scene)), work / "scene.safetensors")
            _save(finalist, work / "finalist.safetensors")
            networks.train()
        if progress == 1:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seconds", type=float, default=800)
    parser.add_argument("--batch", type=int, default=320)
    train(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
