"""`bestframe review`."""

import random
import re
import signal
import threading
import webbrowser
from contextlib import closing
from pathlib import Path

import click

from bestframe_plugin.cli import console
from bestframe_plugin.cli.options import FILE, FOLDER, as_usage_error, count_option, scoring_options
from bestframe_plugin.jobs.declarations import StillJob
from bestframe_plugin.jobs.settings import Scoring


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path), metavar="VIDEO|FOLDER")
@count_option(6, 24, "How many frames to offer for each video.")
@click.option(
    "--best",
    type=click.IntRange(1, 200),
    default=20,
    metavar="N",
    help="How many frames to show for a whole folder.  [default: 20]",
)
@click.option("--out", type=FOLDER, help="Where posters and markers are saved.")
@click.option(
    "--ratings",
    "ratings_file",
    type=FILE,
    help="Save your choices here. By default bestframe-ratings.csv, with the videos.",
)
@click.option("--rater", metavar="NAME", help="Whose choices these are.  [default: me]")
@click.option("--rate", is_flag=True, help="Rate 19 frames of each clip from 1 to 3, without seeing scores.")
@click.option(
    "--checks", type=FILE, metavar="RATINGS.csv", help="With --rate, add these clips, whose right ratings are known."
)
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default the same as last time.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--font", type=FILE, help=StillJob.OPTIONS["font"].help)
@click.option("--logo", type=FILE, help="Put this picture in a free corner of every poster.")
@scoring_options
def review(
    source: Path,
    count: int,
    best: int,
    out: Path | None,
    ratings_file: Path | None,
    rater: str | None,
    rate: bool,
    checks: Path | None,
    port: int,
    no_browser: bool,
    font: Path | None,
    logo: Path | None,
    scoring: Scoring,
) -> None:
    """Open a page on which you keep or reject the picks, and print its address.

    Only this machine can reach the page. Every choice is saved at once.

    \b
    Examples:
      bestframe review clip.mp4
      bestframe review uploads/ --out selects/
    """
    from bestframe_plugin import ratings
    from bestframe_plugin.errors import DecodeError
    from bestframe_plugin.jobs.finding import expand_folders
    from bestframe_plugin.jobs.video import engine_for
    from bestframe_plugin.review.address import Address
    from bestframe_plugin.review.choices import Choices
    from bestframe_plugin.review.server import ReviewServer
    from bestframe_plugin.review.session import Session

    if (rate and not rater) or (checks and not rate):
        raise click.UsageError("--rate needs --rater NAME, and --checks needs --rate.")
    if rater is not None and (
        not re.fullmatch(r"\w[^\x00-\x1f]{0,99}", rater := rater.strip())
        or ratings.plain_rater(rater) == ratings.ANSWER
    ):
        raise click.UsageError(f"A rater's name starts with a letter or digit, and is not {ratings.ANSWER!r}.")
    with as_usage_error():
        fixed = {name: StillJob.OPTIONS[name].checked(path) for name, path in (("font", font), ("logo", logo))}
    videos = [Path(name) for name, error in expand_folders([str(source.absolute())]) if not error]
    if not videos:
        raise DecodeError(f"{source} holds no videos.")
    folder = source if source.is_dir() else source.parent
    choices = Choices(ratings_file or folder / ratings.REVIEW_FILE, rater or "me")
    for clip in ratings.read_ratings(checks) if checks else ():
        Choices(choices.path, ratings.ANSWER).put(clip.path, {n: 1 + 2 * mean for n, mean in clip.means.items()})
        if clip.path.resolve() not in map(Path.resolve, videos):
            videos.insert(random.Random(f"{rater} {clip.name}").randint(0, len(videos)), clip.path)
    engine_for(scoring)
    with closing(Session(videos, choices, scoring, count, rate, best)) as session:
        same_review = [str(source.resolve()), str(choices.path), ratings.plain_rater(choices.rater), rate]
        address = Address(ascii(same_review), port)
        server, stopped = ReviewServer(session, address, out, folder.absolute(), fixed), threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopped.set())
        threading.Thread(target=server.serve, daemon=True).start()
        console.answer(server.url)
        console.say(f"Choices are saved in {choices.path}. Press Ctrl-C to stop.")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[server.launch_url], daemon=True).start()
        while not stopped.wait(0.5):
            pass
