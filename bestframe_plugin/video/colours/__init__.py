"""Bringing HDR, wide-gamut and log footage into the colours that a still is shown in."""
