"""SigLIP 2's dimensions, which its two halves share, on either runtime."""

WIDTH, MLP_WIDTH, LAYERS, HEADS = 768, 3072, 12, 12
SIDE, PATCH = 224, 16
TEXT_TOKENS = 64
EPSILON = 1e-6  # of its layer norms

MIDDLE_LAYERS = (4, 8)
"""Part of a picture's description, since framing and blur show better there than at the top."""
