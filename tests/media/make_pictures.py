"""Adds to small videos what a container can say about showing them, byte by byte as the specifications have it."""

import struct
from pathlib import Path

from tests.media.make_reported import append_to_box, append_to_sample_entry, box

_SPHERICAL_V1 = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")


def add_clean_aperture(path: Path, codec_tag: bytes, width: int, height: int, across: int = 0, down: int = 0) -> Path:
    append_to_sample_entry(path, codec_tag, box(b"clap", struct.pack(">8i", width, 1, height, 1, across, 1, down, 1)))
    return path


def add_stereo(path: Path, mode: int) -> Path:
    """1 is top and bottom, 2 is left and right."""
    append_to_sample_entry(path, b"avc1", box(b"st3d", bytes([0, 0, 0, 0, mode])))
    return path


def add_sphere(
    path: Path, pose: tuple[int, int, int] = (0, 0, 0), bounds: tuple[float, ...] | None = (0, 0, 0, 0)
) -> Path:
    """`bounds` are the shares missing at the top, bottom, left and right; None makes it a cube map."""
    header = box(b"prhd", struct.pack(">4i", 0, *(degrees << 16 for degrees in pose)))
    if bounds is None:
        mapping = box(b"cbmp", bytes(12))
    else:
        mapping = box(b"equi", struct.pack(">5I", 0, *(round(share * 2**32) for share in bounds)))
    append_to_sample_entry(path, b"avc1", box(b"sv3d", box(b"svhd", bytes(5)) + box(b"proj", header + mapping)))
    return path


def add_sphere_xml(path: Path, stereo_mode: str) -> Path:
    facts = {"Spherical": "true", "Stitched": "true", "StitchingSoftware": "none", "ProjectionType": "equirectangular"}
    tags = "".join(
        f"<GSpherical:{key}>{value}</GSpherical:{key}>" for key, value in (facts | {"StereoMode": stereo_mode}).items()
    )
    xml = f'<?xml version="1.0"?><rdf:SphericalVideo>{tags}</rdf:SphericalVideo>'
    append_to_box(path, [b"moov", b"trak"], box(b"uuid", _SPHERICAL_V1 + xml.encode()))
    return path
