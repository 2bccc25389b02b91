"""Answering the requests of Resolve's Python menu script, which counts in Resolve's frames."""

from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from bestframe_plugin.errors import BestFrameError, DecodeError, SetupError
from bestframe_plugin.files import fit_name
from bestframe_plugin.jobs.settings import Scoring
from bestframe_plugin.jobs.video import engine_for
from bestframe_plugin.outputs.markers.base import Marker
from bestframe_plugin.outputs.markers.reel import select_spans
from bestframe_plugin.outputs.markers.resolve_lua import host_fields
from bestframe_plugin.outputs.ownership import Claim
from bestframe_plugin.outputs.stills import save_images
from bestframe_plugin.outputs.tags import Purpose
from bestframe_plugin.results import no_progress
from bestframe_plugin.search.uses import Marked, Use, best_of_uses, mark_uses
from bestframe_plugin.timecode import exact_rate
from bestframe_plugin.video.colours.lut import LutChoice
from bestframe_plugin.video.source import Video

PROTOCOL = 2

Message = dict[str, Any]


def answer(request: Message, scoring: Scoring, count: int | None) -> Message:
    if request.get("protocol") != PROTOCOL:
        raise SetupError("The menu scripts are from another version. Run `bestframe install resolve` again.")
    if "stills" in request:
        return {"answers": [_export(clip, Path(request["folder"]), scoring.lut) for clip in request["stills"]]}
    uses = [_use(use) for use in request["uses"]]
    if "best" in request:
        answers = best_of_uses(uses, engine_for(scoring), request["best"], scoring.cache, no_progress)
    else:
        answers = mark_uses(uses, engine_for(scoring), count, scoring.cache, no_progress)
    return {"answers": list(map(_message, uses, answers))}


def _use(use: Message) -> Use:
    clip_rate, hidden = exact_rate(use["clip_rate"]), tuple(map(tuple, use["hidden"]))
    source_in, speed = (Fraction(value).limit_denominator(10**6) for value in (use["source_in"], use["speed"]))
    placed = Use(Path(use["path"]), source_in / clip_rate, use["length"], exact_rate(use["rate"]), hidden, speed)
    placed = replace(placed, clip_rate=clip_rate, clip_frames=use["frames"], clip_start=use["start"])
    return replace(placed, proxy=use["proxy"] and Path(use["proxy"]))


def _message(use: Use, marked: Marked) -> Message:
    markers = [
        host_fields(Marker(pick))
        | {"offset": on_timeline.start, "duration": len(on_timeline)}
        | {"clip_frame": in_clip.frame, "clip_duration": in_clip.moment.stop - in_clip.frame}
        for pick, in_clip, on_timeline in marked.placed
    ]
    moments = [(pick, in_clip.moment) for pick, in_clip, _ in marked.placed]
    spans = select_spans(moments, use.clip_rate or use.timeline_rate, use.clip_frames or 0)
    selects = [(span.start, span.stop) for span in spans]
    return {"failed": marked.failed, "notes": marked.notes, "markers": markers, "selects": selects}


def _export(clip: Message, folder: Path, lut: LutChoice) -> Message:
    """`names` maps a frame's number in the file to the name of its still."""
    paths = {int(frame): folder / fit_name(name) for frame, name in clip["names"].items()}
    cause = ""
    for source in map(Path, filter(None, (clip["path"], clip["proxy"]))):
        try:
            with Video(source, lut=lut) as video:
                if max(paths) >= video.info.frame_count:
                    raise DecodeError("The file has changed since it was marked.")
                save_images(Claim(source).for_job(Purpose("resolve")), paths, video.stills(paths))
            return {"saved": len(paths), "notes": []}
        except BestFrameError as error:
            cause = cause or str(error)
    return {"saved": 0, "notes": [cause]}
