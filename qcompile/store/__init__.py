"""Content-addressed files with atomic writes."""
