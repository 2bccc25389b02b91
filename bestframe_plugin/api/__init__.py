"""The public functions. They turn their arguments into the settings of the jobs that every other adapter runs."""
