"""Choosing frames to look at and frames to keep. Pure numpy: nothing here decodes or scores."""
