"""Training the networks that find the peaks of an action."""
