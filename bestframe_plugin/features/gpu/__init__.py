"""The torch forms of all work on pixels, for CUDA and MPS. Nothing imports these until a GPU is wanted."""
