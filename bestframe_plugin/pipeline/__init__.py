"""From a file to scores and picks. Every adapter gets its answers here."""
