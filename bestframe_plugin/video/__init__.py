"""Probing, decoding and display correction: the only package that knows PyAV."""
