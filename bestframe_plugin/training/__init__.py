"""What `bestframe train`, `evaluate` and `learn` run."""
