import itertools
import json

import numpy as np
import pytest
import scipy.stats

from closure_theory.control.separation import separation_test


def test_one_stratum_is_the_mann_whitney_test():
    values = np.random.default_rng(0).standard_normal(14) + np.repeat([0.8, 0], 7)
    peer = scipy.stats.mannwhitneyu(values[:7], values[7:], method="exact")
    result = separation_test(values, np.repeat([True, False], 7))
    assert result.auc == pytest.approx(peer.statistic / 49)
    assert result.p_value == pytest.approx(peer.pvalue, abs=0.015)


def test_strata_and_ties_match_full_enumeration():
    values, labels = np.array([[1, 2, 2, 5], [9, 7, 8, 8]]), np.array([[0, 0, 1, 1], [1, 0, 0, 0]])

    def auc(rows):
        pairs = [
            np.subtract.outer(v[np.equal(row, 1)], v[np.equal(row, 0)]) for v, row in zip(values, rows, strict=True)
        ]
        return (np.sign(np.concatenate(pairs, axis=None)).mean() + 1) / 2

    every = np.array([auc(rows) for rows in itertools.product(*map(itertools.permutations, labels))])
    result = separation_test(values.ravel(), labels.ravel(), strata=list("aaaabbbb"))
    assert result.auc == pytest.approx(auc(labels))
    assert result.p_value == pytest.approx(np.mean(np.abs(every - 0.5) >= auc(labels) - 0.5 - 1e-12), abs=0.01)


def test_a_difference_between_strata_is_not_a_separation():
    values = np.random.default_rng(1).standard_normal(40) + np.repeat([0, 10], 20)
    labels = np.r_[np.arange(20) < 3, np.arange(20) < 17]
    assert separation_test(values, labels, permutations=999).p_value < 0.01
    within = separation_test(values, labels, strata=np.repeat([0, 1], 20), permutations=999)
    assert within.p_value > 0.1 and "not shown" in repr(within)
    assert json.dumps(within.to_dict()) and within.plot().has_data()


def test_copies_of_a_unit_add_no_evidence():
    values, labels = np.arange(6.0), np.array([0, 0, 0, 1, 1, 1])
    copies = {"values": np.tile(values, 3), "labels": np.tile(labels, 3), "strata": np.repeat([0, 1, 2], 6)}
    assert separation_test(**copies, units=np.tile(np.arange(6), 3)).p_value == pytest.approx(2 / 20, abs=0.01)
    with pytest.raises(ValueError, match="agree within each"):
        separation_test(**copies, units=copies["strata"])


@pytest.mark.parametrize(
    ("labels", "message"), [([0, 1], "one entry a cell"), ([0, 1, 2], "true or false"), ([1, 1, 1], "both values")]
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        separation_test([1, 2, 3], labels)
