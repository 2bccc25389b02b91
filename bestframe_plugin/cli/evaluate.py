"""`bestframe evaluate`."""

from pathlib import Path
from typing import Literal

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import FILE
from bestframe_plugin.cli.rated import Scale, default_scale, ratings_options, read_clips, require_training_packages


@click.command()
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="small|large|FOLDER",
    help="May repeat. Others are compared with the first.  [default: small]",
)
@click.option("--cross-validate", is_flag=True, help="Train afresh, and score each group on a model that never saw it.")
@click.option("--also", multiple=True, type=FILE, help="More ratings to train on in every fold. May repeat.")
@click.option("--ablations", is_flag=True, help="Also cross-validate the losses, networks and sampling of Ren et al.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, metavar="N", help="For --ablations.  [default: 0]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@ratings_options
def evaluate(
    ratings: tuple[Path, ...],
    models: tuple[str, ...],
    cross_validate: bool,
    also: tuple[Path, ...],
    ablations: bool,
    as_json: bool,
    mode: Literal["best", "candid"],
    scale: Scale | None,
    videos: Path | None,
    seed: int,
    work: Path | None,
) -> None:
    """Print how much rating a model's picks lose against the best-rated frames, beside simple ways to pick.

    Ratings have the columns video, frame, rater and rating. Figures come with 95% intervals.

    \b
    Examples:
      bestframe evaluate ratings.csv
      bestframe evaluate ratings.csv --model small --model mine/
    """
    from bestframe_plugin.outputs import figures, reports
    from bestframe_plugin.ranking.model import Model
    from bestframe_plugin.ranking.model_spec import CANDID_MODEL
    from bestframe_plugin.search.engine import load_engine
    from bestframe_plugin.training import candid, evaluation, metrics

    if (also or ablations) and (not cross_validate or mode == "candid"):
        raise click.UsageError("--also and --ablations go with --cross-validate, in the default mode.")
    if cross_validate and set(models) - ({"small"} if mode == "candid" else {"small", "large"}):
        raise click.UsageError("--cross-validate trains its own models: small, or in the default mode large too.")
    scale = scale or default_scale(mode)
    clips = read_clips(ratings, scale, videos)
    with console.progress() as report:
        if cross_validate and mode == "candid":
            cuts = candid.error_cuts(candid.load_all(clips, load_engine(mode="candid"), report))
            result = metrics.compare_cuts(clips, cuts, candid.OURS)
        elif cross_validate:
            from bestframe_plugin.training import fit
            from bestframe_plugin.training.work import work_folder

            more = read_clips(also, scale, None)
            work = work or work_folder()
            pickers = {}
            if ablations:
                require_training_packages()
                from bestframe_plugin.training import ren

                pickers = ren.ablations(clips, more, seed, work, report)
            pickers = fit.cross_validate(clips, more, "large" in models, work, report) | pickers
            result = metrics.compare(clips, pickers, fit.DEFAULT, scale[1] - scale[0])
        else:
            choices = dict.fromkeys(models or [CANDID_MODEL if mode == "candid" else "small"])
            loaded = {choice: Model.load(choice) for choice in choices}
            engines = {
                name: load_engine(model=own, mode="candid" if own.kind == "candid" else mode)
                for name, own in loaded.items()
            }
            pickers = evaluation.by_picker(evaluation.score_clips(clips, engines, report))
            result = metrics.compare(clips, pickers, next(iter(engines)), scale[1] - scale[0])
    console.answer(reports.json_line(result) if as_json else figures.as_table(result))
