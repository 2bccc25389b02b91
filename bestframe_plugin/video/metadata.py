"""What a file's tags say about when it was recorded."""

from fractions import Fraction

from av.container import InputContainer
from av.video.stream import VideoStream

from bestframe_plugin.errors import OptionError
from bestframe_plugin.timecode import Timecode


def source_timecode(container: InputContainer, stream: VideoStream, rate: Fraction) -> Timecode | None:
    for tags in (stream.metadata, container.metadata, *(data.metadata for data in container.streams.data)):
        for key, label in tags.items():
            if key.lower() == "timecode":
                try:
                    return Timecode.starting_at(label.strip(), rate)
                except OptionError:
                    continue
    return None
