# %% [markdown]
# # Gradient boosting
#
# Boosting adds small trees one at a time, each fitted to what the others still get wrong. These are
# the three uses in chapter 10 of Zumel and Mount's *Practical Data Science with R*, and then `gbm`.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import sparse

from rstylemodels import (
    data,
    gbm,
    gbm_perf,
    mkCrossFrameNExperiment,
    plot,
    predict,
    prepare,
    rnorm,
    runif,
    sample,
    set_seed,
    summary,
    xgb_cv,
    xgb_importance,
    xgb_plot_multi_trees,
    xgboost,
)  # fmt: skip

figures = Path("figures")
figures.mkdir(exist_ok=True)

# %% [markdown]
# ## How many trees?
#
# Training error only falls, so cross-validation has to say when to stop.

# %%
iris = data("iris")
set_seed(2345)
in_training = runif(len(iris)) < 0.75
inputs, is_setosa = iris.iloc[:, :4].to_numpy(), (iris["Species"] == "setosa").to_numpy() * 1
params = {"objective": "binary:logistic"}

cv = xgb_cv(
    inputs[in_training], label=is_setosa[in_training], params=params, nfold=5, nrounds=100,
    print_every_n=10, metrics="logloss",
)  # fmt: skip
plot(cv).figure.savefig(figures / "xgb-cv.png")
best = cv.evaluation_log["test_logloss_mean"].idxmin()
model = xgboost(
    data=inputs[in_training],
    label=is_setosa[in_training],
    params=params,
    nrounds=best,
    verbose=False,
)
accuracy = np.mean((predict(model, inputs[~in_training]) > 0.5) == is_setosa[~in_training])
print(f"{best} rounds, test accuracy {accuracy}")

# %% [markdown]
# ## Messy categorical data
#
# These simulated sales have a shop code with 300 levels, a code that is pure noise, and holes.
# vtreat turns each level into its effect on the outcome. Learning those effects and training on the
# same rows would make even the noise look useful, so the model trains on the *cross frame*, where
# each row's codes come from other rows.

# %%
shop = sample(300, 4000, replace=True)
sales = pd.DataFrame(
    {
        "shop": [f"S{code}" for code in shop],
        "ticket": [f"T{code}" for code in sample(1500, 4000, replace=True)],
        "season": sample(["spring", "summer", "autumn", "winter"], 4000, replace=True),
        "price": runif(4000, 1, 9),
    }
)
sales["sold"] = (
    rnorm(300, sd=2)[shop - 1]
    + 2 * (sales["season"] == "summer")
    - np.log(sales["price"])
    + rnorm(4000)
)
sales["price"] = sales["price"].mask(runif(4000) < 0.1)
train, test = sales[:3000], sales[3000:]

experiment = mkCrossFrameNExperiment(train, ["shop", "ticket", "season", "price"], "sold")
print(experiment.treatments)
useful = list(experiment.treatments.scoreFrame.query("sig < 0.01")["varName"])
model = xgboost(experiment.crossFrame[useful], train["sold"], nrounds=30, max_depth=3)
errors = test["sold"] - predict(model, prepare(experiment.treatments, test))
print(f"test RMSE {np.sqrt(np.mean(errors**2)):.2f}, against {test['sold'].std():.2f} for the mean")

# %% [markdown]
# Projecting all the trees onto one shows which variables act first.

# %%
xgb_plot_multi_trees(model, features_keep=3).figure.savefig(figures / "xgb-trees.png")

# %% [markdown]
# ## Text
#
# A document-term matrix goes in as it is, and is never made dense. In these simulated reviews,
# words 1 to 10 are praise and 11 to 20 are complaints.

# %%
words = sample(5000, 3000 * 60, replace=True, prob=1 / np.arange(30, 5030)) - 1
counts = sparse.csr_array(
    (np.ones(len(words)), (np.repeat(np.arange(3000), 60), words)), (3000, 5000)
)
liked = counts[:, :10].sum(axis=1) - counts[:, 10:20].sum(axis=1) + rnorm(3000) > 0
model = xgboost(
    counts[:2400], liked[:2400], nrounds=200, max_depth=2, eval_set=0.2, early_stopping_rounds=15
)
print(xgb_importance(model).head())
print(f"test accuracy {np.mean((predict(model, counts[2400:]) > 0.5) == liked[2400:]):.2f}")

# %% [markdown]
# ## gbm
#
# `gbm` needs no extra library, and takes factors and missing values as they are.

# %%
ozone = gbm(
    "Ozone ~ .", data("airquality"), n_trees=400, shrinkage=0.03, interaction_depth=2, cv_folds=5
)
figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
size = gbm_perf(ozone, ax=axes[0])
print(summary(ozone, n_trees=size, ax=axes[1]))
plot(ozone, ["Temp", "Wind"], n_trees=size, ax=axes[2])
figure.savefig(figures / "gbm.png")
