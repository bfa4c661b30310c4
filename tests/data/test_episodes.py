import numpy as np
import pandas as pd

from closure_theory.data import as_episodes


def test_listed_data_frames_are_matched_by_column_name():
    table = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]})
    np.testing.assert_array_equal(as_episodes([table, table[["b", "a"]]], "closure")[1], table)
