"""The work done for one input, shared by every adapter that writes files, and the scheduler that runs it."""

STALL_SECONDS = 120
"""How long a worker may go without progress, by default. Here, so that `--help` loads no decoder to show it."""
