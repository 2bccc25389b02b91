"""From features to scores, in pure functions of arrays. Only `model` and `taste` read files, and only their own."""
