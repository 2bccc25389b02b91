"""bestframe for Blender's video sequencer: Marker > Mark Best Frames.

Blender runs this in its own Python, so it leaves all analysis to the `bestframe` command.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import bpy

bl_info = {
    "name": "bestframe",
    "description": "Marks the best frames of the movie strips",
    "location": "Video Sequencer > Marker",
    "category": "Sequencer",
    "blender": (3, 4, 0),
}

COMMAND = ["bestframe", "blender-job"]

PROTOCOL = 1
RECORD = "bestframe/1"  # the scene's property that lists our markers, which have no room for a tag
NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0
POLL_SECONDS = 0.2
OPAQUE_SUFFIXES = (".mp4", ".m4v", ".mts", ".m2ts", ".mpg", ".ts")  # the others may hold alpha
EARLIER_NAMES = {  # "strips" came in Blender 4.4, and the rest in 5.1
    "strips": "sequences",
    "left_handle": "frame_final_start",
    "right_handle": "frame_final_end",
    "right_handle_offset": "frame_offset_end",
    "content_start": "frame_start",
    "content_trim_start": "animation_offset_start",
    "content_trim_end": "animation_offset_end",
}

Message = dict[str, Any]


class Shown(NamedTuple):
    strip: Any
    channels: tuple[int, ...]  # of the meta strips that hold it, and then its own
    start: int
    end: int


def get(thing: Any, name: str) -> Any:
    return getattr(thing, name if hasattr(thing, name) else EARLIER_NAMES[name])


def scene_of(context: Any) -> Any:
    """From Blender 5.0 the sequencer may show another scene than the window does."""
    return getattr(context, "sequencer_scene", None) or context.scene


def shown_strips(holder: Any, outer: Shown | None = None) -> Iterator[Shown]:
    """Those that are not muted, with a meta strip's own cut to its length."""
    for strip in get(holder, "strips"):
        if strip.mute or holder.channels[strip.channel].mute:
            continue
        shown = Shown(strip, (strip.channel,), get(strip, "left_handle"), get(strip, "right_handle"))
        if outer:
            shown = Shown(
                strip, outer.channels + shown.channels, max(shown.start, outer.start), min(shown.end, outer.end)
            )
        yield shown
        if strip.type == "META":
            yield from shown_strips(strip, shown)


def is_retimed(strip: Any, strips: list[Shown]) -> bool:
    keys = getattr(strip, "retiming_keys", None) or getattr(strip, "retiming_handles", ())  # the second in 3.6
    has_effect = any(other.strip.type == "SPEED" and other.strip.input_1 == strip for other in strips)
    is_meta_changed = strip.type == "META" and strip.use_reverse_frames
    return len(keys) > 1 or has_effect or strip.strobe > 1 or is_meta_changed


def hides_what_is_below(shown: Shown, scene: Any) -> bool:
    """Only a transition, or a movie that is surely opaque and fills the frame. Keyframes could move or fade it."""
    strip = shown.strip
    if strip.type in ("CROSS", "GAMMA_CROSS", "WIPE"):
        return True
    if strip.type != "MOVIE" or len(shown.channels) > 1 or (scene.animation_data and scene.animation_data.action):
        return False
    place, crop, size = strip.transform, strip.crop, strip.elements[0]
    return bool(
        strip.filepath.lower().endswith(OPAQUE_SUFFIXES)
        and strip.blend_type in ("REPLACE", "CROSS", "ALPHA_OVER")
        and strip.blend_alpha == 1
        and not any((place.offset_x, place.offset_y, place.rotation, *strip.modifiers))
        and not any((crop.min_x, crop.max_x, crop.min_y, crop.max_y))
        and round(size.orig_width * place.scale_x) >= scene.render.resolution_x
        and round(size.orig_height * place.scale_y) >= scene.render.resolution_y
    )


def describe(scene: Any, names: set[str] | None) -> dict[str, Message | None]:
    """What to analyse of each movie strip, or of those named. None stands for one that is retimed."""
    strips = list(shown_strips(scene.sequence_editor))
    covers = [shown for shown in strips if hides_what_is_below(shown, scene)]
    retimed = [shown for shown in strips if shown.strip.type in ("MOVIE", "META") and is_retimed(shown.strip, strips)]
    uses: dict[str, Message | None] = {}
    for strip, channels, start, end in strips:
        if strip.type != "MOVIE" or start >= end or (names is not None and strip.name not in names):
            continue
        if any(strip.name in names_within(other.strip) for other in retimed):
            uses[strip.name] = None
            continue
        uses[strip.name] = {
            "path": bpy.path.abspath(strip.filepath, library=scene.library),
            "start": start,
            "end": end,
            "hidden": [(c.start, c.end) for c in covers if c.channels > channels and c.start < end and c.end > start],
            "length": round(
                get(strip, "right_handle") + get(strip, "right_handle_offset") - get(strip, "content_start")
            ),
            "clip_rate": strip.fps,
            "scene_rate": scene.render.fps / scene.render.fps_base,
            "speed": getattr(strip, "speed_factor", 1),  # until retiming keys took its place
            "reversed": strip.use_reverse_frames,
            "rounds": bpy.app.version >= (4, 0),  # 3.4 cuts the fraction off, and 4.2 rounds it
        } | {name: get(strip, name) for name in EARLIER_NAMES if name.startswith("content")}
    return uses


def names_within(strip: Any) -> set[str]:
    return {strip.name}.union(*map(names_within, get(strip, "strips") if strip.type == "META" else ()))


class Analysis:
    """A run of the command. Its output goes to files, since nobody would empty a pipe."""

    def __init__(self, uses: dict[str, Message | None]) -> None:
        self.uses, self.folder = uses, tempfile.TemporaryDirectory()
        self.job, self.output, self.errors = (Path(self.folder.name, name) for name in ("job", "output", "errors"))
        self.job.write_text(json.dumps({"protocol": PROTOCOL, "strips": {n: use for n, use in uses.items() if use}}))
        with self.output.open("wb") as output, self.errors.open("wb") as errors:
            self.process = subprocess.Popen(
                [*COMMAND, str(self.job)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env={key: value for key, value in os.environ.items() if key not in ("PYTHONHOME", "PYTHONPATH")},
                creationflags=NO_WINDOW,
            )

    def answers(self) -> dict[str, Message]:
        """Waits for them. Raises OSError with the command's own message."""
        with self.folder:
            if self.process.wait():
                message = self.errors.read_text("utf-8", "replace").strip().rpartition("\n")[2]
                raise OSError(message or "The analysis was stopped.")
            answers: dict[str, Message] = json.loads(self.output.read_bytes())
        return answers

    def stop(self) -> None:
        with self.folder:
            self.process.kill()
            self.process.wait()


def place_markers(scene: Any, uses: dict[str, Any], answers: dict[str, Message], is_whole: bool) -> int:
    """Returns how many were added. A marker that was moved or renamed is the user's."""
    done = {name: range(uses[name]["start"], uses[name]["end"]) for name in answers if not answers[name]["failed"]}
    failed, markers, record = answers.keys() - done.keys(), scene.timeline_markers, []
    for frame, name, strip in json.loads(scene.get(RECORD, "[]")):
        if marker := next((each for each in markers if (each.frame, each.name) == (frame, name)), None):
            is_on_done = any(frame in span for span in done.values())
            if strip in done or (strip not in failed and (is_whole or is_on_done)):
                markers.remove(marker)
            else:
                record.append((frame, name, strip))
    kept, taken = len(record), {marker.frame for marker in markers}
    for strip in done:
        for frame, name in answers[strip]["markers"]:
            if frame not in taken:
                markers.new(name, frame=frame).select = False
                taken.add(frame)
                record.append((frame, name, strip))
    scene[RECORD] = json.dumps(record)
    return len(record) - kept


class Marking:
    """From the menu it runs beside the interface. Called by a script, it waits for the answer."""

    bl_options = {"REGISTER", "UNDO"}  # noqa: RUF012
    only_selected = False
    report: Any

    @classmethod
    def poll(cls, context: Any) -> bool:
        return bool(scene_of(context).sequence_editor)

    def execute(self, context: Any) -> set[str]:
        return self.finish() if self.begin(context) else {"CANCELLED"}

    def invoke(self, context: Any, event: Any) -> set[str]:
        if not self.begin(context):
            return {"CANCELLED"}
        self.timer = context.window_manager.event_timer_add(POLL_SECONDS, window=context.window)
        context.window_manager.modal_handler_add(self)
        self.report({"INFO"}, "bestframe is analysing. Esc cancels.")
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Any) -> set[str]:
        scene = bpy.data.scenes.get(self.scene_name)  # looked up anew, since undo replaces it
        if (event.type, event.value) == ("ESC", "PRESS") or not (scene and scene.sequence_editor):
            self.cancel(context)
            return {"CANCELLED"}
        if event.type != "TIMER" or self.analysis.process.poll() is None:
            return {"PASS_THROUGH"}
        if describe(scene, self.names) != self.analysis.uses:  # it was edited meanwhile
            self.analysis.stop()
            if self.analyse(scene):
                return {"PASS_THROUGH"}
            self.cancel(context)
            return {"CANCELLED"}
        context.window_manager.event_timer_remove(self.timer)
        for area in context.screen.areas:
            area.tag_redraw()
        return self.finish()

    def cancel(self, context: Any) -> None:
        context.window_manager.event_timer_remove(self.timer)
        self.analysis.stop()

    def begin(self, context: Any) -> bool:
        scene = scene_of(context)
        selected = (shown.strip for shown in shown_strips(scene.sequence_editor) if shown.strip.select)
        self.scene_name = scene.name
        self.names = set[str]().union(*map(names_within, selected)) if self.only_selected else None
        return self.analyse(scene)

    def analyse(self, scene: Any) -> bool:
        if not (uses := describe(scene, self.names)):
            self.report(
                {"WARNING"}, "Select a movie strip first." if self.only_selected else "There is no movie strip."
            )
            return False
        try:
            self.analysis = Analysis(uses)
        except OSError:
            self.report({"ERROR"}, f"{COMMAND[0]} does not start. Run `bestframe install blender` again.")
            return False
        return True

    def finish(self) -> set[str]:
        try:
            uses, answers = self.analysis.uses, self.analysis.answers()
        except OSError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        added = place_markers(bpy.data.scenes[self.scene_name], uses, answers, self.names is None)
        notes = [f"{name}: It is retimed, so it was left unmarked." for name, use in uses.items() if not use]
        notes += [f"{name}: {note}" for name, answer in answers.items() for note in answer["notes"]]
        for note in notes:
            self.report({"WARNING"}, note)
        self.report({"INFO"}, f"Added {added} marker(s)." + f" The Info editor has {len(notes)} note(s)." * bool(notes))
        return {"FINISHED"}


class BESTFRAME_OT_mark(Marking, bpy.types.Operator):  # type: ignore[misc]
    """Put a marker on the best frames of every movie strip, in place of bestframe's earlier markers"""

    bl_idname, bl_label = "bestframe.mark", "Mark Best Frames"


class BESTFRAME_OT_mark_selected(Marking, bpy.types.Operator):  # type: ignore[misc]
    """Put a marker on the best frames of the selected strips, in place of bestframe's earlier markers there"""

    bl_idname, bl_label = "bestframe.mark_selected", "Mark Best Frames of Selected Strips"
    only_selected = True


OPERATORS = BESTFRAME_OT_mark, BESTFRAME_OT_mark_selected


def draw_menu(menu: Any, context: Any) -> None:
    menu.layout.separator()
    menu.layout.operator_context = "INVOKE_DEFAULT"
    for operator in OPERATORS:
        menu.layout.operator(operator.bl_idname)


def register() -> None:
    for operator in OPERATORS:
        bpy.utils.register_class(operator)
    bpy.types.SEQUENCER_MT_marker.append(draw_menu)


def unregister() -> None:
    bpy.types.SEQUENCER_MT_marker.remove(draw_menu)
    for operator in OPERATORS:
        bpy.utils.unregister_class(operator)
