# %% [markdown]
# # Surfaces, groups and many rows
#
# This goes on from the vignette on additive models. The data is simulated, so the truth is known:
# a crop's yield depends on rain and heat together, on a dose whose effect differs between two
# varieties, and on the farm.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import rstylemodels as r

figures = Path("figures")
figures.mkdir(exist_ok=True)

r.set_seed(1)
farm_effects = r.rnorm(30, sd=0.5)


def harvest(n):
    rain, heat, dose = r.runif(n, 200, 800), r.runif(n, 10, 30), r.runif(n)
    variety, farm = r.sample(["early", "late"], n, replace=True), r.sample(30, n, replace=True)
    weather = 3 * np.exp(-(((rain - 25 * heat) / 250) ** 2))  # hot places need more rain
    response = np.where(variety == "early", 2 * dose, np.sin(14 * dose))
    crop = 5 + weather + response + farm_effects[farm - 1] + r.rnorm(n, sd=0.4)
    columns = {"crop": crop, "rain": rain, "heat": heat, "dose": dose, "variety": variety}
    return pd.DataFrame(columns).assign(farm=pd.Categorical(farm))


fields = harvest(1000)

# %% [markdown]
# - `te` fits a surface over inputs in different units.
# - `by = variety` fits a curve for each variety. The curves are centred, so `variety` is a term too.
# - `bs = "re"` gives each farm an intercept, shrunk towards the others'.

# %%
first = r.gam(
    'crop ~ te(rain, heat) + variety + s(dose, by = variety, k = 5) + s(farm, bs = "re")',
    data=fields,
    method="REML",
)
print(r.summary(first))

# %% [markdown]
# ## Checking the fit
#
# `k` caps how much a curve may bend. In the table from `gam_check`, the late variety's `edf` is
# close to its cap `k'`, and its low `k-index` says that neighbouring residuals are still alike.

# %%
r.gam_check(first)
plt.savefig(figures / "smooths-check.png")

# %% [markdown]
# A larger `k` costs only time, since the penalty decides how much of it is used: the early
# variety's curve stays nearly straight. The farms' standard deviation comes out near the true 0.5.

# %%
formula = 'crop ~ te(rain, heat) + variety + s(dose, by = variety, k = 20) + s(farm, bs = "re")'
model = r.update(first, formula)
print(r.k_check(model).round(2))
print(r.gam_vcomp(model))
axes = r.plot(model, scheme=2, scale=0)
axes.flat[0].figure.savefig(figures / "smooths-terms.png")

# %% [markdown]
# A farm that the model never saw has no intercept of its own. Excluding the term predicts for an
# average farm.

# %%
new = {"rain": [500, 500], "heat": [20, 20], "dose": [0.5, 0.5], "variety": ["early", "late"]}
print(r.predict(model, new, exclude="s(farm)").round(2))

# %% [markdown]
# ## Many rows
#
# `bam` takes the same formula, and never holds the model matrix. `discrete=True` rounds each
# smooth's inputs to a fine grid, which is quicker still. The noise alone has an RMSE of 0.4.

# %%
large = r.bam(formula, data=harvest(100_000), discrete=True)
print(r.compare_models({"gam, 1,000 rows": model, "bam, 100,000 rows": large}, harvest(2000)))
