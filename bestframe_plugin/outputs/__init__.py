"""Turning results into files and text. Nothing here scores or selects."""
