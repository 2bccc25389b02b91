"""Stores a network's description of each rated frame, for `evaluate`."""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import interpolate

from bestframe_plugin.features.scene_network import INPUT_SIDE, MAPS, SceneNetwork
from development.distillation.fixations import kept_by_crop, read_osie
from development.distillation.stacks import DEVICE, as_floats, read_stacks
from development.distillation.students import FinalistNetwork
from development.distillation.teachers import Describer

_BATCH = 256


def print_crop_figures(network: SceneNetwork, work: Path) -> None:
    stacks, counts, held_out = read_osie(work)
    squares = interpolate(255 * as_floats(stacks.pictures[held_out]), INPUT_SIDE, mode="bilinear").permute(0, 2, 3, 1)
    fixation = network(squares)[2][:, [MAPS.index("fixation")]]
    centre = torch.hann_window(fixation.shape[3], periodic=False, device=DEVICE).expand_as(fixation)
    for name, maps in (("the fixation map", fixation), ("the centre", centre)):
        kept = kept_by_crop(maps, counts[held_out])
        margin = 1.96 * kept.std() / len(kept) ** 0.5
        print(f"A 9:16 crop at {name} keeps {kept.mean():.1%} ± {margin:.1%} of the best's fixations.")


def store(describe: Callable[[Tensor], Tensor], work: Path, name: str) -> None:
    stacks = read_stacks(work / "rated")
    rows = torch.cat([describe(part) for part in stacks.pictures.split(_BATCH)]).half().cpu().split(stacks.lengths)
    (work / "described").mkdir(exist_ok=True)
    save_file(
        {stack: own.clone() for stack, own in zip(stacks.about, rows, strict=True)},
        work / "described" / f"{name}.safetensors",
    )


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("networks", nargs="+", choices=["siglip", "scene", "finalist"])
    options = parser.parse_args()
    work = options.work
    if "siglip" in options.networks:
        describer = Describer(work / "teachers")
        store(lambda squares: describer.describe(as_floats(squares))[0], work, "siglip")
    if "scene" in options.networks:
        scene = SceneNetwork().eval().to(DEVICE)
        scene.load_state_dict(load_file(work / "scene.safetensors"))
        store(lambda squares: scene(squares)[0], work, "scene")
        print_crop_figures(scene, work)
    if "finalist" in options.networks:
        finalist = FinalistNetwork(work / "teachers").eval().to(DEVICE)
        finalist.load_state_dict(load_file(work / "finalist.safetensors"))
        store(lambda squares: finalist(squares)[0], work, "finalist")


if __name__ == "__main__":
    main()
