"""The stills that people rated: GENKI-4K for smiles, and LIVE In the Wild for image quality."""

from pathlib import Path

import numpy as np

from bestframe_plugin.arrays import Floats
from bestframe_plugin.features.extractor import network_input
from bestframe_plugin.features.faces.measure import FaceFinder
from bestframe_plugin.features.trunk import Trunk
from bestframe_plugin.training.trunk_features import run_trunk
from bestframe_plugin.training.work import Arrays, stored
from bestframe_plugin.video.pictures.photos import read_photo
from bestframe_plugin.video.pictures.picture import ANALYSIS_SIDE

GENKI, LIVE = "genki4k", "ChallengeDB_release"
_LIVE_PRACTICE_IMAGES = 7  # shown to its raters beforehand, and listed first


def largest_faces(paths: list[Path], face_finder: FaceFinder) -> Arrays:
    """For each photo with a face: its `place` in `paths`, its row of `faces`, and its crop."""
    found = []
    for place, photo in enumerate(map(read_photo, paths)):
        faces, crops = face_finder.find(photo, photo.rgb(ANALYSIS_SIDE))
        found += [(place, faces[0], crops[0])] if len(faces) else []
    return dict(zip(("place", "faces", "crops"), map(np.array, zip(*found, strict=True)), strict=True))


def genki_faces(stills: Path, face_finder: FaceFinder, work: Path) -> Arrays:
    """`largest_faces`, with each one's `name` under `stills`, and whether people saw it `smiling`."""
    paths = sorted((stills / GENKI / "files").glob("*.jpg"))
    found = stored(work / "genki.npz", lambda: largest_faces(paths, face_finder))
    names = np.array([path.relative_to(stills).as_posix() for path in paths])
    smiling = np.loadtxt(stills / GENKI / "labels.txt", usecols=0)
    return found | {"name": names[found["place"]], "smiling": smiling[found["place"]]}


def live_opinions(stills: Path) -> tuple[list[Path], Floats]:
    """Each photo, and its mean opinion score scaled to 0-1."""
    from scipy.io import loadmat

    names, opinions = (
        loadmat(stills / LIVE / "Data" / f"{name}.mat")[name].ravel()[_LIVE_PRACTICE_IMAGES:]
        for name in ("AllImages_release", "AllMOS_release")
    )
    return [stills / LIVE / "Images" / name.item() for name in names], opinions / 100


def live_photos(stills: Path, trunk: Trunk, work: Path) -> tuple[Floats, Floats]:
    """Each photo's pooled features, and its opinion score."""
    paths, opinions = live_opinions(stills)

    def pool() -> Arrays:
        return {"pooled": run_trunk(trunk, [network_input(read_photo(path).rgb(ANALYSIS_SIDE)) for path in paths])[0]}

    return stored(work / "live.npz", pool)["pooled"], opinions
