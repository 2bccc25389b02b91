"""bestframe's menu items for DaVinci Resolve. They report in Workspace > Console.

Resolve runs this in the user's own Python, which may be 3.6, so it uses the standard library alone and leaves all
analysis to the `bestframe` command. Resolve accepts a marker on a frame that it will never show, so every position is
worked out here and none is trusted merely because it was accepted.
"""

import json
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

PROTOCOL = 1
TAG = "bestframe/1"
NO_WINDOW = 0x08000000 if os.name == "nt" else 0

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
    whole = {"source_in": 0, "length": frames, "rate": rate, "hidden": []}
    return {"path": path, "proxy": proxy, "clip_rate": rate, "frames": frames, **whole}


def used_part(item: Any, whole: Message, rate: float) -> Optional[Message]:
    """None unless the item surely plays at 100%. No call gives the speed, so the source's span has to show it."""
    first, last, length = ask(item, "GetSourceStartFrame"), ask(item, "GetSourceEndFrame"), int(item.GetDuration())
    if first is None or last is None or first == last == 0:
        return None
    step = whole["clip_rate"] / rate
    if abs(step - 1) < 1e-4:
        # Here the left offset is exact, while the source frames may be off by one.
        source_in = int(item.GetLeftOffset())
        plain = abs(first - source_in) <= 1 and abs(last - first - length) <= 1
    else:
        source_in, plain = int(first), abs(last + 1 - first - length * step) <= 1 + step
    return dict(whole, source_in=source_in, length=length, rate=rate) if plain else None


def covers(item: Any) -> bool:
    """Whether it hides the tracks below. Titles, stills, insets and blends let them show."""
    clip, properties = item.GetMediaPoolItem(), ask(item, "GetProperty") or {}
    moving = clip and number((clip.GetClipProperty() or {}).get("Frames")) > 1
    full = min(properties.get("ZoomX", 1), properties.get("ZoomY", 1), properties.get("Opacity", 100) / 100) >= 1
    return bool(moving and full and not properties.get("CompositeMode"))


def item_task(timeline: Any, item: Any, on_item: bool, above: List[Tuple[int, int]]) -> Task:
    name, clip, start = item.GetName(), item.GetMediaPoolItem(), int(item.GetStart())
    whole, rate = whole_clip(clip), number(timeline.GetSetting("timelineFrameRate"))
    use = used_part(item, whole, rate)
    if use is None:
        say(f"{name}: Its speed is changed or unknown, so its clip in the media pool is marked instead.")
        return Task(name, whole, clip, None)
    use["hidden"] = [(a - start, b - start) for a, b in above if a < start + use["length"] and b > start]
    if on_item and abs(whole["clip_rate"] / rate - 1) < 1e-4:  # at mixed rates, an item's units are not known
        return Task(name, use, item, use["source_in"])
    return Task(name, use, timeline, start - int(timeline.GetStartFrame()))


def shown_items(timeline: Any, report: bool) -> List[List[Any]]:
    """The enabled items of each video track, from the top down."""
    tracks: List[List[Any]] = []
    for track in range(timeline.GetTrackCount("video"), 0, -1):
        tracks.append([])
        for item in timeline.GetItemListInTrack("video", track) or []:
            if False not in (ask(timeline, "GetIsTrackEnabled", "video", track), ask(item, "GetClipEnabled")):
                tracks[-1].append(item)
            elif report:
                say(f"Skipped {item.GetName()}: It is disabled.")
    return tracks


def timeline_tasks(timeline: Any) -> List[Task]:
    tasks = []
    above: List[Tuple[int, int]] = []
    for items in shown_items(timeline, report=True):
        for item in items:
            try:
                tasks.append(item_task(timeline, item, False, above))
            except Skip as reason:
                say(f"Skipped {item.GetName()}: {reason}")
        above += [(int(i.GetStart()), int(i.GetStart() + i.GetDuration())) for i in items if covers(i)]
    return tasks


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


def our_markers(target: Any) -> Dict[int, Message]:
    """One whose name, note or colour the user has changed is the user's."""
    return {
        int(frame): marker
        for frame, marker in (target.GetMarkers() or {}).items()
        if (marker.get("customData") or "").startswith(f"{TAG}|{marker['name']}|{marker['note']}|{marker['color']}|")
    }


def span(task: Task) -> range:
    return range(task.origin or 0, (task.origin or 0) + task.use["length"])


def replace_markers(target: Any, stale: List[int], new: Dict[int, Message]) -> int:
    """Returns how many were added. Resolve refuses calls while a dialog is up, and then the old ones are put back."""
    old = our_markers(target)
    theirs = {int(frame) for frame in target.GetMarkers() or {}} - set(stale)
    removed = [frame for frame in stale if target.DeleteMarkerAtFrame(frame)]
    added = []
    for frame, marker in sorted(new.items()):
        if frame in theirs:
            say(f"Frame {frame} already has a marker, which was kept.")
        elif target.AddMarker(frame, marker["colour"], marker["name"], marker["note"], 1, marker["data"]):
            added.append(frame)
        else:
            for undone in added:
                target.DeleteMarkerAtFrame(undone)
            for back, was in ((back, old[back]) for back in removed):
                target.AddMarker(back, was["color"], was["name"], was["note"], was["duration"], was["customData"])
            raise Failure("Resolve refused a marker. Close any dialog and try again.")
    return len(added)


def mark(tasks: List[Task], whole_timeline: Any = None) -> None:
    """Nothing changes until every answer is in. A clip that could not be analysed keeps its old markers."""
    if not tasks:
        raise Failure("There is no clip that can be marked.")
    say(f"Analysing {len(tasks)} clip(s)...")
    results = list(zip(tasks, run_bestframe({"uses": [task.use for task in tasks]})))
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
        new = {
            marker["clip_frame"] if task.origin is None else task.origin + marker["offset"]: marker
            for task, answer in done
            for marker in answer["markers"]
        }
        stale = list(our_markers(target))
        if target is whole_timeline:
            stale = [f for f in stale if not any(f in span(task) for task, answer in group if answer["failed"])]
        else:
            stale = [f for f in stale if any(f in span(task) for task, _ in done)]
        count += replace_markers(target, stale, new)
    say(f"Added {count} marker(s).")


def timecode(frame: int, rate: float, drop_frame: bool) -> str:
    base = round(rate)
    dropped = base // 15 if drop_frame else 0
    tens, rest = divmod(frame, 600 * base - 9 * dropped)
    seconds, part = divmod(frame + dropped * (9 * tens + max(0, rest - dropped) // (60 * base - dropped)), base)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{';' if drop_frame else ':'}{part:02}"


def file_name(text: str) -> str:
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", text)[:50].strip(". ") or "untitled"


def export_timeline(project: Any, timeline: Any, folder: Path) -> int:
    """Through Resolve, so that the stills are graded and framed as the viewer shows them."""
    frames = {int(timeline.GetStartFrame()) + frame for frame in our_markers(timeline)}
    for item in (item for items in shown_items(timeline, report=False) for item in items):
        offsets = [frame - int(item.GetLeftOffset()) for frame in our_markers(item)]
        frames.update(int(item.GetStart()) + offset for offset in offsets if 0 <= offset < item.GetDuration())
    playhead, saved = timeline.GetCurrentTimecode() or "", 0
    rate = str(timeline.GetSetting("timelineFrameRate"))
    drop_frame = ";" in playhead or "DF" in rate or str(timeline.GetSetting("timelineDropFrameTimecode")) == "1"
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


def act(project: Any, action: str) -> None:
    if not project:
        raise Failure("Open a project first.")
    timeline, selected = project.GetCurrentTimeline(), list(ask(project.GetMediaPool(), "GetSelectedClips") or [])
    if action == "export":
        folder = Path(STILLS, time.strftime("%Y-%m-%d %H.%M.%S"))
        saved = (export_timeline(project, timeline, folder) if timeline else 0) + export_clips(selected, folder)
        say(f"Saved {saved} still(s) in {folder}" if saved else "Nothing was saved. Mark the timeline or clips first.")
    elif action == "pool":
        if not selected:
            raise Failure("Select clips in the media pool first.")
        mark(pool_tasks(selected))
    elif not timeline:
        raise Failure("Open a timeline first.")
    elif action == "timeline":
        mark(timeline_tasks(timeline), whole_timeline=timeline)
    else:
        item = timeline.GetCurrentVideoItem()
        if not item:
            raise Failure("Put the playhead on a clip first.")
        mark([item_task(timeline, item, True, [])])


def main(names: Dict[str, Any]) -> None:
    host = names.get("resolve") or names["bmd"].scriptapp("Resolve")
    try:
        act(host.GetProjectManager().GetCurrentProject(), ACTION)
    except (Failure, Skip, OSError) as error:
        say(f"Stopped: {error}")


main(globals())
