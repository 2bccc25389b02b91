"""The committed labels."""

import csv

from bestframe_plugin.ranking.action_peaks import KINDS
from tests.support import ROOT


def rows(name):
    with (ROOT / "development" / "data" / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


TRAINING, SEALED = ("training", "training2", "training-long"), ("sealed", "sealed2", "sealed-long")


def test_no_sealed_clip_or_person_is_trained_on():
    training = [row for folder in TRAINING for row in rows(f"{folder}/clips.csv")]
    for folder in SEALED:
        for column in ("video", "group", "sha256", *["source"] * (folder != "sealed")):
            assert not {row[column] for row in rows(f"{folder}/clips.csv")} & {row[column] for row in training}


def test_every_label_has_its_clips_source_and_ratings_share_one_scale():
    for folder in TRAINING + SEALED:
        sourced = {row["video"] for row in rows(f"{folder}/clips.csv") if len(row["commit"]) == 40 and row["path"]}
        labels = [row for path in (ROOT / "development" / "data" / folder).glob("*.csv") for row in rows(path)]
        named = {row.get("video") or row["file"] for row in labels}
        assert {name for name in named - sourced if not name.startswith("genki4k/")} == set()
        ratings = {float(row["rating"]) for row in rows(f"{folder}/ratings.csv")}
        assert (min(ratings), max(ratings)) == (1, 3)


def test_peaks_are_tested_on_other_clips_and_lie_where_they_were_sought():
    trained = rows("action/clips.csv")
    for folder in ("sealed2", "sealed-sport"):
        for column in ("sha256", "source"):
            assert not {row[column] for row in rows(f"{folder}/clips.csv")} & {row[column] for row in trained}
    for folder in ("action", "sealed2", "sealed-sport"):
        sourced = {row["video"] for row in rows(f"{folder}/clips.csv") if len(row["commit"]) == 40 and row["path"]}
        spans = {row["video"]: range(int(row["start"]), int(row["stop"])) for row in rows(f"{folder}/labelled.csv")}
        assert spans.keys() <= sourced
        peaks = rows(f"{folder}/peaks.csv")
        assert [row for row in peaks if int(row["frame"]) not in spans[row["video"]]] == []
        assert {row["moment"] for row in peaks} <= set(KINDS)
