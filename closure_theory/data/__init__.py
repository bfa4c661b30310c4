"""Episodes with one action alignment, and readers for the files that hold them."""

from closure_theory.data.episodes import Episodes, as_episodes
from closure_theory.data.load import load_episodes

__all__ = ["Episodes", "as_episodes", "load_episodes"]
