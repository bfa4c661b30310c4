from closure_theory.results import counted
from closure_train.objective import Head
from closure_train.records import Cell
from validation.claim import Claim, Finding, Runs, graded
from validation.claims._world import VECTOR_DEPARTURES, all_ranks_are, listed, mean, ranks, upkeep, vector_experiment

WIDTHS = (1, 2, 3, 4, 6, 8, 12)


def cells(preset: str) -> dict[tuple[str, int], Cell]:
    return {
        (latent, width): vector_experiment(preset, Head(4), latent=latent, width=width).cell()
        for latent in ("categorical", "gaussian")
        for width in WIDTHS
    }


def judge(runs: Runs) -> Finding:
    categorical, gaussian = ([runs[latent, width] for width in WIDTHS] for latent in ("categorical", "gaussian"))
    spreads = all(result["rank"] > 1 for result in categorical[0])
    bound = all(all_ranks_are(runs["gaussian", width], min(width, 4)) for width in WIDTHS)
    short = sum(result["rank"] < min(width, 4) for width in WIDTHS for result in runs["gaussian", width])
    control = f" The continuous control fails the rule by falling short in {counted(short, 'run')}." if short else ""
    return Finding(
        graded(spreads and bound, all(all_ranks_are(results, 4) for results in categorical)),
        f"At widths {listed(WIDTHS, 0)} the categorical rank is {', '.join(map(ranks, categorical))}, with supervised "
        f"R² {listed(mean(results, 'target_r2') for results in categorical)}; the continuous rank is "
        f"{', '.join(map(ranks, gaussian))}.{control} {upkeep(*categorical, where=' of the former:')}",
    )


CLAIM = Claim(
    statement="A categorical latent is limited by rate, not rank: it spreads over more directions than it has "
    "variables, and saturates at one level whatever its size (sections 7 and 14.3).",
    paper="The categorical rank saturates at a fixed level; the continuous one follows the width up to d.",
    rule="With d = 4, on every seed one categorical variable must hold more than one direction, and the continuous "
    "rank must be min(width, 4). Reproduced if the categorical rank is also 4 at every width; else partly.",
    departures=f"{VECTOR_DEPARTURES} Each categorical has 32 classes.",
    cells=cells,
    judge=judge,
)
