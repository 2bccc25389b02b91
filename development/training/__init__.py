"""Training the shipped networks and models. Needs the `train` extra."""
