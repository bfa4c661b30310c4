"""Train world models, and hand their latents to `closure_theory`. Needs the `train` extra."""

import lazy_loader

# Names load on first use, so settings and records can be read where torch is not installed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
