import json

import numpy as np
import pytest

from closure_theory.control.grid_features import as_grids, changes, contents, positions
from closure_theory.control.grid_worlds import grid_closures
from closure_theory.data.episodes import Episodes


def ring(moves, seed=0):
    """A dot on a ring of four cells, laid out 2 x 2, that action a moves on by moves[a] cells."""
    rng = np.random.default_rng(seed)
    actions = rng.integers(len(moves), size=(100, 20))
    place = (np.column_stack([rng.integers(4, size=100), np.take(moves, actions)]).cumsum(axis=1)) % 4
    return Episodes(list(7 * np.eye(4, dtype=np.uint8)[place]), list(actions[..., None]), frame_shape=(2, 2))


@pytest.fixture(scope="module")
def rings():
    worlds = {"drifts": ring([1, 1]), "wavers": ring([0, 1]), "scatters": ring([0, 1, 2, 3])}
    families = {"dot": lambda frames: frames == 7, "total": lambda frames: frames.sum(axis=(1, 2))}
    return grid_closures(worlds, families=families, horizon=1)


def test_a_ring_has_the_floors_and_ranks_of_its_transition_matrix(rings):
    # The wavering dot's eigenvalues (1 + i^k) / 2 have the squared moduli 1/2, 0 and 1/2.
    np.testing.assert_allclose(rings.linear.floor[:, 0], [0, np.sqrt(2 / 3), 1], atol=0.05)
    assert rings.linear.effective_rank[:, 0].tolist() == [3, 2, 0]
    np.testing.assert_allclose(rings.linear.excess[:, 0], [1, 1 / 3, 0], atol=0.05)


def test_the_lift_reaches_what_depends_on_state_and_action_together(rings):
    assert rings.lifted.excess[:, 0].min() > 0.98
    assert rings.reached == {"linear": 1, "lifted": 3}
    assert np.nanmin([rings.lifted.shuffled_floor, rings.lifted.iid_floor]) > 0.99


def test_a_constant_query_is_undefined_and_the_result_still_shows(rings):
    assert np.isnan(rings.linear.floor[:, 1]).all()
    assert "linear estimator reaches 1" in repr(rings)
    assert json.dumps(rings.to_dict(), allow_nan=False) and rings.plot().has_data()


def test_labels_reach_their_cells(rings):
    labels = {("drifts", "dot"): "Scales ", "drifts": False, "wavers": 0, "scatters": "saturates"}
    tests = rings.separation(labels)
    assert {axis: test.auc for axis, test in tests.items()} == {"floor": 0, "effective_rank": 1, "excess": 1}
    with pytest.raises(ValueError, match="labels names 'drift'"):
        rings.separation({"drift": True})
    with pytest.raises(ValueError, match="the label of 'drifts' must be one of"):
        rings.separation({"drifts": "maybe"})


def test_layers_fold_into_codes_and_the_default_families_read_them():
    frames = np.zeros((3, 1, 3, 2), int)
    frames[0, 0, 0] = frames[1, 0, 2] = (1, 0)
    frames[2, 0, 2] = (1, 5)
    grids = as_grids(Episodes([frames.reshape(3, -1)], frame_shape=(1, 3, 2)))
    assert grids[:, 0].tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 2]]
    assert contents(grids).tolist() == [[0, 1, 1, 0, 0], [1, 0, 0, 1, 0], [1, 0, 0, 0, 1]]
    assert changes(grids, np.array([0])).tolist() == [[0, 0, 0], [1, 0, 1], [0, 0, 1]]
    assert positions(grids)[:, 1::2].tolist() == [[0.5, -1, 0], [-0.5, 1, 0], [-0.5, 0, 1]]


@pytest.mark.parametrize(("module", "name"), [("minigrid", "MiniGrid-Empty-5x5-v0"), ("gymnasium", "FrozenLake-v1")])
def test_a_real_environment_is_explored(module, name):
    pytest.importorskip(module)
    result = grid_closures(name, families={"frame": lambda frames: frames}, steps=2500, horizon=1)
    assert result.linear.excess[0, 0] > 0.1 and result.linear.shuffled_floor[0, 0] > 0.98


def test_bad_worlds_are_named():
    world = ring([0, 1])
    with pytest.raises(ValueError, match="mine: its episodes have no actions"):
        grid_closures({"mine": Episodes(world.observations)})
    with pytest.raises(ValueError, match="whole-number codes"):
        grid_closures({"mine": Episodes([frames / 2 for frames in world.observations], world.actions)})
    with pytest.raises(ValueError, match="one row for each frame"):
        grid_closures({"mine": world}, families={"short": lambda frames: frames[1:]})
