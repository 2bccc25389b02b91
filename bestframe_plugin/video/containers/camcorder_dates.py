"""The date that a camcorder writes among its pictures, in the packs of IEC 61834: DV, and AVCHD after it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from itertools import count

from av.video.frame import VideoFrame

_AVCHD_MESSAGE = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
_AVCHD_DATE, _AVCHD_TIME = 0x18, 0x19
_DV_DATE, _DV_TIME = 0x62, 0x63
_DV_BLOCK_BYTES, _DV_SEQUENCE_BYTES, _DV_VIDEO_BLOCKS = 80, 12000, (3, 4, 5)  # those with packs about the picture
_PACK_BYTES = 5
_ZONE_IS_WEST = 0x20
_FIRST_DV_YEAR = 1990  # a tape has only the last two digits


def avchd_date(keyframe: VideoFrame) -> datetime | None:
    """Without a time zone where the camera states none."""
    for message in _side_data(keyframe):
        if message.startswith(_AVCHD_MESSAGE):
            packs = _packs([message[len(_AVCHD_MESSAGE) + 1 :]])
            with suppress(KeyError, ValueError):
                zone, *date = packs[_AVCHD_DATE] + packs[_AVCHD_TIME]
                century, year, month, day, hour, minute, second = map(_decimal, date)
                return datetime(100 * century + year, month, day, hour, minute, second, tzinfo=_zone(zone))
    return None


def dv_date(packet: bytes) -> datetime | None:
    """By the camera's clock, and without a time zone."""
    sequences = range(0, len(packet), _DV_SEQUENCE_BYTES)
    starts = (sequence + block * _DV_BLOCK_BYTES for sequence in sequences for block in _DV_VIDEO_BLOCKS)
    packs = _packs(packet[start + 3 : start + _DV_BLOCK_BYTES] for start in starts)
    with suppress(KeyError, ValueError):
        (_, day, month, year), (_, second, minute, hour) = packs[_DV_DATE], packs[_DV_TIME]
        year, month, day = map(_decimal, (year, month & 0x1F, day & 0x3F))
        hour, minute, second = map(_decimal, (hour & 0x3F, minute & 0x7F, second & 0x7F))
        moment = datetime(_FIRST_DV_YEAR + (year - _FIRST_DV_YEAR) % 100, month, day, hour, minute, second)
        return None if (moment.year, moment.month, moment.day) == (2070, 1, 1) else moment  # ffmpeg's unset date
    return None


def _side_data(frame: VideoFrame) -> Iterator[bytes]:
    """By position, since PyAV's mapping holds only the last of each type."""
    with suppress(LookupError):
        yield from (bytes(frame.side_data[number]) for number in count())


def _packs(blocks: Iterable[bytes]) -> dict[int, bytes]:
    """The four bytes of each, by its kind."""
    return {
        block[start]: block[start + 1 : start + _PACK_BYTES]
        for block in blocks
        for start in range(0, len(block) - _PACK_BYTES + 1, _PACK_BYTES)
    }


def _decimal(digits: int) -> int:
    """Two digits in a byte. Raises ValueError for those of an unset clock, which are all ones."""
    return int(f"{digits:02x}")


def _zone(flags: int) -> timezone | None:
    """Its low five bits count half hours."""
    if flags == 0xFF:
        return None
    minutes = 30 * (flags & 0x1F) * (-1 if flags & _ZONE_IS_WEST else 1)
    return timezone(timedelta(minutes=minutes))
