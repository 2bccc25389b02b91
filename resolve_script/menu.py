"""bestframe's menu items for DaVinci Resolve. They report in Workspace > Console.

Resolve runs this in the user's own Python, which may be 3.6, so it uses the standard library alone and leaves all
analysis to the `bestframe` command. Resolve accepts a marker on a frame that it will never show, so every position is
worked out here and none is trusted merely because it was accepted.
"""

import json
import math
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Dict, List, NamedTuple, Optional, Tuple

COMMAND = ["bestframe", "resolve-job"]
ACTION = "timeline"
STILLS = "bestframe"

PROTOCOL = 2
BEST = 20
TAG = "bestframe/1"
NO_WINDOW = 0x08000000 if os.name == "nt" else 0
ZERO_IF_COVERING = "Pan Tilt RotationAngle Pitch Yaw CropLeft CropRight CropTop CropBottom CropSoftness CompositeMode"

Message = Dict[str, Any]


class Skip(Exception):
    """Why a clip is left as it is."""


class Failure(Exception):
    """Why nothing was done."""


class Task(NamedTuple):
    name: str
    use: Message  # what to analyse
    target: Any  # the timeline, item or pool clip that takes the markers
    origin: Optional[int]  # the target's frame where the use starts, or None where it counts the file's frames


def say(text: str) -> None:
    print("bestframe: " + ascii(text)[1:-1].replace("\\\\", "\\").replace("\\'", "'"))


def ask(thing: Any, method: str, *arguments: Any) -> Any:
    """A call that older versions lack. `hasattr` is true of anything on Resolve's objects."""
    return getattr(thing, method)(*arguments) if method in dir(thing) else None


def number(value: Any) -> float:
    """Properties come as numbers or as text, and a rate may read `29.97 DF`."""
    found = re.match(r"\s*\d+(\.\d+)?", str(value))
    return float(found.group()) if found else 0


def setting(timeline: Any, key: str) -> Any:
    return (ask(timeline, "GetSettings") or {}).get(key) or ask(timeline, "GetSetting", key)


def whole_clip(clip: Any) -> Message:
    if not clip:
        raise Skip("It is a title, generator or transition, with no file.")
    facts = clip.GetClipProperty() or {}
    path, proxy = (facts.get(key) or None for key in ("File Path", "Proxy Media Path"))
    if not path:
        raise Skip("It has no file of its own. Open a compound or multicam clip as a timeline to mark it.")
    if not any(name and Path(name).is_file() for name in (path, proxy)):
        raise Skip("Its file is offline, or is an image sequence.")
    rate, frames = number(facts.get("FPS")), int(number(facts.get("Frames")))
    if not rate or frames < 2:
        raise Skip("It is a still, or has only sound.")
    whole = {"source_in": 0, "length": frames, "rate": rate, "hidden": [], "speed": 1}
    whole["start"] = int(number(facts.get("Start")))  # of a subclip, in its file
    return {"path": path, "proxy": proxy, "clip_rate": rate, "frames": frames, **whole}


def exported_speeds(host: Any, timeline: Any) -> Dict[Tuple[int, str], List[Optional[float]]]:
    """By track and name, the speed of each clip in turn, or None for a ramp. Versions from 18.5 export OTIO."""
    with tempfile.TemporaryDirectory() as folder:
        path, kind = Path(folder, "timeline.otio"), getattr(host, "EXPORT_OTIO", None)
        if kind is None or not timeline.Export(str(path), kind, host.EXPORT_NONE) or not path.is_file():
            return {}
        tracks = json.loads(path.read_bytes().decode("utf-8-sig", "replace"))["tracks"]["children"]
    speeds: Dict[Tuple[int, str], List[Optional[float]]] = {}
    for index, track in enumerate((track for track in tracks if track.get("kind") == "Video"), 1):
        for clip in (child for child in track["children"] if child["OTIO_SCHEMA"].startswith("Clip.")):
            warps = [
                e.get("time_scalar") for e in clip.get("effects") or [] if not e["OTIO_SCHEMA"].startswith("Effect.")
            ]
            speeds.setdefault((index, clip["name"]), []).append(warps[0] if warps else 1)
    return speeds


class Cut:
    """A timeline, with what only the whole of it can tell of an item."""

    def __init__(self, host: Any, timeline: Any) -> None:
        self.timeline, self.rate = timeline, number(setting(timeline, "timelineFrameRate"))
        self.tracks = {
            track: list(timeline.GetItemListInTrack("video", track) or [])
            for track in range(timeline.GetTrackCount("video"), 0, -1)
        }
        self.speeds: Dict[int, Optional[float]] = {}  # by the item's id
        self.transitions: Dict[int, List[Tuple[int, int]]] = {}
        exported = exported_speeds(host, timeline)
        for track, items in self.tracks.items():
            # A transition is an item with no clip. So is a title, which overlaps nothing on its track.
            self.transitions[track] = [extent(item) for item in items if not item.GetMediaPoolItem()]
            namesakes: Dict[str, List[Any]] = {}
            for item in items:
                namesakes.setdefault(item.GetName(), []).append(item)
            for name, same in namesakes.items():
                if len(exported.get((track, name), [])) == len(same):
                    self.speeds.update(zip(map(id, same), exported[track, name]))

    def shown(self, report: bool = False) -> List[Tuple[int, Any]]:
        """The enabled items with their tracks, from the top down."""
        found = []
        for track, items in self.tracks.items():
            for item in items:
                if False not in (ask(self.timeline, "GetIsTrackEnabled", "video", track), ask(item, "GetClipEnabled")):
                    found.append((track, item))
                elif report:
                    say(f"Skipped {item.GetName()}: It is disabled.")
        return found

    def used_part(self, item: Any, whole: Message) -> Optional[Message]:
        """None unless the item plays at one speed. Versions before 19.0.2 give no source frames."""
        first, last, length = ask(item, "GetSourceStartFrame"), ask(item, "GetSourceEndFrame"), int(item.GetDuration())
        step, left = whole["clip_rate"] / self.rate, int(item.GetLeftOffset())
        has_span, stated = bool(first or last), (ask(item, "GetSpeed") or {}).get("Percentage")
        if id(item) in self.speeds:
            speed = self.speeds[id(item)]
        elif stated is not None:
            speed = stated / 100
        elif has_span:
            # Either stretch shows the speed, to within a frame, so the longer one shows it better.
            played, passed = (
                (left, first - whole["start"]) if left > length and last > first else (length, last - first)
            )
            speed = 1 if abs(passed - played * step) <= 1 + step else passed / (played * step)
        else:
            speed = 1 if first is None else None
        if not speed or (speed < 0 and not has_span):
            return None
        step *= abs(speed)
        # The left offset counts frames of the timeline. It is exact, while the source frames may be off by one.
        source_in = left if abs(step - 1) < 1e-4 else math.ceil(left * step - 1e-3)
        if has_span:
            is_reversed, first, span = last < first, first - whole["start"], abs(last - first)
            if abs(span - length * step) > 2 + step or not (is_reversed or abs(first - source_in) <= 1 + step):
                return None
            speed = -abs(speed) if is_reversed else abs(speed)
            source_in = first if is_reversed or abs(step - 1) >= 1e-4 else left
        return dict(whole, source_in=source_in, length=length, rate=self.rate, speed=speed)

    def covers(self, item: Any) -> bool:
        """Whether it surely is opaque and fills the frame."""
        clip, values = item.GetMediaPoolItem(), ask(item, "GetProperties") or ask(item, "GetProperty")
        facts = (clip and clip.GetClipProperty()) or {}
        if not values or not facts.get("File Path") or facts.get("Alpha mode") != "None" or item.GetFusionCompCount():
            return False
        frame = [number(setting(self.timeline, "timelineResolution" + side)) for side in ("Width", "Height")]
        shares = [number(own) / side for own, side in zip(str(facts.get("Resolution")).split("x"), frame) if side]
        if len(shares) != 2 or not all(shares):
            return False
        scaling, usual = values.get("Scaling"), setting(self.timeline, "timelineInputResMismatchBehavior")
        is_unscaled = scaling == 1 or (not scaling and usual == "centerCrop")
        filled = min(shares) / (1 if is_unscaled else max(shares)) * min(values.get("ZoomX", 1), values.get("ZoomY", 1))
        return (
            filled >= 0.99 and values.get("Opacity", 100) >= 100 and not any(map(values.get, ZERO_IF_COVERING.split()))
        )

    def task(self, track: int, item: Any, on_item: bool, above: List[Tuple[int, int]]) -> Task:
        name, clip, (start, end) = item.GetName(), item.GetMediaPoolItem(), extent(item)
        whole = whole_clip(clip)
        use = self.used_part(item, whole)
        if use is None:
            say(f"{name}: Its speed varies or is unknown, so its clip in the media pool is marked instead.")
            return Task(name, whole, clip, None)
        use["hidden"] = [(a - start, b - start) for a, b in above + self.transitions[track] if a < end and b > start]
        if on_item and counts_source_frames(use):
            return Task(name, use, item, use["source_in"])
        return Task(name, use, self.timeline, start - int(self.timeline.GetStartFrame()))


def extent(item: Any) -> Tuple[int, int]:
    start = int(item.GetStart())
    return start, start + int(item.GetDuration())


def counts_source_frames(use: Message) -> bool:
    """At mixed rates and speeds, the units of an item's markers are not known."""
    return bool(use["speed"] == 1 and abs(use["clip_rate"] / use["rate"] - 1) < 1e-4)


def timeline_tasks(cut: Cut) -> List[Task]:
    tasks = []
    above: List[Tuple[int, int]] = []  # the clips of one track do not overlap, so its own may be among these
    for track, item in cut.shown(report=True):
        try:
            tasks.append(cut.task(track, item, False, above))
        except Skip as reason:
            say(f"Skipped {item.GetName()}: {reason}")
        if cut.covers(item):
            above.append(extent(item))
    return tasks


def current_task(cut: Cut) -> Task:
    current = cut.timeline.GetCurrentVideoItem()
    for track, item in cut.shown() if current else []:
        if (item.GetName(), extent(item)) == (current.GetName(), extent(current)):
            return cut.task(track, item, True, [])
    raise Failure("Put the playhead on a clip first.")


def pool_tasks(clips: List[Any]) -> List[Task]:
    tasks = []
    for clip in clips:
        try:
            tasks.append(Task(clip.GetName(), whole_clip(clip), clip, None))
        except Skip as reason:
            say(f"Skipped {clip.GetName()}: {reason}")
    return tasks


def run_bestframe(request: Message) -> List[Message]:
    environment = {key: value for key, value in os.environ.items() if key not in ("PYTHONHOME", "PYTHONPATH")}
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.json")
        job.write_text(json.dumps(dict(request, protocol=PROTOCOL)))
        try:
            process = subprocess.Popen(
                [*COMMAND, str(job)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                creationflags=NO_WINDOW,
            )
        except OSError as error:
            raise Failure(f"{COMMAND[0]} does not start. Run `bestframe install resolve` again.") from error
        output, errors = process.communicate()
    if process.returncode:
        raise Failure(errors.decode(errors="replace").strip().rpartition("\n")[2] or "The analysis was stopped.")
    answers: List[Message] = json.loads(output.decode())["answers"]
    return answers


def is_ours(marker: Message) -> bool:
    """One whose name, note, colour or duration the user has changed is the user's."""
    data, text = marker.get("customData") or "", f"{TAG}|{marker['name']}|{marker['note']}|{marker['color']}|"
    duration = data[len(text) :].rpartition("|")[0] or "1"
    return data.startswith(text) and number(duration) == marker["duration"]


def our_markers(target: Any) -> Dict[int, Message]:
    return {int(frame): marker for frame, marker in (target.GetMarkers() or {}).items() if is_ours(marker)}


def add_marker(target: Any, frame: int, marker: Message) -> bool:
    text, _, file_frame = marker["data"].rpartition("|")
    data = f"{text}|{marker['duration']}|{file_frame}"
    return bool(target.AddMarker(frame, marker["colour"], marker["name"], marker["note"], marker["duration"], data))


def span(task: Task) -> range:
    return range(task.origin or 0, (task.origin or 0) + task.use["length"])


def on_target(task: Task, marker: Message) -> Tuple[int, Message]:
    """Its frame, and the marker with its duration, as the task's target counts them."""
    if task.origin is None:
        return marker["clip_frame"], dict(marker, duration=marker["clip_duration"])
    return task.origin + marker["offset"], marker


def replace_markers(target: Any, stale: List[int], new: Dict[int, Message]) -> int:
    """Returns how many were added. Resolve refuses calls while a dialog is up, and then the old ones are put back."""
    old = our_markers(target)
    theirs = {int(frame) for frame in target.GetMarkers() or {}} - set(stale)
    removed = [frame for frame in stale if target.DeleteMarkerAtFrame(frame)]
    added = []
    for frame, marker in sorted(new.items()):
        if frame in theirs:
            say(f"Frame {frame} already has a marker, which was kept.")
        elif add_marker(target, frame, marker):
            added.append(frame)
        else:
            for undone in added:
                target.DeleteMarkerAtFrame(undone)
            for back, was in ((back, old[back]) for back in removed):
                target.AddMarker(back, was["color"], was["name"], was["note"], was["duration"], was["customData"])
            raise Failure("Resolve refused a marker. Close any dialog and try again.")
    return len(added)


def mark(tasks: List[Task], whole_timeline: Any = None, **request: Any) -> List[Tuple[Task, Message]]:
    """Nothing changes until every answer is in. A clip that could not be analysed keeps its old markers."""
    if not tasks:
        raise Failure("There is no clip that can be marked.")
    say(f"Analysing {len(tasks)} clip(s)...")
    results = list(zip(tasks, run_bestframe(dict(request, uses=[task.use for task in tasks]))))
    for line in sorted({f"{task.name}: {note}" for task, answer in results for note in answer["notes"]}):
        say(line)
    if all(answer["failed"] for _, answer in results):
        raise Failure("No clip could be analysed.")
    groups: Dict[Any, List[Tuple[Task, Message]]] = {}
    for task, answer in results:
        groups.setdefault(ask(task.target, "GetUniqueId") or id(task.target), []).append((task, answer))
    count = 0
    for group in groups.values():
        target, done = group[0][0].target, [(task, answer) for task, answer in group if not answer["failed"]]
        new = dict(on_target(task, marker) for task, answer in done for marker in answer["markers"])
        stale = list(our_markers(target))
        if target is whole_timeline:
            stale = [f for f in stale if not any(f in span(task) for task, answer in group if answer["failed"])]
        else:
            stale = [f for f in stale if any(f in span(task) for task, _ in done)]
        count += replace_markers(target, stale, new)
    say(f"Added {count} marker(s).")
    return results


def make_selects(project: Any, title: str, results: List[Tuple[Task, Message]]) -> None:
    """A new timeline of each marked frame or moment, with handles."""
    parts = [(task, answer, first, end) for task, answer in results for first, end in answer["selects"]]
    if not parts:
        raise Failure("No clip has a frame that is good enough for a timeline of selects.")
    taken = {project.GetTimelineByIndex(index + 1).GetName() for index in range(project.GetTimelineCount())}
    name = next(name for name in [title, *(f"{title} {n + 2}" for n in range(len(taken)))] if name not in taken)
    timeline = project.GetMediaPool().CreateEmptyTimeline(name)
    if not timeline or not project.SetCurrentTimeline(timeline):
        raise Failure("Resolve did not make the timeline. Close any dialog and try again.")
    rate, new = number(setting(timeline, "timelineFrameRate")), {}
    for task, answer, first, end in parts:
        # Version 18 includes `endFrame` and later ones do not, so it has to be a frame that the clip has.
        part = {"mediaPoolItem": task.target, "startFrame": first, "endFrame": min(end, task.use["frames"] - 1)}
        items = [item for item in project.GetMediaPool().AppendToTimeline([part]) or [] if item]
        if not items:
            say(f"{task.name}: Resolve did not add it to the timeline.")
            continue
        start, stop = (frame - int(timeline.GetStartFrame()) for frame in extent(items[0]))
        scale = rate / task.use["clip_rate"]
        for marker in (marker for marker in answer["markers"] if first <= marker["clip_frame"] < end):
            position = start + math.ceil((marker["clip_frame"] - first) * scale - 1e-3)
            duration = math.ceil(marker["clip_duration"] * scale - 1e-3) if marker["clip_duration"] > 1 else 1
            if position < stop:
                new[position] = dict(marker, duration=min(duration, stop - position))
    replace_markers(timeline, [], new)
    say(f"Made the timeline {name}.")


def timecode(frame: int, rate: float, drop_frame: bool) -> str:
    base = round(rate)
    dropped = base // 15 if drop_frame else 0
    tens, rest = divmod(frame, 600 * base - 9 * dropped)
    seconds, part = divmod(frame + dropped * (9 * tens + max(0, rest - dropped) // (60 * base - dropped)), base)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{';' if drop_frame else ':'}{part:02}"


def file_name(text: str) -> str:
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", text)[:50].strip(". ") or "untitled"


def export_timeline(project: Any, cut: Cut, folder: Path) -> int:
    """Through Resolve, so that the stills are graded and framed as the viewer shows them."""
    timeline = cut.timeline
    frames = {int(timeline.GetStartFrame()) + frame for frame in our_markers(timeline)}
    for item in (item for _, item in cut.shown() if our_markers(item)):
        try:
            use = cut.used_part(item, whole_clip(item.GetMediaPoolItem()))
        except Skip:
            continue
        if not use or not counts_source_frames(use):  # its markers came with it from the media pool
            continue
        offsets = [frame - int(item.GetLeftOffset()) for frame in our_markers(item)]
        frames.update(int(item.GetStart()) + offset for offset in offsets if 0 <= offset < item.GetDuration())
    playhead, saved = timeline.GetCurrentTimecode() or "", 0
    rate = str(setting(timeline, "timelineFrameRate"))
    drop_frame = ";" in playhead or "DF" in rate or str(setting(timeline, "timelineDropFrameTimecode")) == "1"
    for label in (timecode(frame, number(rate), drop_frame) for frame in sorted(frames)):
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{file_name(timeline.GetName())}-{re.sub('[:;]', '.', label)}.png"
        timeline.SetCurrentTimecode(label)
        there = (timeline.GetCurrentTimecode() or "").replace(";", ":") == label.replace(";", ":")
        if there and ask(project, "ExportCurrentFrameAsStill", str(path)):
            saved += 1
        else:
            say(f"Resolve did not export {label}. Try from the Edit or Color page.")
    if frames and playhead:
        timeline.SetCurrentTimecode(playhead)
    return saved


def export_clips(clips: List[Any], folder: Path) -> int:
    """From the files, since a pool clip has no grade."""
    tasks, stills = pool_tasks([clip for clip in clips if our_markers(clip)]), []
    for row, task in enumerate(tasks, 1):
        frames = [marker["customData"].rpartition("|")[2] for marker in our_markers(task.target).values()]
        stills.append(dict(task.use, names={frame: f"{row}-{file_name(task.name)}-{frame}.png" for frame in frames}))
    answers = run_bestframe({"stills": stills, "folder": str(folder)}) if stills else []
    for task, answer in zip(tasks, answers):
        for note in answer["notes"]:
            say(f"{task.name}: {note}")
    return sum(answer["saved"] for answer in answers)


def act(host: Any, action: str) -> None:
    project = host.GetProjectManager().GetCurrentProject()
    if not project:
        raise Failure("Open a project first.")
    timeline, pool = project.GetCurrentTimeline(), project.GetMediaPool()
    current_bin = pool.GetCurrentFolder()
    # Versions before 19.0.2 do not tell what is selected, so there the whole bin stands in.
    selected = list((pool.GetSelectedClips() if "GetSelectedClips" in dir(pool) else current_bin.GetClipList()) or [])
    if action == "export":
        folder = Path(STILLS, time.strftime("%Y-%m-%d %H.%M.%S"))
        saved = export_timeline(project, Cut(host, timeline), folder) if timeline else 0
        saved += export_clips(selected, folder)
        say(f"Saved {saved} still(s) in {folder}" if saved else "Nothing was saved. Mark the timeline or clips first.")
    elif action == "best":  # one clip is nearly always selected, merely by having been looked at
        clips = selected if len(selected) > 1 else list(current_bin.GetClipList() or [])
        make_selects(project, f"Best of {current_bin.GetName()}", mark(pool_tasks(clips), best=BEST))
    elif action == "pool":
        if not selected:
            raise Failure("Select clips in the media pool first.")
        mark(pool_tasks(selected))
    elif not timeline:
        raise Failure("Open a timeline first.")
    elif action == "timeline":
        mark(timeline_tasks(Cut(host, timeline)), whole_timeline=timeline)
    else:
        mark([current_task(Cut(host, timeline))])


def main(names: Dict[str, Any]) -> None:
    host = names.get("resolve") or names["bmd"].scriptapp("Resolve")
    try:
        act(host, ACTION)
    except (Failure, Skip, OSError) as error:
        say(f"Stopped: {error}")


main(globals())
