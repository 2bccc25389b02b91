"""Train the shipped model, and measure it by cross-validation: `python -m bestframe_plugin.training FOOTAGE`."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
from rich.progress import track
from safetensors.numpy import save

from bestframe_plugin import assets
from bestframe_plugin.faces.measure import FaceFinder
from bestframe_plugin.results import Array, Flaw
from bestframe_plugin.scoring import backends, ranker
from bestframe_plugin.scoring.features import EXTRACTOR_VERSION, Extractor, network_input
from bestframe_plugin.scoring.model import DEFAULT_MODEL, HEADS_FILE, MANIFEST_FILE, Verdict
from bestframe_plugin.scoring.network import POOLED_SIZE
from bestframe_plugin.scoring.signals import SIGNALS
from bestframe_plugin.scoring.transitions import transition_chance
from bestframe_plugin.training import backbone, edits, evaluate, spoil
from bestframe_plugin.training.fit import Fit, fit_ranker
from bestframe_plugin.training.footage import FOLDS, Sample, load_sample, read_clips
from bestframe_plugin.video.container import usable_cores

_EDITS_PER_CLIP = 60
_FOLDER = click.Path(file_okay=False, path_type=Path)

Examples = tuple[Array, Array]


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=_FOLDER, default=f"models/{DEFAULT_MODEL}", show_default=True, help="The model's folder.")
@click.option("--work", type=_FOLDER, help="Where features are kept between runs.  [default: in the user's cache]")
@click.option(
    "--titles", "title_count", default=3000, show_default=True, help="How many titles to draw and learn from."
)
def main(footage: Path, out: Path, work: Path | None, title_count: int) -> None:
    work = work or assets.cache_folder() / "training"
    work.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    passes_features_on = np.eye(POOLED_SIZE, 1 + POOLED_SIZE, 1, dtype=np.float32)
    backbone.export(backbone.pretrained_network(passes_features_on, np.zeros(1 + POOLED_SIZE, np.float32)), work)
    extractor = Extractor(backends.OnnxBackend(work), FaceFinder(assets.require_face_models()))

    def drawn_title(seed: int) -> Array:
        return extractor.backend.embed(network_input(spoil.title(np.random.default_rng(seed)))[np.newaxis])

    clips = read_clips(footage)
    with ThreadPoolExecutor(usable_cores()) as pool:
        loading = pool.map(lambda clip: load_sample(footage, clip, extractor, work), clips)
        samples = list(track(loading, "Reading clips", len(clips)))
        titles = np.concatenate(list(track(pool.map(drawn_title, range(title_count)), "Drawing titles", title_count)))
    examples = [_edits_within(fold, samples) for fold in track(range(FOLDS), "Making edits")]

    figures = _cross_validate(samples, titles, examples)
    _save(out, fit_ranker(samples, titles), edits.fit_transitions(*_joined(examples)), figures)
    click.echo(json.dumps(figures, indent=1))


def _edits_within(fold: int, samples: Sequence[Sample]) -> Examples:
    """Edited clips are left out, since they hold transitions of their own."""
    reels = [sample.reel for sample in samples if sample.clip.fold == fold and sample.clip.kind != "edited"]
    return edits.make_examples(reels, _EDITS_PER_CLIP * len(reels), np.random.default_rng(fold))


def _joined(examples: Sequence[Examples]) -> Examples:
    return np.concatenate([rows for rows, _ in examples]), np.concatenate([labels for _, labels in examples])


def _cross_validate(samples: Sequence[Sample], titles: Array, examples: list[Examples]) -> dict[str, Any]:
    """Every trained part is fitted anew for each fold, and sees nothing of the clips that it is scored on."""
    verdicts: dict[str, list[Verdict]] = {}
    flagged = []
    for fold in track(range(FOLDS), "Cross-validating"):
        fit = fit_ranker([sample for sample in samples if sample.clip.fold != fold], titles)
        weights = edits.fit_transitions(*_joined(examples[:fold] + examples[fold + 1 :]))
        verdicts |= {s.clip.name: evaluate.model_verdicts(s, fit, weights) for s in samples if s.clip.fold == fold}
        flagged.append(transition_chance(weights, examples[fold][0]) > 0.5)
    pickers = {name: [picker(sample) for sample in samples] for name, picker in evaluate.BASELINES.items()}
    pickers["Model"] = [np.array([verdict.score for verdict in verdicts[sample.clip.name]]) for sample in samples]
    unedited = np.array([v.flaw for s in samples if s.clip.kind != "edited" for v in verdicts[s.clip.name]])
    said, truth = np.concatenate(flagged), _joined(examples)[1]
    return {
        "ranking": {name: evaluate.measure(samples, picked) for name, picked in pickers.items()},
        "unedited frames flagged": {
            f.name.lower(): round((unedited == f).mean(), 3) for f in (Flaw.TITLE, Flaw.TRANSITION)
        },
        "made transitions": {"caught": round(said[truth].mean(), 3), "false alarms": round(said[~truth].mean(), 3)},
    }


def _save(out: Path, fit: Fit, transition_weights: dict[str, Array], figures: dict[str, Any]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    backbone.export(backbone.pretrained_network(fit.projection, fit.offset), out)
    (out / HEADS_FILE).write_bytes(save({"curves": fit.curves, **transition_weights}))
    manifest = {
        "format": 1,
        "backbone": backbone.BACKBONE,
        "input": f"uint8 RGB, squeezed to {backends.INPUT_SIDE} x {backends.INPUT_SIDE}",
        "extractor_version": EXTRACTOR_VERSION,
        "signals": SIGNALS,
        "knots": ranker.KNOTS.tolist(),
        "sha256": {
            name: assets.sha256_of(out / name) for name in (backends.ONNX_FILE, backends.TORCH_FILE, HEADS_FILE)
        },
        "cross_validation": figures,
    }
    (out / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
