from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(scope="session")
def scene():
    """24 noisy channels that show 4 faint closure coordinates and 6 loud distractors along orthonormal directions."""
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(24, 10)))[0]
    mixing = axes * np.r_[np.full(4, 0.5), np.linspace(3, 2, 6)]

    def sample(steps, seed=0):
        rng = np.random.default_rng(seed)
        sources = rng.normal(size=(steps, 10))
        return sources @ mixing.T + 0.2 * rng.normal(size=(steps, 24)), sources[:, :4]

    covariance = mixing @ mixing.T + 0.04 * np.eye(24)
    return SimpleNamespace(cov=covariance, closure=mixing.T[:4], distractors=mixing.T[4:], sample=sample)


@pytest.fixture(scope="session")
def moments():
    """Cov(x), Cov(y, x) and Cov(y) of a random jointly Gaussian pair."""

    def draw(seed, channels, targets):
        factor = np.random.default_rng(seed).normal(size=(channels + targets, 2 * (channels + targets)))
        joint = factor @ factor.T / factor.shape[1]
        return joint[:channels, :channels], joint[channels:, :channels], joint[channels:, channels:]

    return draw
