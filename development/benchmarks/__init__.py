"""Measurements of speed, memory and search quality. Run each as a module from the checkout."""
