"""Join clips into videos of eight shots, ask for each shot in words, and count the picks that land in it."""

from pathlib import Path

import click

from bestframe_plugin import NoMatchError, find_best_frames
from development.benchmarks import inputs

_SHOT_FRAMES = 50
_VIDEOS = (
    {
        "corgi_looking_up": "a corgi",
        "kitten_with_string": "kitten playing with string",
        "dog_orange_light": "a golden retriever",
        "dolphins": "dolphins swimming",
        "cockatoo_closeup": "a parrot",
        "chimpanzees": "chimpanzee",
        "butterflies_flower": "butterflies on a flower",
        "aquarium_fish": "a big fish",
    },
    {
        "figure_skater": "ice skating",
        "parkour": "man jumping off a wall",
        "golf_swing_backlit": "golf swing",
        "football_juggling": "juggling a football",
        "tennis_practice": "playing tennis",
        "bmx_graffiti": "bike in front of graffiti",
        "basketball_practice": "basketball",
        "abseiling": "climber on a cliff",
    },
    {
        "pouring_coffee": "pouring coffee",
        "chef_in_kitchen": "a chef",
        "kids_jumping_on_bed": "children jumping on a bed",
        "jeep_on_rocks": "red jeep",
        "harbour_aerial": "city from above",
        "couple_skyline": "a man and a woman",
        "letter_blocks": "toy blocks",
        "roman_ruins": "ancient ruins",
    },
)


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
def main(footage: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    options, right, unsure = f"-an -frames:v {_SHOT_FRAMES} -vf {inputs.fill('640x360')},fps=25 -pix_fmt yuv420p", 0, 0
    refused: list[bool] = []
    for number, shots in enumerate(_VIDEOS):
        parts = [
            inputs.ffmpeg(work / f"{name}.mp4", "-stream_loop 2 -i", footage / f"everyday/{name}.mp4", options)
            for name in shots
        ]
        video = inputs.concatenated(work / f"shots-{number}.mp4", parts)
        for name, query in shots.items():
            found = _shot(video, query, list(shots))
            right, unsure = right + (found == name), unsure + (found is None)
            if found != name:
                click.echo(f"{query!r} gave {found}")
        absent = [query for other in _VIDEOS if other is not shots for query in other.values()][::4]
        refused += [_shot(video, query, list(shots)) is None for query in absent]
    click.echo(f"{right} of {sum(map(len, _VIDEOS))} picks are in the right shot, and {unsure} matched nothing")
    click.echo(f"{sum(refused)} of {len(refused)} queries for another video's shots matched nothing")


def _shot(video: Path, query: str, names: list[str]) -> str | None:
    try:
        return names[find_best_frames(video, query=query)[0].frame_index // _SHOT_FRAMES]
    except NoMatchError:
        return None


if __name__ == "__main__":
    main()
