import numpy as np
import pytest


@pytest.fixture
def run():
    """Three episodes of 30 steps: observations, actions and rewards, each (episodes, steps, columns)."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(3, 30, 2)), rng.normal(size=(3, 30, 1)), rng.normal(size=(3, 30, 1))


@pytest.fixture
def write(tmp_path):
    def save(text, name="log.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save
