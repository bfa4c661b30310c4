"""Planning beside pytorch-mppi, with the same model and search; evaluation beside a loop over anchors."""

import functools
from collections.abc import Iterator

import gymnasium
import numpy as np
import torch
from pytorch_mppi import MPPI_Batched
from torch import Tensor, nn

from closure_theory.control.channels import cheapest_channel
from closure_theory.control.evaluation import evaluate_model
from closure_theory.control.grid_worlds import grid_closures
from closure_theory.control.planning import Planner, plan_episodes
from closure_theory.control.rollouts import collect_episodes
from closure_theory.data.episodes import Episodes
from closure_train.adapters.torch_model import from_torch
from closure_train.envs.control import Oscillators
from closure_train.loop import seeded
from validation.timing import Comparison, compare

_STEPS, _HORIZON = 25, 12


class _Model(nn.Module):
    """An untrained model of Pendulum: only its cost matters."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.dynamics, self.payoff = (
            nn.Sequential(
                nn.Linear(4, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, size)
            )
            for size in (3, 1)
        )

    def encode(self, observation: Tensor) -> Tensor:
        return observation

    def step(self, latent: Tensor, action: Tensor) -> Tensor:
        return self.dynamics(torch.cat([latent, action], dim=-1))

    def reward(self, latent: Tensor, action: Tensor) -> Tensor:
        return self.payoff(torch.cat([latent, action], dim=-1))[..., 0]

    def value(self, latent: Tensor) -> Tensor:
        return latent.sum(dim=-1)


def run() -> Iterator[Comparison]:
    torch.set_num_threads(1)
    with seeded(0):
        small, large = _Model(32).eval(), _Model(256).eval()
    yield _planning("32-unit model", small, episodes=16, candidates=128)
    yield _planning("32-unit model", small, episodes=1, candidates=128)
    yield _planning("256-unit model", large, episodes=2, candidates=512)
    logged = collect_episodes("Pendulum-v1", 25)
    yield compare(
        "evaluate_model, 4,900 five-step anchors",
        lambda: evaluate_model(from_torch(small), logged).intervals,
        {"a torch loop over anchors": functools.partial(_roll_each_anchor, small, logged)},
        target=2,
        note="the baseline only rolls forward",
    )
    shown = collect_episodes(Oscillators, 200, query=lambda env: env.closure)
    yield compare("cheapest_channel, 8,200 steps of 16 channels", lambda: cheapest_channel(shown), {})
    yield compare("grid_closures, one MiniGrid environment", lambda: grid_closures("MiniGrid-LavaGapS6-v0"), {})


def _planning(name: str, model: _Model, episodes: int, candidates: int) -> Comparison:
    planner = Planner(method="mppi", horizon=_HORIZON, candidates=candidates, iterations=1, terminal_value=False)
    return compare(
        f"plan_episodes, {name}, {candidates} candidates, {episodes} × {_STEPS} steps",
        lambda: plan_episodes("Pendulum-v1", from_torch(model), episodes, planner=planner, max_steps=_STEPS),
        {"pytorch-mppi, batched": functools.partial(_plan_with_peer, model, episodes, candidates)},
        target=2,
        note="both spend most of their time in the model",
    )


@torch.no_grad()
def _plan_with_peer(model: _Model, episodes: int, candidates: int) -> None:
    envs, limit = gymnasium.make_vec("Pendulum-v1", episodes, "sync"), torch.tensor([2.0])
    search = {"num_samples": candidates, "horizon": _HORIZON, "u_min": -limit, "u_max": limit}
    controller = MPPI_Batched(model.step, lambda *move: -model.reward(*move), 3, 4 * torch.eye(1), episodes, **search)
    observations = envs.reset(seed=0)[0]
    for _ in range(_STEPS):
        observations = envs.step(controller.command(observations).numpy())[0]


@torch.no_grad()
def _roll_each_anchor(model: _Model, episodes: Episodes) -> None:
    for seen, taken in zip(
        torch.tensor(np.array(episodes.observations)), torch.tensor(np.array(episodes.actions)), strict=True
    ):
        for start in range(len(seen) - 5):
            latent = model.encode(seen[start])
            for action in taken[start : start + 5]:
                model.reward(latent, action)
                latent = model.step(latent, action)
            model.value(torch.stack([latent, model.encode(seen[start + 5])]))
