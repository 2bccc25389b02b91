"""`python -m bestframe_plugin` is the `bestframe` command."""

from bestframe_plugin.cli import main

main()
