"""Tasks for marginal effects."""

from functools import partial

from harness import Task, ours, r
from regression import ALL, linear

BINARY = partial(linear, 50_000, binary=True)
# marginaleffects takes minutes over the slopes of all 31 coefficients.
SOME = "y ~ " + " + ".join([*(f"x{j}" for j in range(8)), "g"])
TITLE = "Marginal effects"
TASKS = [
    Task(
        "logistic `glm` and `avg_slopes`, 50,000 rows, 13 coefficients",
        BINARY,
        ours(f"avg_slopes(glm('{SOME}', binomial, d))"),
        {"marginaleffects": r("marginaleffects", f"avg_slopes(glm({SOME}, binomial, d))")},
        target=50,
    ),
    Task(
        "`avg_predictions` at each level, 50,000 rows",
        BINARY,
        ours("avg_predictions(m, variables='g')", f"m = glm('{ALL}', binomial, d)"),
        {
            "marginaleffects": r(
                "marginaleffects",
                "avg_predictions(m, variables = 'g')",
                f"m = glm({ALL}, binomial, d)",
            )
        },
    ),
]
