import json

import numpy as np
import pandas as pd
import pytest

from closure_theory.control.channels import cheapest_channel
from closure_theory.data.episodes import Episodes

PLANTED = {
    "shown": "frame",
    "squared": "frame",
    "cue": "history",
    "change": "history",
    "pushed": "history with actions",
    "wiring": "history with actions",
    "unseen": "none",
    "fixed": "constant",
}


@pytest.fixture(scope="module")
def planted():
    """One coordinate for each way of being reached, and one slow coordinate that nothing reveals."""
    rng = np.random.default_rng(0)
    shape = (150, 30)
    shown, actions = rng.standard_normal(shape), rng.choice([-1.0, 1.0], shape)
    cue, wiring = rng.standard_normal((150, 1)), rng.choice([-1.0, 1.0], (150, 1))
    previous = np.pad(actions[:, :-1], ((0, 0), (1, 0)))
    frames = np.stack([shown, cue * (np.arange(30) == 0), wiring * previous], axis=-1)
    change = np.diff(shown, axis=1, prepend=0)
    unseen = rng.standard_normal(shape).cumsum(axis=1)
    columns = np.broadcast_arrays(shown, shown**2, cue, change, previous.cumsum(axis=1), wiring, unseen, 3.0)
    actions[:, -1] = np.nan
    parts = [list(part) for part in (frames, actions[..., None], np.stack(columns, axis=-1))]
    return Episodes(parts[0], parts[1], query=parts[2], names={"query": tuple(PLANTED)})


def test_each_planted_coordinate_gets_its_channel(planted):
    result = cheapest_channel(planted)
    assert dict(zip(result.names, result.cheapest, strict=True)) == PLANTED
    # Half the variance of a difference of independent values is in the later one.
    assert result.intervals[3, 0, 0] < 0.5 < result.intervals[3, 0, 1] + 0.02
    assert result.r2[6].max() < 0.05
    assert "Reached by no channel: 1" in repr(result)
    assert json.dumps(result.to_dict(), allow_nan=False) and result.plot().has_data()


def test_without_actions_their_coordinates_are_out_of_reach(planted):
    result = cheapest_channel(planted.observations, [rows[:, 4:6] for rows in planted.query])
    assert result.cheapest == ("none", "none") and result.channels == ("frame", "history")


def test_the_action_after_a_step_is_not_part_of_its_history():
    rng = np.random.default_rng(1)
    actions = rng.integers(3, size=(40, 20, 1))
    chose_one = np.concatenate([actions == 1, np.roll(actions, 1, axis=1) == 1], axis=-1)
    result = cheapest_channel(rng.standard_normal((40, 20, 1)), chose_one, actions=actions)
    assert result.cheapest == ("none", "history with actions")


def test_a_faint_coordinate_is_found_in_a_wide_frame_of_one_long_recording():
    rng = np.random.default_rng(2)
    faint = pd.DataFrame({"$faint$": rng.standard_normal(1500)})
    frames = rng.standard_normal((1500, 40)) @ rng.standard_normal((40, 60)) + 1e-3 * faint.to_numpy()
    result = cheapest_channel(frames, faint, past=1)
    assert (result.names, result.cheapest) == (("$faint$",), ("frame",))
    assert "principal components" in result.notes[0]


def test_bad_input_is_named():
    frames = np.random.default_rng(3).standard_normal((100, 2))
    with pytest.raises(ValueError, match="both needed"):
        cheapest_channel(frames)
    with pytest.raises(ValueError, match="coordinates has 99 rows"):
        cheapest_channel(frames, frames[1:])
    with pytest.raises(ValueError, match=r"actions\[0\] must be finite"):
        cheapest_channel(frames, frames, actions=np.where(frames > 1, np.nan, frames))
