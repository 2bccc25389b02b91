"""The build hook that puts MediaPipe's face models, converted, into the wheel. They are never committed."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class FaceModelsHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from conversion.mediapipe import convert_face_models

        # Code that runs from the checkout, as tests and editable installs do, finds them there.
        folder = Path(self.root if os.access(self.root, os.W_OK) else tempfile.mkdtemp(), "face_models")
        convert_face_models(folder)
        build_data["force_include"][str(folder)] = "bestframe_plugin/face_models"
