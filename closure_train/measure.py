"""The task behind an `Experiment`: train a group of world models together, and probe each on fresh episodes."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from closure_theory.audit import audit_latent
from closure_theory.numerics.checks import Array
from closure_theory.numerics.ridge import ridge_probe
from closure_train.envs.testbeds import Testbed
from closure_train.experiment import Experiment
from closure_train.loop import optimise_together, seeded
from closure_train.loss import world_model_loss
from closure_train.models.rssm import RSSM
from closure_train.objective import DEFAULT_HEAD
from closure_train.sources import TestbedSource
from closure_train.training import PROBE_EPISODES, PROBE_LENGTH

_FOLDS = 3
_CHUNK_EPISODES = 64


def world_model(configs: Sequence[Mapping[str, Any]], seeds: Sequence[int]) -> list[dict[str, Any]]:
    """For each experiment of one group: what its latent holds, and what was predicted."""
    experiments = [Experiment.from_config(config) for config in configs]
    recipe, points = experiments[0].recipe, experiments[0].curve
    sources = [TestbedSource(e.testbed, recipe, {DEFAULT_HEAD: e.head}, e.testbed.closure) for e in experiments]
    models = []
    for source, seed in zip(sources, seeds, strict=True):
        with seeded(seed):
            models.append(source.model())
    histories = optimise_together(
        models,
        [source.draw for source in sources],
        functools.partial(world_model_loss, recipe=recipe),
        recipe,
        seeds=seeds,
        evaluates=[
            functools.partial(_glance, testbed=e.testbed, seed=s) for e, s in zip(experiments, seeds, strict=True)
        ],
        evaluate_at=[round(recipe.steps * (point + 1) / points) for point in range(points)],
    )
    results = []
    for model, experiment, seed, history in zip(models, experiments, seeds, histories, strict=True):
        prediction = experiment.prediction()
        curve = {name: [point[name] for point in history.evaluations] for name in ("step", "r2")}
        results.append(
            _measure(model, experiment, seed)
            | {"predicted_rank": prediction.rank, "predicted_r2": prediction.r2}
            | ({"curve": curve} if points else {})
        )
    return results


def _measure(model: RSSM, experiment: Experiment, seed: int) -> dict[str, Any]:
    testbed = experiment.testbed
    states, z, h, error = _fresh_latents(model, testbed, PROBE_EPISODES, seed)
    audit = audit_latent(z, states[..., : testbed.closure], recurrent=h, split="episodes", folds=_FOLDS, rng=seed)
    targets = states @ testbed.target_rows(experiment.head.targets).T
    others = _probe(z, np.concatenate([states, targets], axis=-1))[testbed.closure :]
    return {
        "rank": audit.rank,
        "strengths": audit.strengths,
        "r2": audit.r2,
        "total_r2": audit.total_r2,
        "coordinate_count": audit.coordinate_count,
        "leakage": audit.leakage,
        "target_r2": others[testbed.distractors :],
        "distractor_r2": others[: testbed.distractors].mean() if testbed.distractors else None,
        "reconstruction_error": error,
    }


def _glance(model: RSSM, testbed: Testbed, seed: int) -> dict[str, Array]:
    states, z, _, _ = _fresh_latents(model, testbed, PROBE_EPISODES // 3, seed)
    return {"r2": _probe(z, states[..., : testbed.closure])}


def _probe(z: Array, targets: Array) -> Array:
    folds = np.repeat(np.arange(len(z)) % _FOLDS, z.shape[1])
    return ridge_probe(z.reshape(len(folds), -1), targets.reshape(len(folds), -1), folds).r2


@torch.no_grad()
def _fresh_latents(model: RSSM, testbed: Testbed, episodes: int, seed: int) -> tuple[Array, Array, Array, float]:
    """True states, sampled z and h on episodes that training never drew, and the share of variance not rebuilt."""
    rng = np.random.default_rng([seed, 0, 2])
    states = testbed.states(episodes, PROBE_LENGTH, rng)
    features, noise, basis = (
        torch.as_tensor(array).to(model.observation_units.scale)
        for array in (testbed.features(states), rng.normal(size=(*states.shape[:2], model.latent.width)), testbed.basis)
    )
    z, h, error = [], [], 0.0
    for values, draws in zip(features.split(_CHUNK_EPISODES), noise.split(_CHUNK_EPISODES), strict=True):
        state = model.observe(values, noise=draws, basis=basis)
        z.append(state.z.cpu().numpy())
        h.append(state.h.cpu().numpy())
        error += float(model.reconstruction_error(state, values, basis).sum())
    return states, np.concatenate(z), np.concatenate(h), error / float((features @ (basis @ basis.T) * features).sum())
