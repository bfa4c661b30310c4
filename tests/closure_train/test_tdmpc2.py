import datetime
import json
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from closure_train.adapters.cheetah_run import command

torch = pytest.importorskip("torch")
nn = torch.nn
load_tdmpc2 = pytest.importorskip("closure_train.adapters.tdmpc2").load_tdmpc2

LATENT, HIDDEN, CRITICS = 16, 12, 3


class Normed(nn.Linear):
    def __init__(self, inputs, outputs, simplex=False):
        super().__init__(inputs, outputs)
        self.ln, self.simplex = nn.LayerNorm(outputs), simplex

    def forward(self, x):
        x = self.ln(super().forward(x))
        if self.simplex:
            return torch.cat([group.softmax(dim=1) for group in x.split(8, dim=1)], dim=1)
        return x * torch.tanh(torch.log1p(x.exp()))


def network(inputs, last):
    return nn.Sequential(Normed(inputs, HIDDEN), Normed(HIDDEN, HIDDEN), last)


class Reference(nn.Module):
    """The documented architecture from ordinary modules, with random weights."""

    def __init__(self, observations=17, actions=6, tasks=0, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        embedding = 5 if tasks else 0
        joined = LATENT + embedding + actions
        if tasks:
            self._task_emb = nn.Embedding(tasks, embedding, max_norm=1)
        layers = Normed(observations + embedding, HIDDEN), Normed(HIDDEN, LATENT, simplex=True)
        self._encoder = nn.ModuleDict({"state": nn.Sequential(*layers)})
        self._dynamics = network(joined, Normed(HIDDEN, LATENT, simplex=True))
        self._reward = network(joined, nn.Linear(HIDDEN, 101))
        self._pi = network(LATENT + embedding, nn.Linear(HIDDEN, 2 * actions))
        self.critics = nn.ModuleList(network(joined, nn.Linear(HIDDEN, 101)) for _ in range(CRITICS))
        for parameter in self.requires_grad_(False).parameters():
            parameter.normal_()

    def save(self, path, layout, masks=None):
        state = {key: value for key, value in self.state_dict().items() if not key.startswith("critics")}
        members = [critic.state_dict() for critic in self.critics]
        stacked = {key: torch.stack([member[key] for member in members]) for key in members[0]}
        if layout == "original":
            for index, value in enumerate(stacked.values()):
                state |= {f"_Qs.params.{index}": value, f"_target_Qs.params.{index}": -value}
        else:
            for prefix, sign in (("_Qs.params.", 1), ("_detach_Qs_params.", 1), ("_target_Qs_params.", -1)):
                state |= {prefix + key: sign * value for key, value in stacked.items()}
                state |= {prefix + "__batch_size": torch.Size([CRITICS]), prefix + "__device": None}
            state |= {"log_std_min": torch.tensor(-10), "log_std_dif": torch.tensor(12)}
            state |= {} if masks is None else {"_action_masks": masks}
        torch.save({"model": state}, path)
        return path


def decoded(logits):
    mean = (logits.double().softmax(dim=1).numpy() * np.linspace(-10, 10, 101)).sum(axis=1)
    return np.sign(mean) * (np.exp(np.abs(mean)) - 1)


@pytest.mark.parametrize("layout", ["original", "current"])
@pytest.mark.parametrize("tasks", [0, 4])
def test_both_layouts_compute_what_the_documented_architecture_does(tmp_path, layout, tasks):
    observations, actions = (24, 8) if tasks else (17, 6)
    reference = Reference(observations, actions, tasks)
    masks = (torch.arange(8) < torch.tensor([[2], [8], [1], [6]])).float() if tasks else None
    size = 6 if layout == "original" and tasks else None
    model = load_tdmpc2(reference.save(tmp_path / "model.pt", layout, masks), task=3, action_size=size, device="cpu")
    mask = torch.arange(actions) < 6
    seen, action = torch.randn(7, observations) * (torch.arange(observations) < 17), torch.randn(7, actions) * mask
    task = reference._task_emb(torch.full((7,), 3)) if tasks else torch.empty(7, 0)

    latent = reference._encoder["state"](torch.cat([seen, task], dim=1))
    joined = torch.cat([latent, task, action], dim=1)
    mean, raw = reference._pi(torch.cat([latent, task], dim=1)).chunk(2, dim=1)
    greedy = torch.cat([latent, task, mean.tanh() * mask], dim=1)
    sampled = (mean + action * torch.exp(-10 + 6 * (raw.tanh() + 1))).tanh()[:, :6]

    close = {"rtol": 2e-3, "atol": 1e-4}
    np.testing.assert_allclose(model.encode(seen[:, :17].numpy()), latent, **close)
    np.testing.assert_allclose(model.step(latent, action[:, :6]), reference._dynamics(joined), **close)
    np.testing.assert_allclose(model.reward(latent, action[:, :6]), decoded(reference._reward(joined)), **close)
    np.testing.assert_allclose(model.policy(latent, action[:, :6]), sampled, **close)
    values = np.mean([decoded(critic(greedy)) for critic in reference.critics], axis=0)
    np.testing.assert_allclose(model.value(latent), values, **close)


def test_the_third_layout_is_refused(tmp_path):
    plain = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Mish(), nn.Linear(4, 4))
    state = nn.ModuleDict({"_dynamics": plain, "_reward": plain}).state_dict()
    torch.save({"model": state | {"_Qs.params.2": torch.ones(2, 4)}}, tmp_path / "model.pt")
    with pytest.raises(ValueError, match="third layout"):
        load_tdmpc2(tmp_path / "model.pt")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"model": {}, "saved": datetime.date(2024, 1, 1)}, "objects other than tensors"),
        ([1, 2], "no state dictionary"),
        ({"model": {"layer.weight": torch.ones(2)}}, "no tensor '_encoder.state.0.weight'"),
        ({"model": {"_encoder.rgb.2.weight": torch.ones(2)}}, "pixels"),
    ],
)
def test_other_files_are_refused_by_name(tmp_path, content, message):
    torch.save(content, tmp_path / "other.pt")
    with pytest.raises(ValueError, match=rf"other\.pt cannot be loaded.*{message}"):
        load_tdmpc2(tmp_path / "other.pt")


def test_a_wrong_task_is_named(tmp_path):
    several = Reference(tasks=4).save(tmp_path / "several.pt", "original")
    with pytest.raises(ValueError, match="task must be from 0 to 3"):
        load_tdmpc2(several)
    with pytest.raises(ValueError, match="pass the task's action_size"):
        load_tdmpc2(several, task=3)
    single = Reference().save(tmp_path / "single.pt", "current")
    with pytest.raises(ValueError, match="has 6 actions, not 4"):
        load_tdmpc2(single, action_size=4)
    with pytest.raises(ValueError, match="observations of 17 entries, found 5"):
        load_tdmpc2(single).encode(np.zeros((1, 5)))


def test_the_command_runs_both_layouts_on_the_simulator(tmp_path):
    pytest.importorskip("dm_control")
    files = [
        Reference(seed=1).save(tmp_path / "single.pt", "original"),
        Reference(seed=2).save(tmp_path / "current.pt", "current"),
        Reference(24, 6, tasks=30, seed=3).save(tmp_path / "mt30.pt", "original"),
    ]
    short = ["--episodes", "1", "--steps", "25", "--iterations", "1", "--device", "cpu"]
    ranked = CliRunner().invoke(command, [*map(str, files), *short, "--json"])
    assert ranked.exit_code == 0, ranked.output
    result = json.loads(ranked.stdout)
    assert [one["operator"]["anchors"] for one in result["errors"].values()] == [3 * 21] * 3
    assert all(0 <= earned[0] <= 50 for earned in result["returns"].values())
    assert -1 <= result["comparison"]["spearman"]["full operator"] <= 1
    alone = CliRunner().invoke(command, [str(files[0]), *short])
    assert f"{result['returns'][str(files[0])][0]:.4g}" in alone.stdout and "three or more" in alone.stdout


def test_the_command_without_the_simulator_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "closure_theory.control.dm_control", raising=False)
    for module in ("dm_control", "dm_control.suite"):
        monkeypatch.setitem(sys.modules, module, None)
    result = CliRunner().invoke(command, [str(Reference().save(tmp_path / "model.pt", "current"))])
    assert result.exit_code == 1 and "pip install '.[" in result.stderr
