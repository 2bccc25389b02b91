"""What a file says of itself without being decoded: tracks, timing, tags, and the other files that belong to it."""
