"""Kdenlive's guides. Positions are frames at the project's rate."""

import json

from bestframe_plugin.outputs.markers.base import Markers

_CATEGORIES = {"Blue": 1, "Cyan": 2, "Green": 3, "Red": 8}  # among those that a new project has


def render(markers: Markers) -> str:
    guides = []
    for marker in markers.markers:
        guide = {"pos": markers.position(marker), "comment": marker.text, "type": _CATEGORIES[marker.colour]}
        if marker.pick.moment:  # a Kdenlive that has no range markers reads only the other keys
            guide["duration"] = markers.duration(marker)
        guides.append(guide)
    return json.dumps(guides, indent=1) + "\n"
