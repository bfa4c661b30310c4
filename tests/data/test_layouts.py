"""One run, saved in every layout, must come back the same."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal

from closure_theory.data import load_episodes

STEP = np.arange(90) % 30


def flat(array):
    return array.reshape(-1, array.shape[-1])


def on_arrival(array, filler=0.0):
    return np.concatenate([np.full_like(array[:, :1], filler), array[:, :-1]], axis=1)


def as_frame(obs, act, rew):
    columns = np.hstack([flat(obs), flat(act), flat(rew)])
    return pd.DataFrame(columns, columns=["x", "y", "action", "reward"]).assign(episode=np.arange(90) // 30)


def csv(path, *run):
    as_frame(*run).to_csv(path / "log.csv")
    return path / "log.csv"


def csv_with_zero_fillers(path, obs, act, rew):
    return csv(path, obs, on_arrival(act), on_arrival(rew))


def csv_folder(path, *run):
    for episode, rows in as_frame(*run).groupby("episode"):
        rows.drop(columns="episode").to_csv(path / f"run{episode + 9}.csv", index=False)
    return path


def parquet_with_lists(path, obs, act, rew):
    columns = {"observation.state": list(flat(obs)), "action": list(flat(act)), "next.reward": rew.ravel()}
    pd.DataFrame(columns).assign(episode_index=pd.Categorical(np.arange(90) // 30)).to_parquet(path / "log.parquet")
    return path / "log.parquet"


def stable_baselines(path, obs, act, rew):
    arrays = {"obs": flat(obs), "actions": flat(act), "rewards": rew.ravel(), "episode_starts": STEP == 0}
    np.savez(path / "log.npz", **arrays, episode_returns=rew.sum(axis=(1, 2)))
    return path / "log.npz"


def imitation(path, obs, act, rew):
    arrays = {"obs": flat(obs), "acts": flat(act[:, :-1]), "rews": rew[:, :-1].ravel(), "indices": [29, 58]}
    np.savez(path / "log.npz", **arrays, terminal=[True, False, False], infos=np.array([{}] * 87))
    return path / "log.npz"


def d4rl(path, obs, act, rew):
    with h5py.File(path / "log.hdf5", "w") as file:
        file.update(observations=flat(obs), actions=flat(act), rewards=flat(rew), terminals=np.zeros((90, 1), bool))
        file.update({"timeouts": STEP == 29, "infos/qpos": flat(obs), "metadata/algorithm": "SAC"})
    return path / "log.hdf5"


def hdf5_groups(path, obs, act, rew):
    with h5py.File(path / "log.h5", "w") as file:
        for episode in range(3):
            group = file.create_group(f"data/demo_{episode + 9}")
            group.update({"obs/a": obs[episode, :, 0], "obs/b": obs[episode, :, 1]})
            group.update(actions=act[episode], rewards=rew[episode])
    return path / "log.h5"


def batch_with_nan_fillers(path, obs, act, rew):
    return {"obs": obs, "action": on_arrival(act, np.nan), "reward": on_arrival(rew, np.nan)[..., 0]}


def npy_folder(path, obs, act, rew):
    for name, array in {"obs": obs, "actions": act[:, :-1], "rewards": rew[:, :-1]}.items():
        np.save(path / name, array)
    return path


def matlab_struct_of_rows(path, obs, act, rew):
    fields = {"t": STEP / 10, "y": flat(obs).T, "action": act.ravel(), "reward": rew.ravel(), "dt": 0.1, "by": "me"}
    scipy.io.savemat(path / "log.mat", {"log": fields})
    return path / "log.mat"


def matlab_cells(path, *run):
    cells = {name: np.empty(3, object) for name in ("y", "action", "reward")}
    for cell, array in zip(cells.values(), run, strict=True):
        cell[:] = list(array)
    scipy.io.savemat(path / "log.mat", cells)
    return path / "log.mat"


def dreamer_arrays(obs, act, rew):
    flags = {"is_first": STEP == 0, "is_terminal": np.arange(90) == 29}
    image = np.zeros((90, 8, 8, 3), np.uint8)
    return {"position": flat(obs), "image": image, "action": flat(act), "reward": on_arrival(rew).ravel(), **flags}


def dreamer_torch(path, obs, act, rew):
    arrays = dreamer_arrays(obs, on_arrival(act), rew) | {"discount": np.ones(90), "logprob": np.ones(90)}
    (path / "train_eps").mkdir()
    for episode in range(3):
        part = {key: array[30 * episode :][:30] for key, array in arrays.items()}
        np.savez_compressed(path / "train_eps" / f"20240101T00000{episode}-ab-30.npz", **part)
    return path


def dreamer_v3(path, obs, act, rew):
    arrays = dreamer_arrays(obs, act, rew) | {"is_last": STEP == 29, "stepid": np.zeros((90, 20), np.uint8)}
    arrays["dyn/stoch"] = np.repeat(flat(obs), 8).reshape(90, 4, 4)
    # The timestamps disagree with the links, and the last successor was never saved.
    for name, rows in {"3F1-a-b-40": slice(40), "1F1-b-c-35": slice(40, 75), "2F1-c-d-15": slice(75, 90)}.items():
        np.savez_compressed(path / f"{name}.npz", **{key: array[rows] for key, array in arrays.items()})
    return path


LAYOUTS = [
    *(csv, csv_with_zero_fillers, csv_folder, parquet_with_lists, stable_baselines, imitation, d4rl, hdf5_groups),
    *(batch_with_nan_fillers, npy_folder, matlab_struct_of_rows, matlab_cells, dreamer_torch, dreamer_v3),
]


@pytest.mark.parametrize("save", LAYOUTS)
def test_every_layout_gives_the_same_episodes(tmp_path, run, save):
    obs, act, rew = run
    episodes = load_episodes(save(tmp_path, *run), query="rewards")
    assert_allclose(episodes.observations, obs)
    assert_allclose(np.array(episodes.actions)[:, :-1], act[:, :-1])
    assert_allclose(np.array(episodes.rewards)[:, :-1], rew[:, :-1])
    assert_allclose(episodes.query, on_arrival(rew, np.nan))
    assert any(note.startswith("alignment: ") for note in episodes.notes)


@pytest.mark.parametrize("save", [imitation, dreamer_torch, dreamer_v3])
def test_terminals_mark_the_last_action_and_fillers_are_nan(tmp_path, run, save):
    episodes = load_episodes(save(tmp_path, *run))
    assert np.argwhere(episodes.terminals).tolist() == [[0, 28]]
    assert np.isnan(np.array(episodes.actions)[:, -1]).all()


def test_dreamer_images_and_latents_are_read_when_asked_for(tmp_path, run):
    episodes = load_episodes(dreamer_v3(tmp_path, *run), observations="image", extra={"latent": "dyn/stoch"})
    assert episodes.frame_shape == (8, 8, 3) and episodes.observations[0].dtype == np.uint8
    assert_array_equal(np.array(episodes.extra["latent"])[..., ::8], run[0])


def test_a_lost_dreamer_chunk_is_not_bridged(tmp_path, run):
    (dreamer_v3(tmp_path, *run) / "1F1-b-c-35.npz").unlink()
    assert sorted(map(len, load_episodes(tmp_path).observations)) == [10, 15, 30]


def test_the_alignment_can_be_given_and_a_step_input_is_no_filler(run):
    obs, act, _ = run
    stated = load_episodes({"obs": obs, "actions": np.roll(act, 1, axis=1)}, alignment="before")
    assert_array_equal(np.array(stated.actions)[:, :-1], act[:, :-1])
    step = (STEP > 1).reshape(3, 30, 1)
    assert_array_equal(load_episodes({"obs": obs, "actions": step}).actions, step)


def test_a_reward_with_no_actions_beside_it_is_a_plain_column(run):
    episodes = load_episodes(as_frame(*run).drop(columns="action"), query="rewards")
    assert episodes.names["observations"] == ("x", "y", "reward")
    assert_array_equal(episodes.query, run[2])


@pytest.mark.parametrize(
    ("shape", "dtype", "episodes", "frame"),
    [
        ((50,), "f4", 1, None),
        ((4, 50, 3), "f4", 4, None),
        ((50, 8, 8), "u1", 1, (8, 8)),
        ((50, 8, 8, 3), "f4", 1, (8, 8, 3)),
        ((50, 3, 8, 8), "u1", 1, (3, 8, 8)),
        ((2, 50, 8, 8), "u1", 2, (8, 8)),
        ((2, 50, 8, 8, 3), "u1", 2, (8, 8, 3)),
    ],
)
def test_the_axes_of_a_bare_array_and_that_it_stays_on_disk(tmp_path, shape, dtype, episodes, frame):
    array = np.random.default_rng(0).integers(256, size=shape).astype(dtype)
    np.save(tmp_path / "x.npy", array)
    found = load_episodes(tmp_path / "x.npy")
    assert_array_equal(found.observations, array.reshape(episodes, 50, -1))
    assert found.frame_shape == frame
    np.load(tmp_path / "x.npy", mmap_mode="r+")[...] = 0
    assert not found.observations[0].any()


def test_a_flat_categorical_latent_is_not_a_batch_of_short_episodes():
    rng = np.random.default_rng(0)
    classes = np.repeat(rng.integers(8, size=(100, 4)), 4, axis=0)
    arrays = {"z": np.eye(8)[classes], "state": rng.normal(size=(400, 4))}
    assert len(load_episodes(arrays).observations) == 1
    assert len(load_episodes({name: rng.permutation(array) for name, array in arrays.items()}).observations) == 400
    assert len(load_episodes(arrays | {"episode": np.arange(400) // 100}).observations) == 4


def test_episodes_of_unequal_length(tmp_path, run):
    parts = [episode[:length] for episode, length in zip(run[0], (30, 7, 19), strict=True)]
    np.savez(tmp_path / "parts.npz", *parts)
    (tmp_path / "parts").mkdir()
    for index, part in enumerate(parts):
        np.save(tmp_path / "parts" / f"walk{index}", part)
    frames = [pd.DataFrame(part) for part in parts]
    nested = {"obs": {"position": parts}, "actions": [part[1:] for part in parts]}
    padded = {"obs": run[0], "actions": run[1][:, 1:], "lengths": [30, 7, 19]}
    for source in (parts, frames, nested, padded, tmp_path / "parts.npz", tmp_path / "parts"):
        for found, part in zip(load_episodes(source).observations, parts, strict=True):
            assert_array_equal(found, part)


def test_record_arrays_and_feather_files_are_tables(tmp_path, run):
    np.save(tmp_path / "x.npy", as_frame(*run).to_records(index=False))
    as_frame(*run).to_feather(tmp_path / "x.feather")
    for name in ("x.npy", "x.feather"):
        assert_array_equal(load_episodes(tmp_path / name).observations, run[0])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"obs": np.ones((9, 2)), "actions": np.ones(5)}, r"'actions' .* has shape \(5,\), and one row for each of 9"),
        ({"obs": np.ones((9, 2)), "acts": np.ones(7), "indices": np.array([50])}, "'indices' .* must rise"),
        ({"episode_0": np.ones((9, 2)), "episode_1": np.ones((9, 3))}, "only the number of rows may differ"),
        ({"name": "walker", "dt": 0.1}, "no numeric arrays"),
        ({"x": np.ones((0, 2))}, "no rows"),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(arrays, message):
    with pytest.raises(ValueError, match=message):
        load_episodes(arrays)


def test_files_and_folders_that_cannot_be_read(tmp_path, write):
    with pytest.raises(ValueError, match="holds no data files"):
        load_episodes(tmp_path)
    with pytest.raises(FileNotFoundError):
        load_episodes(tmp_path / "absent.csv")
    for name, message in {
        "a.pkl": "never loaded",
        "a.xlsx": "Save the sheet as CSV",
        "a.parquet": "cannot read",
    }.items():
        with pytest.raises(ValueError, match=message):
            load_episodes(write("?", name))
    write("x,y\n1,2\n", "a1.csv"), write("x,z\n1,2\n", "a2.csv")
    with pytest.raises(ValueError, match=r"a2\.csv has no 'y'"):
        load_episodes(tmp_path)


def test_a_vectorised_buffer_has_an_episode_for_each_environment(run):
    walks = run[0].cumsum(axis=1) + 20 * np.arange(3)[:, None, None]
    arrays = {"obs": walks, "actions": run[1], "dones": np.zeros((3, 30), bool)}
    episodes = load_episodes({key: array.swapaxes(0, 1) for key, array in arrays.items()})
    np.testing.assert_array_equal(episodes.observations, walks)
    np.testing.assert_array_equal(episodes.actions, run[1])


def test_a_setting_named_after_the_actions_is_not_taken_for_them(run):
    assert load_episodes({"obs": run[0][0], "action_dim": 1}).actions is None
