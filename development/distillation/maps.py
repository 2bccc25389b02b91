"""Labels every packed frame with the five maps, from the teachers."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import (
    adaptive_avg_pool2d,
    binary_cross_entropy_with_logits,
    cross_entropy,
    interpolate,
    max_pool2d,
    normalize,
)

from bestframe_plugin.features.scene_network import MAPS
from development.distillation import LABEL_SIDE
from development.distillation.fixations import density, kept_by_crop, read_osie
from development.distillation.probes import Probe, fit_probe
from development.distillation.stacks import DEVICE, Stacks, as_floats, read_stacks
from development.distillation.teachers import PATCH_SIDE, Boxes, Locators

_BATCH = 128
_SIZES, _ASPECT_LIMITS = ((608, 384), (480, 480), (384, 608)), (0.85, 1.18)  # tall, square and wide
_HEAD_SCORES, _BALL_SCORES = (0.08, 0.2), (0.15, 0.35)  # OWL-ViT's, from doubtful to sure
_OBJECT_SCORES = (0.5, 0.85)  # DETR's
_IMPORTANCES = (0.3, 0.6)  # of the most important object's, from a bystander to a subject
_GUIDED_HEAD_SCORES, _HEAD_SHARE = (0.003, 0.012), 0.8  # in a person's box, and the most of it that a head fills
_PROBE_SCORES = (0.15, 0.75)
_COCO_PERSON, _COCO_BALL = 1, 37
# How likely COCO's classes are to be a subject: people, animals, vehicles and furniture, against other things.
_PRIORS, _OTHER_PRIOR = ((range(1, 2), 1.0), (range(16, 26), 1.3), (range(2, 10), 0.6), (range(62, 73), 0.08)), 0.3
_EXPLAINED = (0.1, 0.25)  # share of the fixations on the subject's boxes; with less, the subject is something else
_MISSED = (0.4, 0.2)  # share of the main objects that is salient, from found to missed
_RIDGE = 3.0
_FIXATION_STEPS, _STEPS, _PROBE_PICTURES = 600, 1800, 6000


def _ramp(values: Tensor, ends: tuple[float, float]) -> Tensor:
    return ((values - ends[0]) / (ends[1] - ends[0])).clamp(0, 1)


def _rectangles(corners: Tensor, side: int) -> Tensor:
    """(N, boxes, side, side): the share of each cell that each box covers."""
    edges = torch.arange(side, device=DEVICE)
    x, y = (
        (corners[..., [n + 2]] * side - edges).clamp(0, 1) - (corners[..., [n]] * side - edges).clamp(0, 1)
        for n in (0, 1)
    )
    return y[..., None] * x[..., None, :]


def _ellipses(corners: Tensor, sureness: Tensor, most: int = 24) -> Tensor:
    """(N, 1, LABEL_SIDE, LABEL_SIDE). None is smaller than a cell of the network's maps."""
    sureness, rows = sureness.topk(most)
    corners = corners.gather(1, rows[..., None].expand(-1, -1, 4)) * LABEL_SIDE
    centre, radius = (
        (corners[..., :2] + corners[..., 2:]) / 2,
        ((corners[..., 2:] - corners[..., :2]) / 2).clamp(min=1.3),
    )
    x, y = (((torch.arange(LABEL_SIDE, device=DEVICE) + 0.5 - centre[..., None]) / radius[..., None]) ** 2).unbind(2)
    inside = _ramp((y[..., None] + x[..., None, :]).sqrt(), (1.35, 1.0))
    return (inside * sureness[..., None, None]).amax(1, keepdim=True)


def _alike(patches: Tensor, rough: Tensor) -> Tensor:
    """A rough map as a ridge regression on its own picture's patches explains it, which follows outlines."""
    cells = normalize(patches[:, -384:].flatten(2).mT.float(), dim=2)
    cells, mean = cells - cells.mean(1, keepdim=True), rough.mean((2, 3), keepdim=True)
    gram = cells.mT @ cells + _RIDGE * torch.eye(cells.shape[2], device=DEVICE)
    weights = torch.linalg.solve(gram, cells.mT @ (rough - mean).flatten(2).mT)
    fitted: Tensor = (cells @ weights).view_as(rough) + mean
    return fitted


def main_objects(objects: Boxes, patches: Tensor, fixation: Tensor) -> Tensor:
    """The objects that draw the most fixations, in outline."""
    scores, classes = objects.scores.max(2)
    priors = torch.full(objects.scores.shape[2:], _OTHER_PRIOR, device=DEVICE)
    for numbers, prior in _PRIORS:
        priors[numbers.start : numbers.stop] = prior
    boxes, sureness = _rectangles(objects.corners, PATCH_SIDE), _ramp(scores, _OBJECT_SCORES)
    importance = sureness * priors[classes] * (boxes * fixation).sum((2, 3))
    shares = sureness * _ramp(importance / (importance.amax(1, keepdim=True) + 1e-6), _IMPORTANCES)
    boxed = (boxes * shares[..., None, None]).amax(1, keepdim=True)
    known = _ramp((boxed * fixation).sum((2, 3), keepdim=True), _EXPLAINED)
    outlined = max_pool2d(boxed, 3, 1, 1) * _ramp(
        _alike(patches, boxed) / (boxed.amax((2, 3), True) + 1e-6), (0.4, 0.7)
    )
    return outlined * known


def head_sureness(found: Boxes, objects: Boxes) -> Tensor:
    """OWL-ViT scores most heads low, so the likeliest one in each of DETR's people counts too."""
    heads, people = found.corners[:, None], objects.corners[:, :, None]
    centre, size = (heads[..., :2] + heads[..., 2:]) / 2, heads[..., 2:] - heads[..., :2]
    inside = ((centre > people[..., :2]) & (centre < people[..., 2:])).all(3)
    smaller = size.prod(3) < _HEAD_SHARE * (people[..., 2:] - people[..., :2]).prod(3)
    scores, likeliest = (found.scores[:, None, :, 0] * (inside & smaller)).max(2)
    guided = _ramp(scores, _GUIDED_HEAD_SCORES) * _ramp(objects.scores[..., _COCO_PERSON], _OBJECT_SCORES)
    return _ramp(found.scores[..., 0], _HEAD_SCORES).scatter_reduce(1, likeliest, guided, "amax")


def _balls(objects: Boxes) -> Tensor:
    return _ellipses(objects.corners, _ramp(objects.scores[..., _COCO_BALL], _OBJECT_SCORES))


def detected(locators: Locators, pictures: Tensor) -> Tensor:
    """The head, ball and text maps as the detectors give them."""
    objects, found = locators.objects(pictures), locators.heads_and_balls(pictures)
    head = _ellipses(found.corners, head_sureness(found, objects))
    ball = torch.maximum(_ellipses(found.corners, _ramp(found.scores[..., 1], _BALL_SCORES)), _balls(objects))
    return torch.cat([adaptive_avg_pool2d(part, PATCH_SIDE) for part in (head, ball, locators.text(pictures))], 1)


def _shaped(stacks: Stacks, rows: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Batches of rows, and their pictures in about the shape that they had."""
    shapes = torch.bucketize(stacks.aspects[rows], torch.tensor(_ASPECT_LIMITS, device=DEVICE))
    for shape in shapes.unique().tolist():
        for part in rows[shapes == shape].split(_BATCH):
            yield part, interpolate(as_floats(stacks.pictures[part]), _SIZES[shape], mode="bicubic")


def _patches(locators: Locators, pictures: Tensor) -> Tensor:
    return torch.cat([locators.patches(as_floats(part)) for part in pictures.split(_BATCH)])


def fixation_probe(locators: Locators, work: Path) -> Probe:
    stacks, counts, held_out = read_osie(work)
    pictures, wanted = stacks.pictures[~held_out], density(counts[~held_out], PATCH_SIDE)
    patches = _patches(locators, torch.cat([pictures, pictures.flip(2)]))
    probe = fit_probe(patches, torch.cat([wanted, wanted.flip(3)]), cross_entropy, _FIXATION_STEPS)
    kept = kept_by_crop(probe(_patches(locators, stacks.pictures[held_out])).exp(), counts[held_out])
    print(f"The fixation probe's crops keep {kept.mean():.1%} of the best's fixations.", flush=True)
    return probe


def salience_probe(locators: Locators, pictures: Tensor, masks: Tensor) -> Probe:
    wanted = adaptive_avg_pool2d(masks[:_PROBE_PICTURES, None] / 255, PATCH_SIDE)
    return fit_probe(_patches(locators, pictures[:_PROBE_PICTURES]), wanted, binary_cross_entropy_with_logits, _STEPS)


def detection_probe(locators: Locators, stacks: Stacks) -> Probe:
    """It cannot fit the detectors' slips, so its maps are cleaner than theirs."""
    sample = torch.randperm(len(stacks.aspects), device=DEVICE)[:_PROBE_PICTURES]
    batches = ((rows, detected(locators, pictures)) for rows, pictures in _shaped(stacks, sample))
    rows, wanted = (torch.cat(parts) for parts in zip(*batches, strict=True))
    return fit_probe(
        _patches(locators, stacks.pictures[rows]), wanted.nan_to_num(), binary_cross_entropy_with_logits, _STEPS
    )


def label(locators: Locators, probes: Sequence[Probe], pictures: Tensor) -> Tensor:
    """(N, MAPS, LABEL_SIDE, LABEL_SIDE) uint8. The fixation map is stored as the root of its share of its peak."""
    objects, patches = locators.objects(pictures), locators.patches(pictures)
    looks, salience, found = (probe(patches) for probe in probes)
    fixation = looks.flatten(1).softmax(1).view_as(looks)
    main, salient = main_objects(objects, patches, fixation), salience.sigmoid()
    covered = (main * salient).sum((2, 3), True) / (main.sum((2, 3), True) + 1e-6)
    subject = torch.maximum(main * _ramp(covered, _MISSED), salient)  # the probe's outline is the better one
    coarse = [subject, (fixation / fixation.amax((2, 3), True)).sqrt(), _ramp(found.sigmoid(), _PROBE_SCORES)]
    maps = interpolate(torch.cat(coarse, 1), LABEL_SIDE, mode="bilinear")
    maps[:, MAPS.index("ball")].clamp_(min=_balls(objects)[:, 0])
    return (255 * maps.nan_to_num().clamp(0, 1)).round().byte()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work
    torch.manual_seed(0)
    locators, stacks = Locators(work / "teachers"), read_stacks(work / "frames")
    every = torch.arange(len(stacks.aspects), device=DEVICE)
    rows_of = dict(zip(stacks.about, every.split(stacks.lengths), strict=True))
    files = [path for name in stacks.about if (path := work / "frames" / f"{name}.npy").exists()]
    masked = torch.cat([rows_of[path.stem] for path in files])
    masks = torch.from_numpy(np.concatenate([np.load(path) for path in files])).to(DEVICE)
    salience = salience_probe(locators, stacks.pictures[masked], masks)
    probes = fixation_probe(locators, work), salience, detection_probe(locators, stacks)
    maps = torch.zeros(len(every), len(MAPS), LABEL_SIDE, LABEL_SIDE, dtype=torch.uint8, device=DEVICE)
    for rows, pictures in _shaped(stacks, every):
        maps[rows] = label(locators, probes, pictures)
    maps[masked, MAPS.index("subject")] = masks
    save_file({name: maps[rows].cpu() for name, rows in rows_of.items()}, work / "maps.safetensors")


if __name__ == "__main__":
    main()
