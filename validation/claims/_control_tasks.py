"""The cells of the claims about closed-loop control."""

import dataclasses
import functools
from typing import Any

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray

from closure_theory.audit import audit_latent, compare_models
from closure_theory.audit.split import whitening
from closure_theory.ceiling import suggest_targets
from closure_theory.control.channels import cheapest_channel
from closure_theory.control.evaluation import evaluate_model
from closure_theory.control.model import WorldModel
from closure_theory.control.planning import Planner, plan_episodes
from closure_theory.control.rollouts import collect_episodes, episode_returns, join_episodes
from closure_theory.data.episodes import Episodes
from closure_theory.estimate.lifts import Polynomial
from closure_theory.numerics.checks import Array
from closure_theory.numerics.ridge import ridge_probe
from closure_train.adapters.rssm import control_heads, from_rssm
from closure_train.adapters.torch_model import from_torch
from closure_train.envs.control import Oscillators, TransientCue, TrueOscillators
from closure_train.models.rssm import State
from closure_train.objective import Head
from closure_train.training import Fit, fit

Config = dict[str, Any]

# Each seed has a stream of its own for each purpose, and all arms share them.
_TRAINING, _PROBING, _ACTING, _TARGETS = range(4)


def frame_observable(config: Config, seed: int) -> Config:
    """One arm on the oscillators, whose frames show the whole closure."""
    training, probing = _oscillator_episodes(config, seed)
    arm, masked = config["arm"], config["arm"] == "reconstruction"
    heads = {} if masked else {"reward": Head("reward", config["weight"])}
    if arm == "family":
        goals = [-((closure - 1) ** 2) for closure in training.query or []]
        heads |= {
            f"values {index}": Head(goals, config["weight"], discounts=g) for index, g in enumerate(config["discounts"])
        }
    trained = _fit(_without_actions(training) if masked else training, heads, config, seed)
    shown = _without_actions(probing) if masked else probing
    imagined, reached = _open_loop(trained, shown, config["open_loop"], seed)
    model = _with_fitted_readouts(trained, training) if masked else from_rssm(trained.model)
    return {
        "posterior": _audited(trained.latents(shown, rng=seed).z, probing.query),
        "open_loop": _audited(imagined, reached),
        "reconstruction": trained.history.losses[-1]["reconstruction"],
        "returns": _oscillator_returns(model, config, seed),
    }


def oscillator_baselines(config: Config, seed: int) -> Config:
    """The returns of random actions and of planning with the true dynamics, and what one frame shows."""
    env = functools.partial(Oscillators, **config["env"])
    probing = collect_episodes(env, config["probe_episodes"], query=_closure, rng=_stream(seed, _PROBING))
    random = collect_episodes(env, config["acting_episodes"], rng=_stream(seed, _ACTING))
    return {
        "frame_r2": audit_latent(probing.observations, probing.query).r2,
        "random": episode_returns(random),
        "true": _oscillator_returns(TrueOscillators(env()), config, seed),
    }


def distracted_oscillators(config: Config, seed: int) -> Config:
    """One arm on the oscillators among distractors. Training sees observations, actions and rewards alone."""
    training, probing = _oscillator_episodes(config, seed)
    logged = dataclasses.replace(training, query=None)
    arrivals = [np.roll(rewards, 1, axis=0) for rewards in logged.rewards or []]
    suggested = suggest_targets(logged, config["horizon"], query=arrivals, share=0.95, rng=seed)
    count, arm, weight = suggested.targets[0].shape[1], config["arm"], config["weight"]
    heads = {"reward": Head("reward", weight * (1 + count * (arm == "heavy reward")))}
    if arm in ("suggested", "random"):
        heads["extra"] = Head(suggested if arm == "suggested" else _random_targets(logged, count, seed), weight)
    trained = _fit(logged, heads, config, seed)
    latents = trained.latents(probing, rng=seed)
    closure, distractor = np.split(np.array(probing.query), [4], axis=-1)
    return {
        "estimated_rank": suggested.closure_rank,
        "targets": count,
        "closure": _audited(latents.z, closure),
        "closure_with_h": _audited(np.concatenate([latents.h, latents.z], axis=-1), closure),
        "distractor_r2": audit_latent(latents.z, distractor).total_r2,
        "reconstruction": trained.history.losses[-1]["reconstruction"],
        "returns": _oscillator_returns(from_rssm(trained.model), config, seed),
    }


def recurrence_carry(config: Config, seed: int) -> Config:
    """How well [h, z] holds the cue at each lag after its last appearance."""
    env = functools.partial(TransientCue, **config["env"])
    training, probing = (
        _without_actions(collect_episodes(env, config[count], query=lambda env: env.cue, rng=_stream(seed, stream)))
        for count, stream in (("training_episodes", _TRAINING), ("probe_episodes", _PROBING))
    )
    heads = {"cue": Head("query", config["weight"], reads="hz")} if config["arm"] == "supervised" else {}
    trained = _fit(training, heads, config, seed)
    latents = trained.latents(probing, rng=seed)
    states = np.concatenate([latents.h, latents.z], axis=-1)[:, config["env"]["shown"] - 1 :]
    cue, folds = np.array(probing.query)[:, 0], np.arange(len(states)) % 5
    return {
        "r2_by_lag": [ridge_probe(state, cue, folds).r2[0] for state in states.swapaxes(0, 1)],
        "reconstruction": trained.history.losses[-1]["reconstruction"],
    }


def cue_channels(config: Config, seed: int) -> Config:
    """The channel diagnostic on the cue task's cue, a drifting channel, and another episode's cue."""
    env = functools.partial(TransientCue, **config["env"])
    probing = collect_episodes(env, config["probe_episodes"], query=lambda env: env.cue, rng=_stream(seed, _PROBING))
    frames, cue = np.array(probing.observations), np.array(probing.query)
    found = cheapest_channel(
        frames, np.concatenate([frames[..., 1:2], cue, np.roll(cue, 1, axis=0)], axis=-1), rng=seed
    )
    return {"coordinates": ["background", "cue", "unseen cue"], "cheapest": found.cheapest, "r2": found.r2}


def model_sizes(config: Config, seed: int) -> Config:
    """Train each size on the same random episodes, plan with it, and evaluate all on the same anchors."""
    env, repeat = functools.partial(gymnasium.make, config["env"]), config["action_repeat"]
    training = collect_episodes(env, config["training_episodes"], action_repeat=repeat, rng=_stream(seed, _TRAINING))
    acting = {"action_repeat": repeat, "episodes": config["acting_episodes"]}
    heads = control_heads(training, gamma=config["gamma"], weight=config["weight"])
    models, planned, parameters = {}, {}, []
    for size in config["sizes"]:
        trained = _fit(training, heads, config, seed, deter=size, hidden=size, head_hidden=size)
        parameters.append(sum(parameter.numel() for parameter in trained.model.parameters()))
        models[size] = from_rssm(trained.model)
        planner = Planner(**config["planner"], gamma=config["gamma"])
        planned[size] = plan_episodes(env, models[size], planner=planner, rng=_stream(seed, _ACTING), **acting)
    random = collect_episodes(env, rng=_stream(seed, _ACTING), **acting)
    anchors = join_episodes(list(planned.values()))
    errors = {
        size: evaluate_model(model, anchors, horizon=config["horizon"], gamma=config["gamma"], rng=seed)
        for size, model in models.items()
    }
    returns = {size: episode_returns(episodes) for size, episodes in planned.items()}
    comparison = compare_models(errors, returns, rng=seed)
    return {
        "parameters": parameters,
        "random_return": episode_returns(random).mean(),
        "episode_returns": list(returns.values()),
        "error_intervals": {kind: [one.intervals[kind] for one in errors.values()] for kind in comparison.errors},
        **comparison.to_dict(),
    }


def _stream(seed: int, purpose: int) -> np.random.Generator:
    return np.random.default_rng([seed, purpose])


def _fit(episodes: Episodes, heads: dict[str, Head], config: Config, seed: int, **changes: Any) -> Fit:
    return fit(episodes, heads, seed=seed, progress=False, device="cpu", **config["recipe"] | changes)


def _closure(env: Oscillators) -> Array:
    return np.concatenate([env.closure, env.distractor])


def _oscillator_episodes(config: Config, seed: int) -> tuple[Episodes, Episodes]:
    collect = functools.partial(collect_episodes, functools.partial(Oscillators, **config["env"]), query=_closure)
    return (
        collect(config["training_episodes"], rng=_stream(seed, _TRAINING)),
        collect(config["probe_episodes"], rng=_stream(seed, _PROBING)),
    )


def _oscillator_returns(model: WorldModel, config: Config, seed: int) -> Array:
    env, planner = functools.partial(Oscillators, **config["env"]), Planner(**config["planner"])
    return episode_returns(
        plan_episodes(env, model, config["acting_episodes"], planner=planner, rng=_stream(seed, _ACTING))
    )


def _without_actions(episodes: Episodes) -> Episodes:
    return dataclasses.replace(episodes, actions=None)


def _audited(latent: Any, closure: Any) -> Config:
    audit = audit_latent(latent, closure)
    return {"rank": audit.rank, "r2": audit.r2, "total_r2": audit.total_r2, "strengths": audit.strengths}


@torch.no_grad()
def _open_loop(trained: Fit, episodes: Episodes, depth: int, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The z sampled after `depth` steps without observations, from every `depth`-th step, and the closure there."""
    model, generator = trained.model, torch.Generator().manual_seed(seed)
    seen = torch.tensor(np.array(episodes.observations))
    taken = None if episodes.actions is None else torch.tensor(np.array(episodes.actions))

    def noise(steps: int) -> torch.Tensor:
        return torch.randn(len(seen), steps, model.latent.width, generator=generator)

    states, starts = model.observe(seen, taken, noise=noise(seen.shape[1])), range(depth, seen.shape[1] - depth, depth)
    ends = [
        model.imagine(states.at(t), depth if taken is None else taken[:, t : t + depth], noise=noise(depth)).z[:, -1]
        for t in starts
    ]
    return torch.stack(ends, dim=1).numpy(), np.array(episodes.query)[:, np.add(starts, depth)]


def _with_fitted_readouts(trained: Fit, episodes: Episodes) -> Any:
    """A model that saw no actions or rewards cannot plan, so its frozen z gets linear dynamics and a quadratic reward.

    The latent is z and, for the model's own filter, the h of the step to come.
    """
    rssm, width = trained.model, trained.recipe.width
    z = np.array(trained.latents(_without_actions(episodes), sample=False).z, dtype=float)
    before, after = z[:, :-1].reshape(-1, width), z[:, 1:].reshape(-1, width)
    actions, rewards = (np.array(part)[:, :-1].reshape(len(after), -1) for part in (episodes.actions, episodes.rewards))
    folds = np.arange(len(after)) * 5 // len(after)
    squares = Polynomial(2).fit(after, ["z"] * width, np.random.default_rng(0))[0]
    dynamics = ridge_probe(np.hstack([before, actions]), after, folds)
    payoff = ridge_probe(squares(dynamics.predictions), rewards, folds)

    def packed(state: State) -> torch.Tensor:
        return torch.cat([state.z, rssm.step(state, None, noise=False).h], dim=1)

    def correct(predicted: torch.Tensor, observation: torch.Tensor) -> torch.Tensor:
        z, h = predicted[:, :width], predicted[:, width:]
        return packed(rssm.correct(State(h, z, z), observation, noise=False))

    def moved(latent: Array, action: Array) -> Array:
        return dynamics.predict(np.hstack([latent[:, :width], action]))

    model: Any = from_torch(rssm, encode=lambda seen: packed(rssm.start(seen, noise=False)), correct=correct)
    model.step = lambda latent, action: np.hstack([moved(latent, action), latent[:, width:]])
    model.reward = lambda latent, action: payoff.predict(squares(moved(latent, action)))
    return model


def _random_targets(episodes: Episodes, count: int, seed: int) -> list[Array]:
    """Orthogonal random directions of the whitened frame, which favour neither the loud nor the faint."""
    white = whitening(np.concatenate(episodes.observations, dtype=float))
    directions = white @ np.linalg.qr(_stream(seed, _TARGETS).standard_normal((white.shape[1], count)))[0]
    return [frames @ directions for frames in episodes.observations]
