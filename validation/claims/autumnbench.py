from validation.claim import Claim

CLAIM = Claim(
    statement="The linear closure does not separate the AutumnBench environments on which models scale from those "
    "on which they saturate (Rank-One Corner, 18 and Figure 14).",
    paper="p = 0.53, 0.75 and 0.98 for floor, effective rank and excess; AUC about 0.5; 17 of 48 cells reached",
    not_run="needs the Autumn interpreter and the scaling labels; docs/control.md shows how to feed them in",
)
