import numpy as np
import pandas as pd

from closure_theory.data import as_episodes, load_episodes


def test_listed_data_frames_are_matched_by_column_name():
    table = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    np.testing.assert_array_equal(as_episodes([table, table[["b", "a"]]], "closure")[1], table)


def test_text_actions_have_the_same_columns_whichever_comes_first():
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=30), "action": ["up", "left", "right"] * 10})
    first, second = load_episodes(table), load_episodes(table[1:].reset_index(drop=True))
    assert first.names["actions"] == second.names["actions"] == ("action=left", "action=right", "action=up")
    np.testing.assert_array_equal(first.actions[0][1:], second.actions[0])
