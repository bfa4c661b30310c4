import numpy as np
import pytest

from closure_theory.audit.split import split_rows
from validation.calibration.planted_latents import slow_series


def split(lengths, targets, seed=0, **options):
    options = {"split": "auto", "folds": 5, "gap": None} | options
    return split_rows(np.array(lengths), targets, rng=np.random.default_rng(seed), **options)


def series(episodes, steps, pole):
    return slow_series(np.random.default_rng(0), episodes, steps, 1, pole).reshape(-1, 1)


def test_episodes_stay_whole_and_folds_are_even():
    lengths = np.arange(10, 60)
    parts = split(lengths, series(1, lengths.sum(), 0))
    assert all(len(set(fold)) == 1 for fold in np.split(parts.fold, np.cumsum(lengths)[:-1]))
    assert np.ptp(np.bincount(parts.fold)) < lengths.max()


def test_the_seed_decides_among_equal_episodes():
    first, again, other = (split([10] * 20, series(20, 10, 0.9), seed).fold for seed in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize("pole", [0.0, 0.9, 0.97])
def test_the_gap_follows_the_closures_memory(pole):
    parts = split([100_000], series(1, 100_000, pole))
    assert parts.gap == pytest.approx(np.log(0.3) / np.log(pole) if pole else 0, rel=0.15)
    for fold in range(4):
        assert np.flatnonzero(parts.fold == fold + 1)[0] - np.flatnonzero(parts.fold == fold)[-1] == parts.gap + 1


def test_chunks_of_one_recording_are_not_taken_for_episodes():
    assert split([16] * 100, series(1, 1600, 0.98)).kind == "blocks"
    assert split([16] * 100, series(100, 16, 0.98)).kind == "episodes"


def test_one_episode_that_dwarfs_the_others_is_cut():
    assert split([1000] + [10] * 10, series(1, 1100, 0)).kind == "blocks"
