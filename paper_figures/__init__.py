"""One file a figure: each computes theory or reads records, and none trains."""
