"""Which frames to read, and which of them to pick. Scores come from `ranking`."""
