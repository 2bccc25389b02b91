"""The index of frames, and decoding chosen ones exactly."""
