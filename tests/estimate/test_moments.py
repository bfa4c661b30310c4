import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from closure_theory.estimate.moments import Moments, regroup


@given(
    shapes=st.lists(st.tuples(st.integers(1, 18), st.integers(1, 4)), min_size=1, max_size=3),
    density=st.sampled_from([0.5, 0.95, 1.0]),
    parts=st.integers(1, 5),
)
def test_merged_moments_equal_those_of_the_stacked_windows(shapes, density, parts):
    rng = np.random.default_rng(0)
    tracks = [rng.standard_normal((500 + lags - 1, channels)) + 1 for lags, channels in shapes]
    lags = [count for count, _ in shapes]
    starts = np.flatnonzero(rng.uniform(size=500) < density)
    windows = np.array(
        [np.concatenate([x[t : t + n].ravel() for x, n in zip(tracks, lags, strict=True)]) for t in starts]
    )
    merged = Moments.merged([Moments.of_windows(tracks, lags, some) for some in np.array_split(starts, parts)])
    mean, covariance = merged.mean_and_covariance()
    assert merged.count == len(starts)
    np.testing.assert_allclose(mean, windows.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(covariance, np.atleast_2d(np.cov(windows.T, bias=True)), atol=1e-12)


def test_regrouping_keeps_every_window_in_blocks_of_similar_size(rng):
    track = rng.standard_normal((1001, 1))
    blocks = regroup([Moments.of_windows([track], [2], some) for some in np.array_split(np.arange(1000), 47)], 10)
    counts = [block.count for block in blocks]
    assert (len(counts), sum(counts)) == (10, 1000)
    assert max(counts) < 1.5 * min(counts)
