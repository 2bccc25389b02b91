"""A flat view into 360-degree and 180-degree video, in the direction that a player first shows."""

import math
import struct
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from av.video.frame import VideoFrame

from bestframe_plugin.arrays import Floats, Ints, Pixels

_VIEW_DEGREES = 100  # across; a wider view stretches people at its edges
_VIEW_SPAN = 2 * math.tan(math.radians(_VIEW_DEGREES / 2))  # its width, at a distance of 1
_EQUIRECTANGULAR, _CUBEMAP, _TILE, _HALF = range(4)  # of AVSphericalProjection
# Each face's outward, rightward and upward directions, as they are stored in two rows: right, left, up; down, front,
# back. Here x points right, y up and z ahead.
_CUBE_FACES = np.array(
    [
        [(1, 0, 0), (0, 0, -1), (0, 1, 0)],
        [(-1, 0, 0), (0, 0, 1), (0, 1, 0)],
        [(0, 1, 0), (1, 0, 0), (0, 0, -1)],
        [(0, -1, 0), (1, 0, 0), (0, 0, 1)],
        [(0, 0, 1), (1, 0, 0), (0, 1, 0)],
        [(0, 0, -1), (-1, 0, 0), (0, 1, 0)],
    ],
    np.float32,
)


@dataclass(frozen=True, slots=True)
class Sphere:
    """How a stored picture is wrapped around the viewer."""

    is_cube: bool
    pose: tuple[float, ...]  # yaw, pitch and roll in radians
    bounds: tuple[float, ...]  # the shares of a whole sphere that are missing at the left, top, right and bottom
    padding: int  # pixels around each face of a cube

    @classmethod
    def of(cls, frame: VideoFrame) -> Self | None:
        """From FFmpeg's AVSphericalMapping. None for flat video, and for lenses that need their own calibration."""
        mapping = frame.side_data.get("SPHERICAL")
        if mapping is None:
            return None
        projection, *terms, padding = struct.unpack_from("=4i5I", bytes(mapping))
        bounds = (0.25, 0, 0.25, 0) if projection == _HALF else tuple(term / 2**32 for term in terms[3:])
        if projection > _HALF or max(bounds[0] + bounds[2], bounds[1] + bounds[3]) > 0.99:
            return None
        return cls(projection == _CUBEMAP, tuple(math.radians(term / 2**16) for term in terms[:3]), bounds, padding)

    def view_size(self, stored: tuple[int, int]) -> tuple[int, int]:
        """16:9, with about one pixel for each stored one at its centre."""
        detail = max(side / angle for side, angle in zip(stored, self._extent, strict=True))
        units = max(round(detail * _VIEW_SPAN / 16), 1)
        return 16 * units, 9 * units

    def source_size(self, stored: tuple[int, int], view_width: int) -> tuple[int, int]:
        """How far the stored picture should be shrunk for a view this wide, so that the view does not alias."""
        width, height = (
            min(max(round(angle * view_width / _VIEW_SPAN), 6), side)
            for side, angle in zip(stored, self._extent, strict=True)
        )
        return width, height

    def view(self, pixels: Pixels, stored: tuple[int, int], size: tuple[int, int]) -> Pixels:
        """`pixels` is the picture of size `stored`, at any scale. What was not filmed is black."""
        across, down, unfilmed = _lookup(self, stored, (pixels.shape[1], pixels.shape[0]), size)
        view = cv2.remap(pixels, across, down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        view[unfilmed] = 0
        return np.asarray(view)

    @property
    def _extent(self) -> tuple[float, float]:
        """The stored picture's width and height, on a sphere of radius 1 or the cube around it."""
        left, top, right, bottom = self.bounds
        return (6, 4) if self.is_cube else (2 * math.pi * (1 - left - right), math.pi * (1 - top - bottom))


@lru_cache(maxsize=3)
def _lookup(
    sphere: Sphere, stored: tuple[int, int], source: tuple[int, int], size: tuple[int, int]
) -> tuple[Floats, Floats, tuple[Ints, ...]]:
    """For each pixel of the view, its column and row in the source; and the pixels that lie outside the source."""
    x, y = ((np.arange(side, dtype=np.float32) + 0.5 - side / 2) * _VIEW_SPAN / size[0] for side in size)
    rays = np.stack(np.broadcast_arrays(x, -y[:, None], np.float32(1)), 2) @ _rotation(*sphere.pose)
    if sphere.is_cube:
        across, down = _on_cube(rays, np.array(source) / (3, 2), sphere.padding * np.array(source) / stored)
    else:
        left, top, right, bottom = sphere.bounds
        longitude = np.arctan2(rays[..., 0], rays[..., 2])
        latitude = np.arctan2(rays[..., 1], np.hypot(rays[..., 0], rays[..., 2]))
        across = (0.5 + longitude / (2 * math.pi) - left) / (1 - left - right) * source[0]
        down = (0.5 - latitude / math.pi - top) / (1 - top - bottom) * source[1]
    unfilmed = (np.minimum(across, down) < -0.5) | (across > source[0] + 0.5) | (down > source[1] + 0.5)
    return (across - 0.5).astype(np.float32), (down - 0.5).astype(np.float32), np.nonzero(unfilmed)


def _rotation(yaw: float, pitch: float, roll: float) -> Floats:
    """Turns the sphere as FFmpeg describes: its front goes right with yaw, up with pitch, and clockwise with roll."""
    turns = [cv2.Rodrigues(np.array(axis, float))[0] for axis in ((0, yaw, 0), (-pitch, 0, 0), (0, 0, -roll))]
    return np.asarray(turns[0] @ turns[1] @ turns[2], np.float32)


def _on_cube(rays: Floats, face_size: Floats, padding: Floats) -> tuple[Floats, Floats]:
    face = (rays @ _CUBE_FACES[:, 0].T).argmax(2)
    outward, right, up = ((rays * _CUBE_FACES[face, axis]).sum(2) for axis in range(3))
    across, down = (
        (place + 0.5) * side + np.clip(offset / outward * (side / 2 - pad), 1.5 - side / 2, side / 2 - 1.5)
        for place, offset, side, pad in zip((face % 3, face // 3), (right, -up), face_size, padding, strict=True)
    )  # clipped, or the face that is stored next to it would show as a seam
    return across, down
