# %% [markdown]
# # Birth weights: from R's file to a report
#
# This follows the births example in chapter 10 of Zumel and Mount's *Practical Data Science with
# R*. Their file, `NatalBirthData.rData`, is in the book's repository, WinVector/PDSwR2. Run
# `python vignettes/births.py PATH` on it to get the book's figures. Without a path, the script uses
# a small file of simulated births that has the same columns.

# %%
import sys
from pathlib import Path

from rstylemodels import (
    augment,
    binomial,
    compare_models,
    designTreatmentsZ,
    gam,
    glance,
    glm,
    lm,
    load,
    load_model,
    modelsummary,
    plot,
    predict,
    prepare,
    report,
    rmse,
    save_model,
    summary,
    tidy,
    xgboost,
)  # fmt: skip

figures = Path("figures")
figures.mkdir(exist_ok=True)

path = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("births-simulated.RData")
births = load(path)["sdata"]
train, test = births[births["ORIGRANDGROUP"] <= 5], births[births["ORIGRANDGROUP"] > 5]
print(f"{path.name}: {len(train)} rows to train on, and {len(test)} to test on")
print(summary(train[["DBWT", "PWGT", "GESTREC3", "CIG_REC"]]))

# %% [markdown]
# ## Weight in grams
#
# The inputs are the mother's weight before pregnancy, her gain in weight, her age and her number of
# prenatal visits. An `edf` well above 1 says that a straight line would miss the shape.

# %%
line = lm("DBWT ~ PWGT + WTGAIN + MAGER + UPREVIS", train)
smooths = "s(PWGT) + s(WTGAIN) + s(MAGER) + s(UPREVIS)"
curves = gam(f"DBWT ~ {smooths}", data=train)
print("converged:", curves.converged)
print(summary(curves))

# %% [markdown]
# `predict(type="terms")` gives each curve as numbers. Adding the residuals to them shows how
# little of the scatter any one input explains, which `residuals=True` draws.

# %%
print(predict(curves, test, type="terms").head(3))
plot(curves, pages=1, shade=True, residuals=True, rug=False)[0].figure.savefig(
    figures / "births.png"
)

# %% [markdown]
# On rows that neither model has seen, compare the root mean squared errors.

# %%
print(compare_models({"lm": line, "gam": curves}, test))

# %% [markdown]
# ## The risk of a low weight
#
# The left side of a formula can be a condition. Low weights are rare, so accuracy says little
# here: read the deviance per row and the area under the ROC curve.

# %%
slopes = glm("DBWT < 2000 ~ PWGT + WTGAIN + MAGER + UPREVIS", binomial, train)
risk = gam(f"DBWT < 2000 ~ {smooths}", binomial, train)
print(summary(risk))
print(compare_models({"glm": slopes, "gam": risk}, test)[["auc", "dev_norm", "pseudo_r_squared"]])
print(tidy(slopes, conf_int=True, exponentiate=True).round(3))

# %% [markdown]
# ## Boosting on every input
#
# A treatment plan turns logicals and factors into numbers, with a column for each level. These
# inputs include the length of gestation, which the models above did not have.

# %%
inputs = births.columns.difference(["DBWT", "ORIGRANDGROUP"], sort=False)
plan = designTreatmentsZ(train, inputs, codeRestriction=["clean", "isBAD", "lev"], verbose=False)
treated = prepare(plan, train)
print(*treated.columns, sep="\n")
try:
    settings = {"objective": "reg:squarederror", "base_score": train["DBWT"].mean()}
    boosted = xgboost(treated, train["DBWT"], params=settings, nrounds=50, verbose=False)
    print(f"test RMSE: {rmse(test['DBWT'], predict(boosted, prepare(plan, test))):.1f}")
except ImportError as error:
    print(error)

# %% [markdown]
# ## Tables for a paper
#
# `modelsummary` sets the models side by side; its `to_latex`, `to_markdown` and `to_html` give the
# table in each format. `glance` and `augment` give plain frames for further work.

# %%
print(modelsummary({"Linear": line, "Additive": curves}, stars=True, gof_omit="Log"))
print(glance(curves).round(3).to_string())
print(augment(curves, newdata=test)[["DBWT", ".fitted", ".se_fit", ".resid"]].head(3))

# %% [markdown]
# ## A report to send, and a model to deploy
#
# The report is one HTML file. The saved model leaves out the birth records, and predicts exactly
# as the original does.

# %%
report(curves, figures / "births.html", newdata=test, title="Birth weight")
save_model(curves, figures / "births.zip", keep_data=False)
deployed = load_model(figures / "births.zip")
print("same predictions:", predict(deployed, test).equals(predict(curves, test)))
print(f"The plot, the report and the model are in {figures}/")
