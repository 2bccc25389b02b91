"""Sheets of frames for a rater to look at, and the ratings files made from the answers."""
