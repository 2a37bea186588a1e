# %% [markdown]
# # Features, overfitting and validation
#
# A linear model can draw any shape that its features can. More features fit the training rows better,
# so only rows that the model never saw can say when to stop.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from rstylemodels import (
    coef,
    compare_models,
    confusionMatrix,
    cross_validate,
    cv_glmnet,
    glm,
    initial_split,
    learning_curve,
    lm,
    plot,
    plot_boundary,
    plot_predictions,
    predict,
    rnorm,
    roc,
    runif,
    set_seed,
    testing,
    training,
    validation_curve,
)

figures = Path("figures")
figures.mkdir(exist_ok=True)


def side_by_side(count):
    return plt.subplots(1, count, figsize=(5.4 * count, 4.2), layout="constrained")


# %% [markdown]
# ## Two circles
#
# One class lies in a ring around the other. Logistic regression on `x` and `y` can only draw a line,
# and does no better than a coin. With the squares as features, the same model draws a circle.

# %%
set_seed(10)
is_outer, angle = np.arange(600) % 2 == 1, runif(600, 0, 2 * np.pi)
radius = 1 + is_outer + rnorm(600, sd=0.3)
rings = pd.DataFrame(
    {
        "x": radius * np.cos(angle),
        "y": radius * np.sin(angle),
        "ring": pd.Categorical(np.where(is_outer, "outer", "inner")),
    }
)
split = initial_split(rings, prop=0.7, strata="ring")
train, test = training(split), testing(split)

classifiers = {
    "line": glm("ring ~ x + y", "binomial", train),
    "squares": glm("ring ~ x + y + I(x^2) + I(y^2)", "binomial", train),
}
print(compare_models(classifiers, test))

figure, axes = side_by_side(3)
for ax, (name, model) in zip(axes, classifiers.items(), strict=False):
    plot_boundary(model, test, main=name, ax=ax)
    plot(roc(model, test), label=name, ax=axes[2])
figure.savefig(figures / "features-circles.png")

# %% [markdown]
# A confusion matrix shows which mistakes remain at one threshold; the ROC curve covers them all.

# %%
says_outer = predict(classifiers["squares"], test, type="response") > 0.5
print(confusionMatrix(says_outer, test["ring"], positive="outer"))

# %% [markdown]
# ## Too many features
#
# Each further degree of a polynomial lowers the training error. The validation error falls, and then
# climbs as the curve starts to follow the noise.


# %%
def wave(count):
    x = runif(count, -3, 3)
    return pd.DataFrame({"x": x, "y": np.sin(1.5 * x) + rnorm(count, sd=0.4)})


set_seed(3)
few, many, fresh = wave(50), wave(500), wave(2000)
formulas = {degree: f"y ~ poly(x, {degree})" for degree in range(1, 13)}
by_degree = validation_curve(lm("y ~ x", few), formula=formulas)
print(by_degree.round(3))
print("The best degree is", by_degree.best)
ax = plot(by_degree)
ax.set(xlabel="degree", ylim=(0, 1.2))
ax.figure.savefig(figures / "features-degree.png")

# %% [markdown]
# ## More data
#
# Learning curves tell the two failures apart. A line is too stiff: both errors settle high, and more
# rows won't help. Degree 12 is too free: its errors start far apart, and meet as rows are added.

# %%
figure, axes = side_by_side(2)
for ax, degree in zip(axes, (1, 12), strict=True):
    curve = learning_curve(lm(formulas[degree], many), sizes=[40, 60, 100, 200, 450])
    plot(curve, main=f"degree {degree}", ax=ax).set_ylim(0, 1.2)
figure.savefig(figures / "features-learning.png")

# %% [markdown]
# ## A penalty
#
# Without more data, keep the features and charge for using them. The lasso sets most coefficients to
# zero, and `cv_glmnet` chooses the charge by 10-fold cross-validation.

# %%
lasso = cv_glmnet(formulas[12], few)
print(lasso)
print(coef(lasso).round(2))
figure, axes = side_by_side(2)
plot(lasso.glmnet_fit, ax=axes[0])
plot(lasso, ax=axes[1])
figure.savefig(figures / "features-lasso.png")

remedies = {
    "degree 12": lm(formulas[12], few),
    "best degree": lm(formulas[by_degree.best], few),
    "lasso": lasso,
    "more data": lm(formulas[12], many),
}
print(compare_models(remedies, fresh))

# %% [markdown]
# ## Features from knowledge
#
# The best features come from knowing the subject. These sales rise with the logarithm of spending,
# follow the seasons, and answer more to spending in town. All three are written in the formula, so
# each fold, and any new data, gets them without further work.

# %%
shops = pd.DataFrame(
    {
        "spending": np.exp(runif(300, 0, 5)),
        "day": runif(300, 0, 365),
        "place": np.where(runif(300) < 0.5, "town", "village"),
    }
)
shops["sales"] = (
    np.log(shops["spending"]) * np.where(shops["place"] == "town", 3, 1)
    + 2 * np.sin(2 * np.pi * shops["day"] / 365)
    + rnorm(300)
)
seasons = "sin(2 * pi * day / 365) + cos(2 * pi * day / 365)"
candidates = {
    "raw": "sales ~ spending + day + place",
    "informed": f"sales ~ log(spending) * place + {seasons}",
}
figure, axes = side_by_side(2)
for ax, (name, formula) in zip(axes, candidates.items(), strict=True):
    validated = cross_validate(lm(formula, shops), k=10)
    print(name, validated, sep="\n", end="\n\n")
    held_out = validated.predictions
    plot_predictions(held_out["truth"], held_out["predicted"], main=name, ax=ax)
figure.savefig(figures / "features-formula.png")
