"""Kdenlive's guides. Positions are frames at the project's rate."""

import json

from bestframe_plugin.outputs.markers.base import Markers

_CATEGORIES = {"Blue": 1, "Cyan": 2, "Green": 3, "Red": 8}  # among those that a new project has


def render(markers: Markers) -> str:
    guides = [
        {"pos": markers.position(marker), "comment": marker.text, "type": _CATEGORIES[marker.colour]}
        for marker in markers.markers
    ]
    return json.dumps(guides, indent=1) + "\n"
