"""Train world models, and hand their latents to `closure_theory`. Needs the `train` extra."""

from typing import Any

import lazy_loader

from closure_train.extra import naming_the_extra

# Names load on first use, so settings and records can be read where torch is not installed.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    with naming_the_extra(name):
        return _load(name)
