"""One file a claim. Each defines `CLAIM`, and imports no torch; files that start with _ are helpers."""
