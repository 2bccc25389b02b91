"""How close and how fast quantised SigLIP 2 is, against torch in single precision, on four early frames of each clip.

Both run on one core. It needs the `large` and `gpu` extras.
"""

import time
from pathlib import Path

import click
import numpy as np
import torch

from bestframe_plugin import read_frames
from bestframe_plugin.features.extractor import network_input
from bestframe_plugin.features.siglip import MEANING_SIZE, load_siglip, published_weights
from bestframe_plugin.features.siglip_torch import PictureHalf
from bestframe_plugin.ranking.model import Model

_FRAMES = (2, 12, 22, 32)


@click.command(help=__doc__)
@click.argument("clips", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(clips: tuple[Path, ...]) -> None:
    torch.set_num_threads(1)
    forms = load_siglip().describe, PictureHalf.pretrained(published_weights().get_tensor).describe
    squares = [network_input(rgb)[np.newaxis] for clip in clips for _, rgb in read_frames(clip, _FRAMES)]
    described, seconds = np.empty((2, len(squares), 4 * MEANING_SIZE)), np.empty((2, len(squares)))
    for frame, square in enumerate(squares):
        for form, describe in enumerate(forms):
            began = time.thread_time()
            described[form, frame] = describe(square)[0]
            seconds[form, frame] = time.thread_time() - began
    parts = described.reshape(2, -1, 4, MEANING_SIZE)
    cosines = (parts / np.linalg.norm(parts, axis=3, keepdims=True)).prod(0).sum(2)
    click.echo(f"Cosines of the four parts: mean {cosines.mean(0).round(4)}, least {cosines.min(0).round(4)}")
    readouts = (described @ Model.load("large").heads["large.weights"]).reshape(2, len(clips), -1)
    within = (readouts - readouts.mean(2, keepdims=True)).reshape(2, -1)
    click.echo(f"Correlation of the large model's read-out within a clip: {np.corrcoef(within)[0, 1]:.3f}")
    click.echo("Least seconds a frame: {:.3f} quantised, {:.3f} in torch".format(*seconds.min(1)))


if __name__ == "__main__":
    main()
