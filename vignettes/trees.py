# %% [markdown]
# # Trees, bagging and random forests
#
# One tree is easy to read and easy to beat. This walks from a tree to a forest on the Spambase
# emails, as chapter 10 of Zumel and Mount's *Practical Data Science with R* does, and then looks
# more closely at how a tree is grown and pruned.

# %%
from pathlib import Path

import numpy as np
import pandas as pd

from rstylemodels import (
    bagging,
    data,
    importance,
    plot,
    plotcp,
    predict,
    printcp,
    prune,
    randomForest,
    rpart,
    rpart_plot,
    rpart_rules,
    runif,
    set_seed,
    varImpPlot,
)  # fmt: skip

figures = Path("figures")
figures.mkdir(exist_ok=True)

spam = data("spam")
set_seed(5123512)
held_out = runif(len(spam)) < 0.1
train, test = spam[~held_out], spam[held_out]


def scores(model):
    """Accuracy and F1 at a threshold of 0.5, and the deviance per row, on the test rows."""
    chance, truth = predict(model, test, type="prob")["spam"], test["type"] == "spam"
    called = chance > 0.5
    likelihood = np.clip(np.where(truth, chance, 1 - chance), 1e-12, 1)
    return {
        "accuracy": np.mean(called == truth),
        "f1": 2 * np.sum(called & truth) / (called.sum() + truth.sum()),
        "deviance": -2 * np.mean(np.log(likelihood)),
    }


# %% [markdown]
# ## One tree, many trees
#
# Each leaf shows its class and the share of its emails that are spam.

# %%
tree = rpart("type ~ .", train)
rpart_plot(tree, type=5, extra=6).figure.savefig(figures / "tree.png")
print(rpart_rules(tree, cover=True))

# %% [markdown]
# A tree changes a lot with its sample. Bagging averages that noise away over bootstrap samples. A
# forest also offers each split only a few variables, so that its trees err in different ways.

# %%
bagged = bagging("type ~ .", train, nbagg=100, control={"cp": 0.01})
inputs = train.drop(columns="type")
forest = randomForest(x=inputs, y=train["type"], ntree=100, nodesize=7, importance=True)
print(forest)
plot(forest).figure.savefig(figures / "forest-error.png")

# %% [markdown]
# Permutation importance is the accuracy lost when a variable is shuffled. The top 30 of the 57 make
# a forest that is about as good.

# %%
varImpPlot(forest, type=1).figure.savefig(figures / "forest-importance.png")
best = importance(forest)["MeanDecreaseAccuracy"].nlargest(30).index
smaller = randomForest(x=inputs[best], y=train["type"], ntree=100, nodesize=7)

models = {"tree": tree, "bagging": bagged, "forest": forest, "top 30": smaller}
print(pd.DataFrame({name: scores(model) for name, model in models.items()}).T.round(4))

# %% [markdown]
# ## Gini or entropy
#
# The two measures of impurity rank splits almost alike. They may pick different first splits, and
# still end up about as accurate.

# %%
by_entropy = rpart("type ~ .", train, parms={"split": "information"})
for name, model in {"Gini": tree, "entropy": by_entropy}.items():
    print(
        f"{name}: first split on {model.frame['var'][1]}, accuracy {scores(model)['accuracy']:.3f}"
    )

# %% [markdown]
# ## Grow large, then prune
#
# A split must lower the error by `cp` of the root's. With a small `cp` the table lists every useful
# size of tree with its cross-validated error. The usual choice is the smallest tree within one
# standard error of the best.

# %%
large = rpart("type ~ .", train, cp=0.0005, minsplit=5)
printcp(large)
plotcp(large).figure.savefig(figures / "tree-cp.png")
table = large.cptable
lowest = table.loc[table["xerror"].idxmin()]
chosen = table[table["xerror"] <= lowest["xerror"] + lowest["xstd"]].iloc[0]
pruned = prune(large, cp=chosen["CP"])
print(f"{chosen['nsplit']:.0f} splits: accuracy {scores(pruned)['accuracy']:.3f}")

# %% [markdown]
# ## Wide data with holes
#
# These simulated images are like the banner advertisements data: 3,300 rows, 1,550 columns that say
# whether a word is in the address, and a size that is missing for over a quarter of them. The tree
# needs no imputation. Where the size is missing, surrogate splits stand in for it.

# %%
count = 3300
is_ad = runif(count) < 0.14
rates = np.full((count, 1550), 0.01)
rates[is_ad, :12] = 0.3
words = (runif(rates.size).reshape(rates.shape) < rates).astype(int)
images = pd.DataFrame(words).add_prefix("word")
width = np.where(is_ad & (runif(count) < 0.7), runif(count, 400, 470), runif(count, 20, 400))
images = images.assign(width=np.where(runif(count) < 0.28, np.nan, width), ad=is_ad)

banners = rpart("ad ~ .", images[:2500])
print(banners.variable_importance.head().round(1))
called = predict(banners, images[2500:], type="class")
print(f"accuracy on new images: {np.mean(called == images['ad'][2500:]):.3f}")
