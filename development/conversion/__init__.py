"""Converts the face models when the package is built. None of this is installed."""
