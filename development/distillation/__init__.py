"""Distils the scene network from larger ones. README.md beside this file gives the steps."""

RATED_SIDE, STORED_SIDE = 224, 320
"""Of the square frames that are scored, and of the larger ones that training views are cut from."""

LABEL_SIDE = 56
