"""Training and evaluating the shipped model. Needs the `train` extra."""
