"""`closure-tdmpc2`: the errors and returns of TD-MPC2 checkpoints on cheetah-run."""

import dataclasses
import functools
import json
import os
from pathlib import Path
from typing import Any

import click

_TASK_INDEX, _ACTIONS, _ACTION_REPEAT, _DISCOUNT = 3, 6, 2, 0.99
_FEWEST_TO_RANK = 3
_SHOWN = ("reward error", "value error", "Bellman residual", "value slice", "full operator")


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("checkpoints", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--episodes", default=10, type=click.IntRange(min=1), help="Episodes to plan with each checkpoint.")
@click.option("--steps", default=500, type=click.IntRange(25, 500), help="Decisions in an episode.")
@click.option("--horizon", default=5, type=click.IntRange(min=1), help="Steps of the rollouts that are scored.")
@click.option("--anchors", default=5000, type=click.IntRange(min=20), help="The most rollouts to score.")
@click.option("--own-anchors", is_flag=True, help="Score each model on its own episodes, not on everyone's.")
@click.option("--iterations", default=6, type=click.IntRange(min=1), help="Rounds of MPPI for each decision.")
@click.option("--device", help="Such as cpu or cuda:0. By default CUDA if there is one.")
@click.option("--seed", default=0, type=click.IntRange(min=0))
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, alone on stdout.")
def command(checkpoints: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Plan with each TD-MPC2 checkpoint on dm-control's cheetah-run, and measure its errors.

    With three or more checkpoints, each kind of error is also correlated with return.
    """
    # Nothing is drawn, and without this MuJoCo looks for a display.
    os.environ.setdefault("MUJOCO_GL", "disable")
    try:
        _report(*_measure([str(path) for path in dict.fromkeys(checkpoints)], **options), options["seed"], as_json)
    except ModuleNotFoundError as error:
        raise click.ClickException(f"{error}. In a clone, run: pip install '.[dm-control]'") from error
    except (ValueError, OSError, ImportError) as error:
        raise click.ClickException(str(error)) from error


def _measure(
    paths: list[str],
    episodes: int,
    steps: int,
    horizon: int,
    anchors: int,
    own_anchors: bool,
    iterations: int,
    device: str | None,
    seed: int,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each checkpoint's evaluation, and its episodes' returns."""
    from closure_theory.control.dm_control import DMControl
    from closure_theory.control.evaluation import evaluate_model
    from closure_theory.control.planning import plan_episodes
    from closure_theory.control.rollouts import episode_returns, join_episodes
    from closure_train.adapters.tdmpc2 import TDMPC2_PLANNER, load_tdmpc2

    if episodes * (steps - horizon + 1) < 20:
        raise ValueError(f"--horizon {horizon} leaves fewer than 20 rollouts in {episodes} × {steps} steps")
    # All are loaded first, so that a bad file is refused before hours of planning.
    models = {path: load_tdmpc2(path, task=_TASK_INDEX, action_size=_ACTIONS, device=device) for path in paths}
    env = functools.partial(DMControl, "cheetah", "run")
    planner = dataclasses.replace(TDMPC2_PLANNER, iterations=iterations, gamma=_DISCOUNT)
    planned = {}
    for path, model in models.items():
        click.echo(f"Planning with {path}", err=True)
        planned[path] = plan_episodes(
            env, model, episodes, planner=planner, max_steps=steps, action_repeat=_ACTION_REPEAT, rng=seed
        )
    pooled = join_episodes(list(planned.values()))
    evaluate = functools.partial(evaluate_model, horizon=horizon, gamma=_DISCOUNT, anchors=anchors, rng=seed)
    return (
        {path: evaluate(model, planned[path] if own_anchors else pooled) for path, model in models.items()},
        {path: episode_returns(one) for path, one in planned.items()},
    )


def _report(errors: dict[str, Any], returns: dict[str, Any], seed: int, as_json: bool) -> None:
    from closure_theory.audit.comparison import compare_models
    from closure_theory.results import Summary, to_plain

    comparison = compare_models(errors, returns, rng=seed) if len(errors) >= _FEWEST_TO_RANK else None
    if as_json:
        click.echo(json.dumps(to_plain({"errors": errors, "returns": returns, "comparison": comparison})))
        return
    table = {"checkpoint": list(errors), "return": [earned.mean() for earned in returns.values()]}
    table |= {kind: [one.means[kind] for one in errors.values()] for kind in _SHOWN}
    ranking = "Give three or more checkpoints to rank the errors." if comparison is None else f"\n{comparison!r}"
    click.echo(Summary("TD-MPC2 on cheetah-run", table, ranking).text(len(errors)))


if __name__ == "__main__":
    command()
