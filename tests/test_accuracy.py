"""The accuracy gate: `evaluate` on a fixed sixth of the rated footage. Its limits are never loosened to pass.

The default model has seen these clips, so the figures show a loss and say nothing of other footage.
"""

import csv

import pytest

from tests.support import answers, run

LIMITS = {"SD": 0.25, "SD portraits": 0.24, "SD others": 0.30, "RD": 2.0, "poor": 0.04}


@pytest.fixture(scope="module")
def figures(footage, face_models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    with (footage / "ratings.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    chosen = sorted({video for video, *_ in rows})[::6]
    with (folder / "ratings.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *(row for row in rows if row[0] in chosen)])
    (folder / "clips.csv").write_bytes((footage / "clips.csv").read_bytes())
    [result] = answers(run("evaluate", folder / "ratings.csv", "--videos", footage, "--json"))
    assert result["clips"] == 28
    return result["pickers"]


def test_the_default_model_passes_a_gate_that_stops_every_simple_picker(figures):
    over = {
        picker: {name: own[name][0] for name, limit in LIMITS.items() if own[name][0] > limit}
        for picker, own in figures.items()
    }
    assert over.pop("small") == {}
    assert len(over) == 5 and all("SD" in own for own in over.values())
