"""`bestframe train`."""

from pathlib import Path

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import FOLDER
from bestframe_plugin.cli.rated import Scale, default_scale, ratings_options, read_clips


@click.command()
@click.option("-o", "--output", required=True, type=FOLDER, help="The model's folder.")
@click.option(
    "--model", type=click.Choice(["small", "large"]), default="small", show_default=True, help="What to train."
)
@click.option("--force", is_flag=True, help="Write to a folder that holds other files.")
@ratings_options
def train(
    ratings: tuple[Path, ...],
    output: Path,
    model: str,
    force: bool,
    mode: str,
    scale: Scale | None,
    videos: Path | None,
    work: Path | None,
) -> None:
    """Train a model on ratings (columns video, frame, rater, rating), and print its folder for use with --model.

    The same ratings give the same model. After an interruption, the same command goes on where it stopped.

    \b
    Examples:
      bestframe train ratings.csv -o mine/
      bestframe train ratings.csv --scale 1-5 --model large -o mine/
    """
    from bestframe_plugin.ranking.model_spec import SHIPPED
    from bestframe_plugin.training.saving import prepare_folder, save_model

    if mode == "candid" and model == "large":
        raise click.UsageError("Candid mode has no large model.")
    clips = read_clips(ratings, scale or default_scale(mode), videos)
    prepare_folder(output, force)
    with console.progress() as report:
        if mode == "candid":
            from bestframe_plugin.search.engine import load_engine
            from bestframe_plugin.training import candid

            engine = load_engine(mode="candid")
            heads = candid.fit_candid(candid.load_all(clips, engine, report))
            save_model(output, heads, engine.model.networks, base=SHIPPED["small"], clips=len(clips))
        else:
            from bestframe_plugin.training import fit
            from bestframe_plugin.training.work import work_folder

            large = model == "large"
            fit.train(fit.load_clips(clips, large, work or work_folder(), report), large, output)
    console.answer(str(output))
