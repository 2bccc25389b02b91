"""What is measured in each frame, and the store that decodes and caches it. Nothing here compares frames."""
