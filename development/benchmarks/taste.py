"""Simulated people make 30 choices, and `learn` fits their taste. How far do picks on other clips move toward it?

The serious person judges by the smile read-out, which the profile can see too. The one who likes wide shots judges
edits of a wide and a close shot. Each makes one mistake in ten, and no person or scene is on both sides of a split.
"""

import csv
import random
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import click
import numpy as np

from bestframe_plugin import find_best_frames, score_video
from bestframe_plugin.arrays import Floats
from bestframe_plugin.ranking.taste import Taste
from bestframe_plugin.results import Flaw, FrameScores
from bestframe_plugin.search.engine import load_engine
from bestframe_plugin.search.marking import candidates
from bestframe_plugin.search.scorer import open_scorer
from bestframe_plugin.training.choices import video_pairs
from bestframe_plugin.training.preferences import TERMS, Pairs, learn
from development.benchmarks import inputs

# Model-labelled, from a frame of each.
_WIDE = """abseiling aquarium_crowd basketball_court basketball_practice beach_rocks bmx_graffiti figure_skater
football_juggling football_training forest_lake harbour_aerial man_at_stone_pillars mountain_lake parkour
rally_dirt_road reed_boat_surf roman_ruins school_concert shaky_fountain shaky_hillside_hike shaky_plaza
shaky_sculpture_park shaky_street_corner ship_deck_sunset snow_walk_dog surfer_aerial tennis_practice
woman_walking_dog"""
_CLOSE = """aquarium_fish butterflies_flower cats_on_carpet chimpanzees cockatoo_closeup corgi_looking_up cups_and_ball
dog_orange_light flower_timelapse food_counter kitten_held_in_hands kitten_on_sofa kitten_with_string kittens_cushion
letter_blocks pink_dog_on_shoulder pomeranian_on_lead pouring_drinks pouring_rice puppy_by_curtain man_blue_room
man_dim_street man_long_hair_striped older_man_hat_saxophone woman_headphones_meadow woman_pink_shirt woman_warm_light
man_stubble_vlog"""
_SHOT_FRAMES = 15
_MISTAKES, _UNSEEN = 0.1, 13

Likings = dict[Path, Floats]
"""For each clip, how much the person likes each frame, from 0 to 1."""


@cache
def usual_pick(clip: Path) -> int:
    return find_best_frames(clip)[0].frame_index


@cache
def scored_frames(clip: Path) -> FrameScores:
    return score_video(clip).frames


def serious(clips: list[Path]) -> Likings:
    """By the frame's place among its clip's smiles, in the clips where the smile changes."""
    found = {}
    for clip in clips:
        with open_scorer(clip, load_engine()) as scorer:
            features = scorer.store.read(scorer.grid.scope, scorer.engine.extractors)
        smiles = np.where(features.face_count, features["faces"]["smiling"][:, 0], np.nan)
        if np.isnan(smiles).mean() < 0.1 and np.ptp(np.nanquantile(smiles, [0.1, 0.9])) > 2:
            found[clip] = (np.nan_to_num(smiles, nan=99)[:, None] < smiles).mean(1)
    return found


def wide(footage: Path, work: Path) -> Likings:
    """Edits of one wide shot and one close one, in either order. No clip is in two edits."""
    found, options = {}, f"-an -frames:v {_SHOT_FRAMES} -vf {inputs.fill('480x270')},fps=15 -pix_fmt yuv420p"
    for number, names in enumerate(zip(_WIDE.split(), _CLOSE.split(), strict=True)):
        clips = [next(footage.glob(f"*/{name}.*")) for name in names[:: 1 - 2 * (number % 2)]]
        parts = [inputs.ffmpeg(work / f"{clip.stem}.mp4", "-stream_loop 2 -i", clip, options) for clip in clips]
        found[inputs.concatenated(work / f"edit-{names[0]}.mp4", parts)] = np.repeat(
            [1 - number % 2, number % 2], _SHOT_FRAMES
        )
    return found


def trial(
    likings: Likings, group_of: Callable[[Path], str], videos: int, seed: int, at_random: bool
) -> tuple[float, ...]:
    """Each of `videos` gets a keep and a reject. Returns the table's last four columns."""
    chance, engine, parts = random.Random(seed), load_engine(), []
    taught = chance.sample(sorted(likings), videos)
    with ExitStack() as stack:
        for number, clip in enumerate(taught):
            scorer = stack.enter_context(open_scorer(clip, engine))
            scored = scored_frames(clip)
            usable = scored.frame_index[(scored.flaw == Flaw.NONE) & ~scored.blink].tolist()
            seen = {*(pick.frame_index for pick in candidates(scorer)), *chance.sample(usable, min(6, len(usable)))}
            worst, *_, best = sorted(sorted(seen), key=lambda n: chance.random() if at_random else likings[clip][n])
            mistaken = chance.random() < _MISTAKES
            parts.append(video_pairs(scorer, {best: not mistaken, worst: mistaken}, number))
    learned = learn(Pairs(*map(np.concatenate, zip(*parts, strict=True))), 2 * videos)
    taste, rows = Taste(dict(zip(TERMS, learned.weights, strict=True)), engine.model.networks.content_sha256), []
    unseen = [clip for clip in sorted(likings) if group_of(clip) not in map(group_of, taught)]
    for clip in chance.sample(unseen, min(len(unseen), _UNSEEN)):
        before = usual_pick(clip)
        after = find_best_frames(clip, taste=taste)[0].frame_index if learned.aspect else before
        scores = scored_frames(clip).score
        rows.append((likings[clip][before], likings[clip][after], scores[before] - scores[after]))
    return bool(learned.aspect), *np.mean(rows, 0)


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--trials", default=10, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(footage: Path, work: Path, trials: int, seed: int) -> None:
    work.mkdir(parents=True, exist_ok=True)
    with (footage / "clips.csv").open() as file:
        rows = list(csv.DictReader(file))
    groups, kinds = {Path(row["video"]).stem: row["group"] for row in rows}, defaultdict(list)
    for row in rows:
        kinds[row["kind"]].append(footage / row["video"])
    smiles, shots = serious(kinds["portrait"]), wide(footage, work)
    click.echo("| Person | Clips | Choices | Profiles learned | Liking before | Liking after | Default score lost |")
    cases = [
        ("Serious", smiles, 15),
        ("Wide", shots, 15),
        ("Serious", smiles, 3),
        ("Random", smiles, 5),
        ("Random", smiles, 15),
    ]
    for name, likings, videos in cases:
        seeds = range(seed, seed + trials)
        results = [
            trial(likings, lambda clip: groups[clip.stem.removeprefix("edit-")], videos, n, name == "Random")
            for n in seeds
        ]
        learned, *means = np.mean(results, 0)
        cells = " | ".join(f"{mean:.2f}" for mean in means)
        click.echo(f"| {name} | {len(likings)} | {2 * videos} | {learned * trials:.0f} of {trials} | {cells} |")


if __name__ == "__main__":
    main()
