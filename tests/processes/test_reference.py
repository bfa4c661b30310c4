"""The values computed by the code released with Shai et al. (2026)."""

import json

import numpy as np
import pytest

from closure_theory.processes import FactoredProcess, bloch_walk, five_factors, mess3, with_noise


def close(found, expected):
    np.testing.assert_allclose(np.ravel(found), np.ravel(expected), rtol=0, atol=1e-10)


def from_parameters(kind, **parameters):
    return {"mess3": mess3, "bloch_walk": bloch_walk}[kind](**parameters)


def build(case):
    """The process, and what each state entry is divided by in the authors' scale for the normalising vector."""
    if case["structure"] == "single":
        process, scale = from_parameters(**case["parameters"]), max(case["normalising_vector"])
    else:
        variants = [[from_parameters(**variant) for variant in factor["variants"]] for factor in case["factors"]]
        for ours, factor in zip(variants, case["factors"], strict=True):
            close([variant.operators for variant in ours], factor["operators"])
            close(ours[0].initial, factor["initial_vector"])
        process = FactoredProcess(variants)
        scale = np.repeat([max(factor["normalising_vectors"][0]) for factor in case["factors"]], 3)
        scale = max(case["joint_normalising_vector"]) if "joint_normalising_vector" in case else scale
    if case["noise"]["model"] != "none":
        process = with_noise(process, case["noise"]["epsilon"], kind=case["noise"]["model"])
    return process, scale


@pytest.fixture(scope="module")
def cases(reference):
    return json.loads((reference / "processes.json").read_text())["cases"]


@pytest.mark.parametrize("index", range(7))
def test_every_stored_value(cases, index):
    case = cases[index]
    process, scale = build(case)
    if "operators" in case:
        close(process.operators, case["operators"])
        close(process.initial, case["initial_vector"])
        close(process.normaliser * scale, case["normalising_vector"])
    if "joint_initial_vector" in case:
        close(process.initial, case["joint_initial_vector"])
    for sequence in case["sequences"]:
        tokens = sequence["tokens"]
        states = process.filter(tokens)
        before = process.next_token_distribution(process.preceding_states(states))
        found = {
            "tokens": tokens,
            "log_probability": process.log_probability(tokens),
            "predictive_vectors": states / scale,
            "final_predictive_vector": states[-1] / scale,
            "token_probabilities": before[np.arange(len(tokens)), tokens],
            "next_token_distribution": process.next_token_distribution(states[-1]),
        }
        if "subtokens" in sequence:
            found["subtokens"] = getattr(process, "clean", process).decode(tokens)
        for key, expected in sequence.items():
            close(found[key], expected)


@pytest.mark.parametrize(("name", "chained"), [("independent5", False), ("chain5", True)])
def test_the_catalogue_has_the_papers_processes(cases, name, chained):
    (case,) = (case for case in cases if case["name"] == name)
    for sequence in case["sequences"]:
        close(five_factors(chained=chained).log_probability(sequence["tokens"]), sequence["log_probability"])
