"""All that training needs of a clip, as the frozen trunk sees it. Kept on disk, so that a new fit takes minutes."""

import hashlib
import io
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from bestframe_plugin.assets import cache_folder
from bestframe_plugin.faces.measure import FaceFinder
from bestframe_plugin.files import write_whole
from bestframe_plugin.ratings import RatedClip
from bestframe_plugin.results import Array
from bestframe_plugin.scoring.features import EXTRACTOR_VERSION, Look, look
from bestframe_plugin.scoring.glance import GLANCE, glance
from bestframe_plugin.scoring.transitions import MARGIN_SECONDS
from bestframe_plugin.scoring.trunk import Trunk
from bestframe_plugin.selection import grid
from bestframe_plugin.training import spoil
from bestframe_plugin.video.photos import Photo
from bestframe_plugin.video.picture import ANALYSIS_SIDE, Image
from bestframe_plugin.video.source import Video

PLAIN, MIRRORED, SPOILED, CUT_OFF = range(4)
"""What a row shows of its frame. SPOILED is blurred, badly lit or doubled."""

_SPOILED_FRAMES = 2
_BATCH = 16


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """A PLAIN row for each frame that is rated or in the survey, and altered copies of the rated ones."""

    seconds: Array  # of every frame of the clip
    survey: Array
    lattice: Array  # the frames that serve as neighbours, and their traces
    traces: Array
    frame: Array  # this and the next five have an entry for each row
    variant: Array
    glance: Array
    damaged: Array
    pooled: Array
    maps: Array
    face_row: Array  # this and the next two have an entry for each face. A mirrored row has none of its own
    faces: Array
    crops: Array

    def rows_of(self, frames: Sequence[int] | Array, variant: int = PLAIN) -> Array:
        """The row of each frame, leaving out those that could not be decoded."""
        rows = np.flatnonzero(self.variant == variant)
        return np.asarray(rows[np.isin(self.frame[rows], frames)])


def work_folder() -> Path:
    return cache_folder() / "training"


def load_sample(clip: RatedClip, trunk: Trunk, face_finder: FaceFinder, work: Path) -> Sample:
    """`work` holds the samples made so far, each under a hash of its video and rated frames."""
    key = fingerprint(clip.path, list(clip.means))

    def extract() -> dict[str, Array]:
        return asdict(_extract(clip, trunk, face_finder, np.random.default_rng(list(bytes.fromhex(key)))))

    return Sample(**kept(work / "samples" / f"{key[:24]}-{GLANCE.itemsize}.npz", extract))


def fingerprint(video: Path, frames: Sequence[int]) -> str:
    with video.open("rb") as file:
        key = hashlib.file_digest(file, "sha256")
    key.update(repr((sorted(frames), EXTRACTOR_VERSION)).encode())
    return key.hexdigest()


def kept(path: Path, make: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """The arrays stored at `path`, which are made and stored first if need be."""
    if not path.exists():
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **make())
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds crops of people's faces
        write_whole(path, buffer.getvalue())
    with np.load(path) as arrays:
        return dict(arrays)


def run_trunk(trunk: Trunk, squares: Sequence[Array]) -> tuple[Array, Array]:
    """Pooled features, and maps in half precision."""
    with torch.inference_mode():
        outputs = [
            trunk(torch.from_numpy(np.stack(squares[at : at + _BATCH]))) for at in range(0, len(squares), _BATCH)
        ]
    pooled, maps = (torch.cat(part) for part in zip(*outputs, strict=True))
    return pooled.numpy(), maps.half().contiguous().numpy()


def _extract(clip: RatedClip, trunk: Trunk, face_finder: FaceFinder, random: np.random.Generator) -> Sample:
    rated = clip.means
    to_spoil = random.permutation(sorted(rated))[:_SPOILED_FRAMES].tolist()
    rows: list[tuple[int, int, bool, Look]] = []
    traces = {}

    def look_at(image: Image, rgb: Array) -> Look:
        return look(image, rgb, glance(rgb), face_finder)

    with Video(clip.path) as video:
        clip.check_length(video.info.frame_count)
        seconds = video.info.seconds()
        survey = grid.survey_grid(seconds, video.keyframes)
        in_full = {*survey.tolist(), *rated}
        lattice = set(grid.within(grid.lattice(seconds), seconds, np.array(list(rated)), MARGIN_SECONDS + 0.5).tolist())
        for picture in video.read(in_full | lattice):
            number, rgb = picture.frame_index, picture.rgb(ANALYSIS_SIDE)
            if number not in in_full:
                traces[number] = glance(rgb)["trace"]
                continue
            seen = look_at(picture, rgb)
            rows.append((number, PLAIN, picture.damaged, seen))
            if number in lattice:
                traces[number] = seen.glance["trace"]
            if number in rated:
                mirrored = Look(seen.glance, seen.square[:, ::-1], seen.faces[:0], seen.crops[:0])
                rows.append((number, MIRRORED, picture.damaged, mirrored))
            if number in to_spoil:
                worse = [(SPOILED, way(rgb, random)) for way in (spoil.blurred, spoil.badly_lit, spoil.doubled)]
                worse += [(CUT_OFF, spoil.cut_off(rgb, random, centre)) for centre in seen.faces["centre"][:1]]
                rows += [(number, variant, False, look_at(Photo(made), made)) for variant, made in worse]
    frame, variant, damaged, looks = zip(*rows, strict=True)
    return Sample(
        seconds,
        survey,
        np.array(list(traces)),
        np.array(list(traces.values())),
        np.array(frame),
        np.array(variant),
        np.array([seen.glance for seen in looks]),
        np.array(damaged),
        *run_trunk(trunk, [seen.square for seen in looks]),
        np.repeat(np.arange(len(looks)), [len(seen.faces) for seen in looks]),
        np.concatenate([seen.faces for seen in looks]),
        np.concatenate([seen.crops for seen in looks]),
    )
