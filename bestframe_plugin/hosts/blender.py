"""Answering the requests of the Blender add-on, which counts in the scene's frames."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from bestframe_plugin.arrays import Ints
from bestframe_plugin.errors import DecodeError, SetupError
from bestframe_plugin.features.store import FeatureStore
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import engine_for
from bestframe_plugin.outputs.markers.base import Marker
from bestframe_plugin.results import VideoInfo, no_progress
from bestframe_plugin.search.engine import Engine
from bestframe_plugin.search.marking import mark_stretches
from bestframe_plugin.search.scorer import VideoScorer

PROTOCOL = 1

Message = dict[str, Any]


def answer(request: Message, scoring: Scoring, count: int | None) -> dict[str, Message]:
    """For each strip, by its name. Each file is opened once."""
    if request.get("protocol") != PROTOCOL:
        raise SetupError("The add-on is from another version. Run `bestframe install blender` again.")
    by_file: dict[str, dict[str, Message]] = defaultdict(dict)
    for name, strip in request["strips"].items():
        by_file[strip["path"]][name] = strip
    engine = engine_for(scoring)
    answers: dict[str, Message] = {}
    for path, strips in by_file.items():
        try:
            with FeatureStore(
                Path(path), engine.backend, use_cache=scoring.cache, on_progress=no_progress, lut=engine.lut
            ) as store:
                answers |= _mark_file(store, engine, strips, count)
        except DecodeError as error:
            answers |= {name: {"failed": True, "notes": [str(error)], "markers": []} for name in strips}
    return answers


def shown_frames(strip: Message, video: VideoInfo) -> tuple[Ints, Ints]:
    """The video's frames that a strip shows, and the first frame of the scene that shows each.

    This is Blender's own sum, in its single precision, so that a tie falls the same way.
    """
    clip_rate, first = strip["clip_rate"] or float(video.rate), strip["content_start"]
    count = round(float(video.duration_seconds) * clip_rate) - strip["content_trim_start"] - strip["content_trim_end"]
    # A strip follows its movie's rate, unless it was added without that option. Only its length tells which.
    steps = np.float32(strip["speed"]) * np.array([np.float32(clip_rate) / np.float32(strip["scene_rate"]), 1], "f4")
    step = min(steps, key=lambda step: abs(int(count / step) - strip["length"]))
    last = first + strip["length"] - 1
    places = np.arange(int(max(strip["start"], first)), int(min(strip["end"], last + 1)))
    for start, end in strip["hidden"]:
        places = places[(places < start) | (places >= end)]
    exact = (last - places if strip["reversed"] else places - first).astype(np.float32) * step
    numbers = np.floor(exact + np.float32(0.5 * strip["rounds"])).astype(np.int64) + strip["content_trim_start"]
    if video.variable_rate:  # it shows the frame that is on at that time
        numbers = np.searchsorted(video.seconds(), numbers / clip_rate + 0.0005, "right") - 1
    frames, rows = np.unique(numbers.clip(0, video.frame_count - 1), return_index=True)
    return frames, places[rows]


def _mark_file(
    store: FeatureStore, engine: Engine, strips: dict[str, Message], count: int | None
) -> dict[str, Message]:
    shown = {name: shown_frames(strip, store.video.info) for name, strip in strips.items()}
    stretches = {name: frames for name, (frames, _) in shown.items() if len(frames)}
    found = {}
    if stretches:
        scorer = VideoScorer(store, engine, np.unique(np.concatenate(list(stretches.values()))))
        found = dict(zip(stretches, mark_stretches(scorer, list(stretches.values()), count), strict=True))
    answers = {}
    for name, (frames, places) in shown.items():
        picks = found.get(name)
        markers = [(int(places[np.searchsorted(frames, p.frame_index)]), Marker(p).name) for p in picks or ()]
        notes = (
            picks.warnings
            if picks
            else ["It is hidden by another strip, or shows only blank frames, titles or transitions."]
        )
        answers[name] = {"failed": False, "notes": notes, "markers": markers}
    return answers
