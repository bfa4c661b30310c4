"""Error rates of the statistical rules, measured on planted data."""
