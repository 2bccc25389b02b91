"""Array types. Docstrings give the shapes."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Records = NDArray[np.void]
"""Of a structured dtype."""

NO_FRAMES: Ints = np.arange(0)
