"""Never run. mypy checks here that a user's type checker knows each public function's options.

In strict mode an `ignore` that is not needed is an error, so each one asserts that its line is refused.
"""

from pathlib import Path
from typing import assert_type

from bestframe_plugin import Picks, SavedFile, Shoot, find_best_frames, find_shoot_best, save_markers, save_posters


def accepted() -> None:
    assert_type(find_best_frames("a.mp4", 3, crop=["1:1", "16:9"], near=1.5, max_bytes="20k"), Picks)
    assert_type(save_posters(b"", Path("out"), count=2, person=[1, "ann.jpg"], model=Path("mine"), force=True), Picks)
    assert_type(save_markers(video="a.mp4", rate=29.97, moments=[1, "0:02"], ranges=[(1, 2)]), SavedFile)
    assert_type(find_shoot_best(["a.mp4", Path("b.mp4")], count=5, budget="1m"), Shoot)


def refused() -> None:
    find_best_frames("a.mp4", widht=3)  # type: ignore[call-arg]
    save_posters("a.mp4", width="wide")  # type: ignore[arg-type]
    save_posters("a.mp4", mode="worst")  # type: ignore[arg-type]
    save_markers("a.mp4", crop="1:1")  # type: ignore[call-arg]
