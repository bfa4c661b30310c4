"""Torch world models behind the `WorldModel` protocol."""
