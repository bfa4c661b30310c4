"""Argument checks and the linear algebra that every other folder shares."""
