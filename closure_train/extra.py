"""Say how to install what training needs."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def naming_the_extra(user: str) -> Iterator[None]:
    """Add the install command to a failed import of torch or safetensors. `user` is what needed it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in ("torch", "safetensors"):
            raise
        message = f"{user} needs {error.name}, which is not installed. In a clone, run: pip install '.[train]'"
        raise ModuleNotFoundError(message, name=error.name) from None
