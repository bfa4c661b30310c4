"""What a trained model learned: probes of its latent, and the errors of its dynamics."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
