"""What is measured of each frame, and the runtimes that measure it."""
