# %% [markdown]
# # Additive models
#
# A linear model gives each input one slope. An additive model gives it a curve, and learns from
# the data how much the curve may bend. The first example is the seeded one from chapter 10 of
# Zumel and Mount's *Practical Data Science with R*, and its numbers are the book's.

# %%
from pathlib import Path

import numpy as np
import pandas as pd

from rstylemodels import (
    AIC,
    binomial,
    coef,
    gam,
    glm,
    lm,
    plogis,
    plot,
    predict,
    rnorm,
    runif,
    set_seed,
    summary,
)  # fmt: skip

figures = Path("figures")
figures.mkdir(exist_ok=True)

set_seed(602957)
x = rnorm(1000)
y = 3 * np.sin(2 * x) + np.cos(0.75 * x) - 1.5 * x**2 + rnorm(1000, sd=1.5)
frame = pd.DataFrame({"x": x, "y": y})
in_training = runif(1000) > 0.1
train, test = frame[in_training], frame[~in_training]

# %% [markdown]
# A straight line explains 4% of the variance, though its slope is highly significant.

# %%
line = lm("y ~ x", data=train)
print(summary(line))

# %% [markdown]
# `s(x)` asks for a smooth. In the summary, `edf` is the number of parameters that the curve is
# worth: 1 is a straight line. Here it is near the 9 that the default `k = 10` allows, so a larger
# `k` would be worth a try. Check `converged` before reading anything else.

# %%
model = gam("y ~ s(x)", data=train)
print("converged:", model.converged)
print(summary(model))

# %% [markdown]
# Training figures flatter the more flexible model. Rows that neither has seen settle it.

# %%
for name, candidate in {"lm": line, "gam": model}.items():
    errors = test["y"] - predict(candidate, test)
    r_squared = 1 - np.mean(errors**2) / np.var(test["y"])
    print(f"{name:>3}: test RMSE {np.sqrt(np.mean(errors**2)):.6f}, R-squared {r_squared:.6f}")

# %% [markdown]
# Each smooth is centred on zero. Shifting it by the intercept lays it over the data, and
# `predict(type="terms")` gives the same curve as numbers.

# %%
ax = plot(model, residuals=True, shade=True, shift=coef(model).iloc[0], ylab="y")
ax.figure.savefig(figures / "gam.png")
print(predict(model, test, type="terms").head())

# %% [markdown]
# ## A yes-or-no outcome
#
# With `family=binomial` the curves add up on the scale of log odds. In these simulated cases the
# risk is high at both ends of `age`, which one slope can't express, and falls steadily with
# `visits`. REML, which overfits less often than the default criterion, finds both shapes.

# %%
cases = pd.DataFrame({"age": runif(4000, 15, 45), "visits": np.floor(runif(4000, 0, 20))})
log_odds = -1.5 + ((cases["age"] - 29) / 10) ** 2 - 0.12 * cases["visits"]
cases["at_risk"] = runif(4000) < plogis(log_odds)

slopes = glm("at_risk ~ age + visits", binomial, cases)
curves = gam("at_risk ~ s(age) + s(visits)", binomial, cases, method="REML")
print(summary(curves))
print(f"AIC: glm {AIC(slopes):.1f}, gam {AIC(curves):.1f}")

# %% [markdown]
# `shift` and `trans` turn each curve into a probability, with the other term at its average.

# %%
intercept = coef(curves).iloc[0]
axes = plot(curves, pages=1, scheme=1, seWithMean=True, shift=intercept, trans=plogis, ylab="risk")
axes[0].figure.savefig(figures / "gam-logistic.png")
print(f"The plots are in {figures}/")
