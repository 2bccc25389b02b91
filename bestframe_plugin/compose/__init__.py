"""A finished picture from a frame: framing, a background, a title and a logo."""
