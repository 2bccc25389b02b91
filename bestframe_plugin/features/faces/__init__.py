"""Finding faces, measuring eyes and mouths, and telling one person from another."""
