"""Token processes with exact predictive states: generalized HMMs, their products, and noise on top."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
