"""Images among the data: telling frames from episodes, and decoding them."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closure_theory.data.roles import names_a_grid
from closure_theory.numerics.checks import require_memory

JPEG_START = b"\xff\xd8\xff"


def holds_frames(name: str, array: NDArray[Any]) -> bool:
    """Whether an array of three or more axes is (steps, frame...) and not (episodes, steps, ...)."""
    shape, is_bytes = array.shape[1:], array.dtype.itemsize == 1
    if len(shape) == 2:
        return (is_bytes or names_a_grid(name)) and min(shape) >= 4 and max(shape) <= 2 * min(shape)
    if len(shape) == 3:
        channels_last = shape[2] <= 4 and (is_bytes or shape[0] == shape[1])
        return channels_last or (shape[0] <= 4 and shape[1] == shape[2])
    return False


def runs_down_first_axis(array: NDArray[Any]) -> bool:
    """Whether a long array of small grids, such as a categorical latent, has its memory along the first axis."""
    if not 2 < array.shape[1] <= 64 or len(array) < 8 * array.shape[1]:
        return False
    sample = np.nan_to_num(array[:512].reshape(min(len(array), 512), array.shape[1], -1)[..., :64].astype(float))
    sample -= sample.mean(axis=0)
    down = np.mean(sample[1:] * sample[:-1])
    across = max(abs(np.mean(sample[:, lag:] * sample[:, :-lag])) for lag in (1, 2))
    return bool(down > max(across, 5 * np.mean(sample**2) / np.sqrt(sample[..., 0].size)))


def holds_jpeg(array: NDArray[Any]) -> bool:
    """Whether each row is the bytes of a JPEG image."""
    rows_of_bytes = (array.ndim, array.dtype.char) in ((1, "O"), (2, "B")) and len(array) > 0
    return rows_of_bytes and isinstance(array[0], np.ndarray) and array[0][:3].tobytes() == JPEG_START


def decode_frames(frames: Any) -> NDArray[np.uint8]:
    """JPEG images, as Minari stores them, in one array."""
    from PIL import Image

    first = np.asarray(Image.open(io.BytesIO(frames[0])))
    require_memory(first.nbytes * len(frames), f"{len(frames):,} frames of shape {first.shape}")
    decoded = np.empty((len(frames), *first.shape), np.uint8)
    for index, frame in enumerate(frames):
        decoded[index] = np.asarray(Image.open(io.BytesIO(frame)))
    return decoded
