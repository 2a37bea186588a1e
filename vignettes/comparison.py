# %% [markdown]
# # Every model on one data set
#
# Which of 4,601 emails are spam? Each model is fitted to the same training rows and scored on the same
# test rows, by the same few functions.

# %%
from pathlib import Path

import matplotlib.pyplot as plt

from rstylemodels import (
    bagging,
    ci_auc,
    compare_models,
    confusionMatrix,
    createDataPartition,
    cross_validate,
    cv_glmnet,
    data,
    gam,
    gbm,
    glm,
    partial_dependence,
    permutation_importance,
    plot,
    plot_calibration,
    plot_precision_recall,
    predict,
    randomForest,
    roc,
    rpart,
    set_seed,
    svm,
    xgboost,
)

figures = Path("figures")
figures.mkdir(exist_ok=True)

spam = data("spam")
set_seed(2024)
rows = createDataPartition(spam["type"], p=0.7, list=False)
train, test = spam.loc[rows], spam.drop(rows)

# %% [markdown]
# ## The models
#
# Word frequencies are very skewed. Trees don't mind, since they use only the order of the values; the
# other models get logarithms. The `glm` and the `gam` use eight of the 57 features.

# %%
logs = [f"log({name} + 0.1)" for name in spam.columns.drop("type")]
chosen = "charExclamation charDollar capitalAve free your remove hp george".split()
few = [f"log({name} + 0.1)" for name in chosen]
smooths = [f"s({term}, k = 5)" for term in few[:5]] + few[5:]

models = {
    "glm": glm(f"type ~ {' + '.join(few)}", "binomial", train),
    "gam": gam(f"type ~ {' + '.join(smooths)}", "binomial", train),
    "lasso": cv_glmnet(f"type ~ {' + '.join(logs)}", train, family="binomial", nfolds=5),
    "svm": svm(f"type ~ {' + '.join(logs)}", train, probability=True),
    "tree": rpart("type ~ .", train),
    "bagging": bagging("type ~ .", train),
    "forest": randomForest("type ~ .", train, ntree=200),
    "gbm": gbm("type ~ .", data=train, n_trees=200, interaction_depth=4),
    "xgboost": xgboost("type ~ .", train, nrounds=60, nthread=1),
}

# %% [markdown]
# ## The scores
#
# Accuracy and F1 judge the classes at a threshold of 0.5, and the AUC judges the ranking. The deviance
# judges the probabilities themselves, and punishes a confident mistake hardest.

# %%
scores = compare_models(models, test)
print(scores)
plot(scores)[0].figure.savefig(figures / "comparison-scores.png")

three = {name: models[name] for name in ("tree", "lasso", "forest")}
figure, axes = plt.subplots(1, 3, figsize=(15, 4.8), layout="constrained")
for name, model in three.items():
    curve = roc(model, test)
    print(name, ci_auc(curve))
    plot(curve, label=name, ax=axes[0])
plot_precision_recall(three, test, ax=axes[1])
plot_calibration(three, test, ax=axes[2])
figure.savefig(figures / "comparison-curves.png")

print(confusionMatrix(predict(models["forest"], test), test["type"], positive="spam"))

# %% [markdown]
# ## Is the difference real?
#
# One split is one draw, and a test set that picks the winner flatters it. Cross-validation on the
# training rows gives each score a standard error. The same seed gives each model the same folds.

# %%
for name in ("tree", "glm", "forest"):
    set_seed(1)
    validated = cross_validate(models[name], k=5)
    print(f"{name}: accuracy {validated.mean['accuracy']:.3f} ± {validated.se['accuracy']:.3f}")

# %% [markdown]
# ## What the model uses
#
# Shuffling a feature shows how much the model leans on it. Setting it to each value in turn shows
# which way.

# %%
importance = permutation_importance(models["gbm"], test, metric="dev_norm", repeats=3)
figure, axes = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
plot(importance, n_var=12, ax=axes[0])
marks = [step / 20 for step in range(21)]
plot(partial_dependence(models["gbm"], test, "charExclamation", grid=marks), ax=axes[1])
figure.savefig(figures / "comparison-effects.png")
