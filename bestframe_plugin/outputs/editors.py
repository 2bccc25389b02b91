"""The names of the marker formats, which the command line lists without loading their writers."""

MARKER_FORMATS = ("edl", "fcpxml", "xmeml", "otio", "avid", "kdenlive", "chapters", "vtt", "csv", "resolve-lua")
EDITOR_FORMATS = {"resolve": "edl", "premiere": "xmeml", "final-cut": "fcpxml"}
