"""From pictures to scores: raw features, the video's context, and the trained heads."""
