from validation.claim import Claim

CLAIM = Claim(
    statement="On TD-MPC2's released checkpoints, full operator error tracks return on cheetah-run "
    "(Rank-One Corner, 15 and Figure 9).",
    paper="Spearman with return: full operator −0.90 (−0.90 to −0.70; leaving one out at most −0.80), Bellman residual "
    "−0.10, reward error −0.30; reward error 0.028 to 0.091; full operator error 0.28 to 2.62",
    not_run="needs the released weights; with them, run closure-tdmpc2 on the five files",
)
