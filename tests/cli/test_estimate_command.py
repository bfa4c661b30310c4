import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from closure_theory.cli import main
from closure_theory.estimate import estimate_closure

SERIES = {
    "daisy_dryer.dat": ("--actions 0", 1000, 1, 1),
    "daisy_robot_arm.dat": ("--actions 0", 1024, 1, 1),
    "daisy_glassfurnace.dat": ("--actions 1-3", 1247, 1, 6),
    "daisy_glassfurnace.mat": ("--actions 1-3", 1247, 1, 6),
    "daisy_winding.dat": ("--actions 0-4", 2500, 1, 2),
    "sb_expert_pendulum.npz": ("--query rewards", 20000, 100, 3),
    "imitation_cartpole.npz": ("--query 0,2", 27021, 57, 4),
}


def invoke(path, options=""):
    return CliRunner().invoke(main, ["estimate", str(path), "--horizon", "5", *options.split()])


def estimate(path, options=""):
    result = invoke(path, f"{options} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def driven_oscillator(episodes, steps):
    """A rank-2 system under coloured actions, seen through three noisy channels, with a reward on its state."""
    rng = np.random.default_rng(0)
    states, actions = np.zeros((episodes, steps, 2)), rng.normal(size=(episodes, steps))
    states[:, 0] = 3.0
    for t in range(1, steps):
        actions[:, t] += 0.6 * actions[:, t - 1]
        states[:, t] = states[:, t - 1] @ [[0.7, 0.6], [-0.6, 0.7]] + rng.normal(size=(episodes, 2))
        states[:, t, 0] += actions[:, t - 1]
    observations = states @ rng.normal(size=(2, 3)) + 0.3 * rng.normal(size=(episodes, steps, 3))
    frame = pd.DataFrame(observations.reshape(-1, 3), columns=["x", "y", "z"])
    rewards = states[..., 1] + 0.1 * rng.normal(size=actions.shape)
    return frame.assign(action=actions.ravel(), reward=rewards.ravel(), episode=np.repeat(range(episodes), steps))


@pytest.fixture
def save(tmp_path):
    def write(frame):
        frame.to_csv(tmp_path / "log.csv", index=False)
        return tmp_path / "log.csv"

    return write


@pytest.mark.parametrize("name", SERIES)
def test_every_reference_series(reference, name):
    options, rows, episodes, observed = SERIES[name]
    assert estimate(reference / "series" / name)["rank"] > 0
    found = estimate(reference / "series" / name, options)
    assert (found["rows"], found["episodes"], len(found["names"]["observations"])) == (rows, episodes, observed)
    assert found["missing_rows"] == 0 < found["needed_dimension"] <= found["rank"]


def test_the_text_and_matlab_copies_of_the_furnace_agree_without_their_time_column(reference):
    text, matlab = (estimate(reference / "series" / f"daisy_glassfurnace.{suffix}") for suffix in ("dat", "mat"))
    assert len(text["names"]["observations"]) == 9
    assert_allclose(text["correlations"], matlab["correlations"], atol=1e-6)


def test_many_short_runs_are_pooled_as_in_python(save):
    frame = driven_oscillator(400, 25)
    found = estimate(save(frame), "--past 5")
    observations, actions = frame[["x", "y", "z"]].to_numpy(), frame["action"].to_numpy()
    expected = estimate_closure(observations.reshape(400, 25, 3), 5, actions=actions.reshape(400, 25, 1), past=5)
    assert (found["rank"], found["windows"]) == (2, 400 * 16)
    assert_allclose(found["correlations"], expected.correlations, atol=1e-9)


@pytest.mark.parametrize("query", ["", "--query rewards"])
def test_one_episode_in_both_alignments_gives_one_answer(save, query):
    frame = driven_oscillator(1, 3000)
    after = estimate(save(frame), query)
    path = save(frame.assign(action=frame["action"].shift(), reward=frame["reward"].shift()))
    assert after["rank"] == 2
    assert_allclose(estimate(path, query)["correlations"], after["correlations"], atol=1e-9)
    assert "action led to its observation" in invoke(path).stdout


def test_the_future_of_the_rewards_starts_with_the_next_action(save):
    noise = np.random.default_rng(0).normal(size=(2000, 2))
    frame = pd.DataFrame({"x": noise[:, 0], "action": noise[:, 1], "reward": noise[:, 0] + 0.5 * noise[:, 1]})
    found = estimate(save(frame), "--query rewards --condition policy")
    assert found["rank"] == 1 and found["correlations"][0] == pytest.approx(1 / np.hypot(1, 0.5), abs=0.02)


def test_time_outs_split_episodes_when_nothing_terminates(save):
    frame = driven_oscillator(3, 1000).drop(columns="episode")
    found = estimate(save(frame.assign(terminals=False, timeouts=frame.index % 1000 == 999)))
    assert (found["episodes"], found["rank"]) == (3, 2)


def test_counters_and_dates_are_no_correlation_and_missing_values_are_counted(save):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 2)), columns=["x", "y"])
    frame.loc[[100, 700], "x"] = np.nan
    path = save(frame.assign(n=frame.index, when=pd.date_range("2020-01-01", periods=1500)))
    found = estimate(path)
    assert (found["rank"], found["missing_rows"]) == (0, 2) and found["correlations"][0] < 0.3
    assert "left out: " in invoke(path).stdout


def test_options_checks_and_plot(save, tmp_path):
    path = save(driven_oscillator(1, 1500))
    found = estimate(
        path, f"--observations x,y --lift polynomial --share 0.5 --sweep --controls --plot {tmp_path}/p.png"
    )
    assert len(found["names"]["observations"]) == 5 and found["share"] == 0.5
    assert found["sweep"]["horizons"][-1] == 5 and found["controls"]["ranks"]["shuffled"] == 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "by horizon" in invoke(path, "--sweep").stdout


@pytest.mark.parametrize(
    ("options", "message"), [("--query speed", "no column 'speed'"), ("", "1 episode of 12 steps")]
)
def test_an_error_is_one_message(save, options, message):
    result = invoke(save(driven_oscillator(1, 12)), options)
    assert result.exit_code == 1 and message in result.stderr and not result.stdout
