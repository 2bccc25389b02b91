"""Runs inside Blender: builds a cut from the clips in the working folder, marks it, and writes what it saw."""

import json
import sys
import time
from pathlib import Path

import bpy

FOLDER = Path.cwd()
seen = {}
bpy.ops.preferences.addon_enable(module="bestframe_markers")
scene = bpy.context.scene
scene.render.resolution_x, scene.render.resolution_y, scene.render.fps = 320, 180, 24
scene.view_settings.view_transform = "Standard"
editor = scene.sequence_editor_create()
strips = editor.strips if hasattr(editor, "strips") else editor.sequences
window = bpy.context.window_manager.windows[0]
area = max(window.screen.areas, key=lambda area: area.width)
area.type = "SEQUENCE_EDITOR"
if hasattr(window.workspace, "sequencer_scene"):
    window.workspace.sequencer_scene = scene


def in_sequencer():
    return bpy.context.temp_override(window=window, area=area, region=area.regions[-1], sequencer_scene=scene)


def add(name, file, start, channel=1, follows_rate=True):
    """As the Add menu does."""
    with in_sequencer():
        options = {"sound": False, "use_framerate": False, "adjust_playback_rate": follows_rate}
        if bpy.app.version >= (5, 0):
            options["move_strips"] = False  # with the mouse
        bpy.ops.sequencer.movie_strip_add(filepath=str(FOLDER / file), frame_start=start, channel=channel, **options)
    editor.active_strip.name = name
    return editor.active_strip


def markers():
    return sorted((marker.frame, marker.name) for marker in scene.timeline_markers)


def render(frame):
    scene.frame_set(frame)
    scene.render.filepath = str(FOLDER / f"frame-{frame}.png")
    bpy.ops.render.render(write_still=True)


def cut():
    trimmed = add("trimmed", "24.mp4", 1)
    trimmed.frame_final_start, trimmed.frame_final_end = 31, 111
    add("moved", "24.mp4", 1000).frame_start = 200
    add("faster", "30.mp4", 400).frame_final_start += 7
    add("slower", "15.mp4", 600).animation_offset_start = 9
    add("frame for frame", "30.mp4", 800, follows_rate=False)
    add("reversed", "24.mp4", 1000).use_reverse_frames = True
    add("covered", "24.mp4", 1200)
    add("cover", "bars.mp4", 1250, 2)
    add("inset", "bars.mp4", 1290, 2).transform.scale_x = 0.05
    add("muted", "24.mp4", 1400).mute = True
    add("strobed", "24.mp4", 1600).strobe = 4
    add("NTSC", "29.97.mp4", 1800)
    add("varying", "varying.mp4", 2000)
    add("skipping", "skipping.mp4", 2400)
    add("nested", "24.mp4", 2200)
    with in_sequencer():
        bpy.ops.sequencer.meta_make()
    editor.active_strip.frame_final_end = 2280
    scene.timeline_markers.new("Best frame 1", frame=205)
    for run in ("first", "second"):
        bpy.ops.bestframe.mark()
        seen[run] = markers()
    for frame, _ in markers():
        render(frame)
    next(marker for marker in scene.timeline_markers if marker.frame == 220).name = "Mine"
    strips["moved"].frame_start = 210
    for strip in strips:
        strip.select = strip.name == "moved"
    bpy.ops.bestframe.mark_selected()
    seen["selected"] = markers()
    (FOLDER / "15.mp4").unlink()
    strips.remove(strips["reversed"])
    bpy.ops.bestframe.mark()
    seen["offline and deleted"] = markers()
    (FOLDER / "seen.json").write_text(json.dumps(seen))


def interactive():
    """A step for each tick of the interface. The strip is moved while the analysis runs."""
    strip = add("moved", "24.mp4", 1)
    with in_sequencer():
        seen["returned"] = list(bpy.ops.bestframe.mark("INVOKE_DEFAULT"))
    seen["at once"], seen["ticks"], deadline = markers(), 0, time.monotonic() + 120
    strip.frame_start = 500
    while not markers() and time.monotonic() < deadline:
        seen["ticks"] += 1
        yield 0.1
    seen["at last"] = markers()
    (FOLDER / "seen.json").write_text(json.dumps(seen))
    bpy.ops.wm.quit_blender()


if "interactive" in sys.argv:
    steps = interactive()
    bpy.app.timers.register(lambda: next(steps, None), first_interval=0.5)
else:
    cut()
