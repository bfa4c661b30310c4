"""How many dimensions a task needs, what an objective installs, and what a latent learned."""

import lazy_loader

__version__ = "0.1.0"

# The public names stand in __init__.pyi; each loads on first use, which keeps the import quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
