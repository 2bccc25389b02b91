"""Where a video's bytes come from: a file, a stream, an address or a bucket."""
