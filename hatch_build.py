"""The build hook that puts converted networks into the wheel: MediaPipe's face models, and the 8-bit finalist.

They are never committed.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ConversionHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from development.conversion.finalist import convert_finalist
        from development.conversion.mediapipe import convert_face_models

        # Code that runs from the checkout, as tests and editable installs do, finds them there.
        parent = Path(self.root if os.access(self.root, os.W_OK) else tempfile.mkdtemp())
        convert_face_models(parent / "face_models")
        convert_finalist(Path(self.root, "models"), parent / "int8_models")
        for name in ("face_models", "int8_models"):
            build_data["force_include"][str(parent / name)] = f"bestframe_plugin/{name}"
