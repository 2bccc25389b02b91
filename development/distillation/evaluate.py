"""How well a linear head on each network's description ranks rated frames."""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.stats import spearmanr

from bestframe_plugin.arrays import Floats, Ints
from bestframe_plugin.ratings import RatedClip, read_ratings, read_table
from bestframe_plugin.training.metrics import pick_errors, resamples

_FOLDS = 5
_PENALTIES = (0.03, 0.1, 0.3, 1, 3, 10, 30)  # in mean variances of a column, for each row
_RATING_SPAN = 2


def ridge_scores(features: Sequence[Floats], ratings: Sequence[Floats], folds: Ints) -> list[list[Floats]]:
    """For each penalty, each clip's scores from a head that has not seen its fold."""
    centred = [own - own.mean(0) for own in features]
    least = np.median([own.std() for own in centred])
    rows = [own / (own.std() + least) for own in centred]
    grams, moments = [], []
    for fold in range(_FOLDS):
        members = np.flatnonzero(folds == fold)
        x, y = np.vstack([rows[n] for n in members]), np.hstack([ratings[n] - ratings[n].mean() for n in members])
        grams.append(x.T @ x)
        moments.append(x.T @ y.astype(x.dtype))
    gram, moment, found = np.sum(grams, 0), np.sum(moments, 0), []
    for penalty in _PENALTIES:
        ridge = penalty * np.trace(gram) / len(gram) * np.eye(len(gram), dtype=gram.dtype)
        heads = [np.linalg.solve(gram - own + ridge, moment - part) for own, part in zip(grams, moments, strict=True)]
        found.append([own @ heads[fold] for own, fold in zip(rows, folds, strict=True)])
    return found


def ranking_figures(
    scored: Sequence[RatedClip], extra: Sequence[RatedClip], networks: Mapping[str, Mapping[Path, Floats]]
) -> None:
    """Prints figures for the non-portraits. The extra clips choose the penalty. Differences are from the first."""
    clips = [clip for clip in (*scored, *extra) if clip.kind != "portrait" and np.ptp(list(clip.means.values()))]
    ratings = [np.array(list(clip.means.values())) for clip in clips]
    groups = np.unique([clip.group for clip in clips], return_inverse=True)[1]
    folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _FOLDS
    is_scored = np.isin([str(clip.path) for clip in clips], [str(clip.path) for clip in scored])
    counts, reference = resamples([clip.group for clip in clips]), None
    print(f"{is_scored.sum()} scored clips, {(~is_scored).sum()} extra")
    for name, features in networks.items():
        tried = np.nan_to_num(
            [
                [
                    (_RATING_SPAN * pick_errors(rated, own)[0], spearmanr(rated, own)[0])
                    for rated, own in zip(ratings, scores, strict=True)
                ]
                for scores in ridge_scores([features[clip.path] for clip in clips], ratings, folds)
            ]
        )
        figures = tried[tried[:, ~is_scored, 1].mean(1).argmax()]
        reference = figures if reference is None else reference
        for part, members in (("scored", is_scored), ("extra", ~is_scored)):
            means = (counts * members) @ np.hstack([figures, figures - reference]) / (counts @ members)[:, None]
            lows, highs = np.quantile(means[1:], (0.025, 0.975), axis=0)
            cells = zip(("SD", "Spearman", "SD difference", "Spearman difference"), means[0], lows, highs, strict=True)
            print(
                f"{name:10} {part:7}",
                *(f"{what} {mean:.3f} ({low:.3f} to {high:.3f})" for what, mean, low, high in cells),
                sep="  ",
                flush=True,
            )


def _read(path: Path) -> list[RatedClip]:
    """On a scale from 1 to the file's highest rating."""
    return read_ratings(path, (1, max(float(row["rating"]) for _, row in read_table(path, ("rating",)).rows)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("scored", type=Path, help="the ratings CSV to report on")
    parser.add_argument("extra", type=Path, nargs="+", help="more ratings CSVs to fit to")
    parser.add_argument("--networks", nargs="+", default=["siglip", "scene", "finalist"])
    options = parser.parse_args()
    stacks = {path.stem: json.loads(path.read_text()) for path in (options.work / "rated").glob("*.json")}
    networks = {}
    for network in options.networks:
        described = load_file(options.work / "described" / f"{network}.safetensors")
        scale = np.vstack([rows - rows.mean(0) for rows in described.values()]).astype(np.float32).std(0) + 1e-4
        scale = np.ones_like(scale) if network in ("scene", "finalist") else scale  # theirs have a fitting scale
        networks[network] = {Path(stacks[name]["source"]): rows / scale for name, rows in described.items()}
    frames = {Path(about["source"]): about["frames"] for name, about in stacks.items() if name in described}
    scored, extra = (
        [clip for path in paths for clip in _read(path) if frames.get(clip.path) == list(clip.means)]
        for paths in ([options.scored], options.extra)
    )
    ranking_figures(scored, extra, networks)


if __name__ == "__main__":
    main()
