"""The defaults and choices that several calls and their commands share.

It imports nothing, so `--help` can show them.
"""

SHARE = 0.99
ALPHA = 0.01
MIN_R2 = 0.05
FOLDS = 5
CONFIDENCE = 0.95

SPLITS = ("auto", "episodes", "blocks")
CONDITIONS = ("auto", "actions", "policy")
