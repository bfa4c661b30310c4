from closure_train.records import Cell
from closure_train.schedule import Schedule
from closure_train.sequence_config import SequenceConfig
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._factored import SCALE, exact_cell, final, joint, tracks_state, training_cell

# Architecture, width and learning rate.
MODELS = {
    "RNN 32": ("rnn", 32, 5e-3),
    "RNN 64": ("rnn", 64, 3e-3),
    "RNN 256": ("rnn", 256, 1e-3),
    "LSTM 32": ("lstm", 32, 1e-2),
}


def cells(preset: str) -> dict[str, Cell]:
    configs = {
        label: SequenceConfig(kind, width, layers=2, batch=64, labels="soft", schedule=Schedule(2000, rate, decay=0.4))
        for label, (kind, width, rate) in MODELS.items()
    }
    return {label: training_cell(preset, config) for label, config in configs.items()} | {"exact": exact_cell(preset)}


def judge(runs: Runs) -> Finding:
    trained = [run for label in MODELS for run in runs[label]]
    # Only the widest model has room for the joint state, so only it could have failed to be nearer the factored one.
    nearer_factored = all(
        tracks_state(run, 0.02) and 2 * run["dimension"][-1] < exact["factored_dimension"] + exact["joint_dimension"]
        for run, exact in zip(runs["RNN 256"], runs["exact"], strict=True)
    )
    verdict = graded(nearer_factored, all(tracks_state(run, 0.02) and run["dimension"][-1] > 12 for run in trained))
    return Finding(verdict, "; ".join([*(f"{label}: {final(runs[label])}" for label in MODELS), joint(runs["exact"])]))


CLAIM = Claim(
    statement="RNNs and LSTMs also end closer to the factored dimension than to the joint one, but less sharply than "
    "the transformer (Shai et al.).",
    paper="closer to factored than to joint, less sharply",
    rule="A run has learned if its gap is under 0.02 nats and it beats the last token's R² on every factor. Partly, if "
    "on every seed the RNN of width 256 has learned and its effective dimension is nearer that of the factored beliefs "
    "than that of the joint state. Reproduced, if all four models have learned and stay above 12.",
    departures=f"A start token, soft labels, 2,000 updates of 64 sequences, higher and decaying rates. {SCALE}",
    cells=cells,
    judge=judge,
)
