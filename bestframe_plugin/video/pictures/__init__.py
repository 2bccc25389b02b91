"""A decoded frame or a photo as a player shows it: upright, in its true shape, and without combing."""
