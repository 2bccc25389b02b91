"""`bestframe learn`."""

from dataclasses import replace
from pathlib import Path

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import as_usage_error
from bestframe_plugin.cli.rated import default_scale, read_clips
from bestframe_plugin.errors import OutputError, RatingsError, os_errors_as

_LEAST_WEIGHT = 1e-4  # a smaller one is left out of the profile


@click.command()
@click.argument("ratings", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FOLDER|RATINGS.csv...")
@click.option(
    "--name", default="mine", show_default=True, help="The name to give to --taste, or a path that ends in .json."
)
@click.option("--rater", help="Only this person's choices.  [default: everyone's, averaged]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@console.debug_option
def learn(ratings: tuple[Path, ...], name: str, rater: str | None, as_json: bool) -> None:
    """Learn a taste from the frames that you kept and rejected in `review`, and print its path. Use it with --taste.

    It is tested on some of your choices that it did not learn from. If it does no better there than the default, it
    is saved empty and changes no pick.

    \b
    Examples:
      bestframe learn uploads/
      bestframe learn uploads/ --name weddings --rater ann
    """
    from bestframe_plugin.files import write_whole
    from bestframe_plugin.outputs.reports import json_line
    from bestframe_plugin.ranking.taste import Taste, taste_path
    from bestframe_plugin.ratings import REVIEW_FILE, plain_rater
    from bestframe_plugin.search.engine import load_engine
    from bestframe_plugin.training import preferences
    from bestframe_plugin.training.choices import read_pairs

    with as_usage_error():
        if (path := taste_path(name)).exists():
            Taste.load(path)  # so that nothing but a taste is replaced
    clips = read_clips(
        [given / REVIEW_FILE if given.is_dir() else given for given in ratings], default_scale("best"), None
    )
    if rater:
        own = [
            {key: rated for key, rated in clip.ratings.items() if key.partition("\n")[0] == plain_rater(rater)}
            for clip in clips
        ]
        if not (
            clips := [replace(clip, ratings=rated, weights={}) for clip, rated in zip(clips, own, strict=True) if rated]
        ):
            raise RatingsError(f"There is no rating by {rater}.")
    with console.progress() as report:
        engine = load_engine("cpu")
        pairs = read_pairs(clips, engine, report)
    learned = preferences.learn(pairs, choices := sum(len(clip.means) for clip in clips))
    weights = {
        term: round(float(weight), 5)
        for term, weight in zip(preferences.TERMS, learned.weights, strict=True)
        if abs(weight) > _LEAST_WEIGHT
    }
    with os_errors_as(OutputError, f"Cannot write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, Taste(weights, engine.model.networks.content_sha256).to_bytes())
    facts = {"file": str(path), "choices": choices, "videos": len(clips), "aspect": learned.aspect}
    facts |= {"agreement": learned.agreement, "default_agreement": learned.default_agreement}
    console.answer(json_line(facts | {"beats_default": bool(learned.aspect)}) if as_json else str(path))
    console.say(
        f"{choices} choices in {len(clips)} videos. On choices that it did not learn from, the taste agrees "
        f"with {learned.agreement:.0%} and the default with {learned.default_agreement:.0%}."
    )
    if learned.aspect:
        console.say(f"It beats the default, mostly by {learned.aspect}. Use it with --taste {name}.")
    else:
        console.say("That is no better than the default, so it changes no pick. Try 30 choices, in 5 videos or more.")
