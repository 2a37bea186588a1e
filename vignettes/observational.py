# %% [markdown]
# # An observational study with clustered errors
#
# How much harder does the ground shake in a larger earthquake? Joyner, Boore and Porcella (1981)
# collected 182 records of peak acceleration, in units of gravity (g), from 23 earthquakes in
# California. Nobody designed this study, which raises two problems. The large and the small
# earthquakes were recorded at different distances, and the records of one earthquake are not
# independent. This vignette deals with both, and ends with a paper and a report.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import rstylemodels as r

figures, papers = Path("figures"), Path("papers")
figures.mkdir(exist_ok=True)
papers.mkdir(exist_ok=True)

records = r.data("attenu")
print(records.head())
print(r.summary(records.groupby("event").size()))

# %% [markdown]
# `event` numbers the earthquakes, `mag` is the magnitude, and `dist` is the station's distance in
# kilometres. An earthquake has between 1 and 38 records.
#
# ## Are the groups alike?
#
# A balance table compares the groups before any model is fitted. The larger earthquakes were
# recorded nearly three times as far away on average, and only they have records from beyond
# 100 km. We leave out the table's tests with `dinm=False`, as they assume independent rows.

# %%
described = pd.DataFrame(
    {
        "size": pd.cut(records["mag"], [5, 6, 8], right=False, labels=["Under 6", "6 or more"]),
        "Magnitude": records["mag"],
        "Distance (km)": records["dist"],
        "Acceleration (g)": records["accel"],
        "Range (km)": pd.cut(
            records["dist"], [0, 20, 100, np.inf], labels=["up to 20", "20 to 100", "over 100"]
        ),
    }
)
balance = r.datasummary_balance(
    "~ size", described, fmt=2, dinm=False, title="The records, by the earthquake's magnitude"
)
print(balance)

# %% [markdown]
# ## Adjusting for distance
#
# Shaking fades with distance, so distance confounds the comparison. On its own, magnitude even has
# a negative slope for the logarithm of acceleration. With distance in the model, it is positive.

# %%
crude = r.lm("log(accel) ~ mag", records)
straight = r.update(crude, ". ~ . + log(dist)")
curved = r.update(straight, ". ~ . + I(log(dist)^2)")
fits = {"Crude": crude, "Straight": straight, "Curved": curved}
print(r.modelsummary(fits, statistic=None, gof_map=["r.squared"]))

# %% [markdown]
# Magnitude's slope goes from 0.34 to 0.60 when the effect of distance may bend, so that choice
# matters. The straight fit's residuals form an arch, which the curved fit removes.

# %%
figure, axes = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True, layout="constrained")
r.plot(straight, which=1, main="Straight", ax=axes[0])
r.plot(curved, which=1, main="Curved", ax=axes[1])
figure.savefig(figures / "observational-residuals.png", dpi=150)

# %% [markdown]
# ## Checking the fit
#
# The straight fit also leans on one record. Row 96 was taken half a kilometre from its earthquake,
# and it moves the slope of distance by more than a standard error. In the curved fit, no row moves
# any coefficient by as much as half of one.

# %%
for name in ("Straight", "Curved"):
    shifts = r.dfbetas(fits[name]).abs().max(axis="columns")
    print(f"{name}: row {shifts.idxmax()} moves a coefficient by {shifts.max():.2f} errors")

# %% [markdown]
# The Breusch-Pagan test gives some evidence that the variance is not constant (p = 0.048). A
# greater worry is that the residuals differ from one earthquake to the next, far more than
# independent errors would. Both tests assume independent rows, so read them as rough guides.

# %%
print(r.bptest(curved))
leftover = records.assign(residual=r.residuals(curved))
print(r.anova(r.lm("residual ~ factor(event)", leftover)))

# %% [markdown]
# ## Clustered errors
#
# All the records of an earthquake share its magnitude, so we have 23 observations of magnitude and
# not 182. `vcovCL` allows unequal variances, and any correlation within an earthquake. With so few
# clusters, take the degrees of freedom to be one less than their number.

# %%
clustered = r.vcovCL(curved, cluster="~ event")
degrees = records["event"].nunique() - 1
print(r.coeftest(curved, clustered, df=degrees))

# %% [markdown]
# Magnitude's standard error grows by half, from 0.069 to 0.106. Errors that are robust only to
# unequal variances miss most of that. Clustered errors tend to be too small when the clusters are
# few and uneven, so we also try their cautious type, HC3. The effect is clear under all four.

# %%
covariances = {
    "Classical": "classical",
    "Robust": "HC3",
    "Clustered": clustered,
    "Clustered HC3": r.vcovCL(curved, cluster="~ event", type="HC3"),
}
errors = {name: r.coeftest(curved, vcov).loc["mag"] for name, vcov in covariances.items()}
print(pd.DataFrame(errors).T[["Estimate", "Std. Error", "t value"]].round(3))

# %% [markdown]
# Does magnitude matter more at some distances than at others? That takes two more coefficients, so
# we test them jointly. The classical test is close to significant, with p = 0.059. The clustered
# one gives 0.26, and we keep the simpler model.

# %%
varying = r.update(curved, ". ~ . + mag:log(dist) + mag:I(log(dist)^2)")
hypothesis = ["mag:log(dist) = 0", "mag:I(log(dist)^2) = 0"]
print(f"Classical p-value: {r.linearHypothesis(varying, hypothesis)['Pr(>F)'].iloc[-1]:.3f}")
print(r.linearHypothesis(varying, hypothesis, vcov_="~ event", error_df=degrees))

# %% [markdown]
# ## Effects in the reader's units
#
# A model of `log(accel)` describes the geometric mean. A gamma model with a log link describes the
# ordinary mean, in g. A logistic model gives the chance that shaking exceeds 0.1 g.

# %%
gamma = r.glm("accel ~ mag + log(dist) + I(log(dist)^2)", r.Gamma(link="log"), records)
logistic = r.glm("I(accel > 0.1) ~ mag + log(dist)", r.binomial, records)
for model in (gamma, logistic):
    print(r.avg_slopes(model, variables="mag", vcov="~ event", df=degrees), end="\n\n")

# %% [markdown]
# Their coefficients are logs of ratios, so `avg_slopes` is easier to read. Averaged over these
# records, the mean acceleration rises at a rate of 0.085 g for each unit of magnitude, and the
# chance of exceeding 0.1 g at a rate of 21 percentage points.
#
# `plot_predictions` draws the gamma model at two magnitudes, with clustered bands. No earthquake
# under magnitude 6 was recorded beyond 100 km, so the lower curve is an extrapolation there.
# The dip at the far left comes from fitting a parabola, and rests on very few records.

# %%
ax = r.plot_predictions(
    gamma,
    condition={"dist": np.geomspace(0.5, 370, 60), "mag": [5.5, 7]},
    vcov="~ event",
    points=0.3,
    log="xy",
    xlab="Distance (km)",
    ylab="Peak acceleration (g)",
    figsize=(6, 3.8),
)
ax.get_legend().set_title("Magnitude")
ax.figure.savefig(figures / "observational-predictions.png", dpi=150)

# %% [markdown]
# `modelplot` compares the coefficients of several models. In these four, the exponential of
# magnitude's coefficient is the factor by which one more unit multiplies the acceleration.
# These intervals and the bands above don't use our 22 degrees of freedom, so they are a little
# too narrow.

# %%
models = {**fits, "Gamma": gamma}
ax = r.modelplot(
    models,
    coef_map={"mag": "Magnitude"},
    vcov="~ event",
    exponentiate=True,
    xlab="Factor for one unit of magnitude, with a 95% interval",
    figsize=(6, 2.6),
)
ax.figure.savefig(figures / "observational-models.png", dpi=150)

# %% [markdown]
# ## The paper
#
# `modelsummary` takes the same `vcov=`. `coef_map` orders the terms and gives them plain names. We
# ask for no stars, since they would use each model's own degrees of freedom and not our 22.

# %%
table = r.modelsummary(
    {**models, "Logistic": logistic},
    vcov="~ event",
    coef_map={
        "mag": "Magnitude",
        "log(dist)": "Log distance",
        "I(log(dist)^2)": "Log distance, squared",
        "(Intercept)": "Intercept",
    },
    gof_map=["nobs", "r.squared"],
    add_rows=[["Response", "log(accel)", "log(accel)", "log(accel)", "accel", "accel > 0.1"]],
    title="Models of peak acceleration",
    notes="Standard errors, in parentheses, are clustered by earthquake (23 clusters).",
)
print(table)

# %% [markdown]
# The tables go into a LaTeX file, beside a sentence that takes its numbers from the fit. To make
# the PDF, run `pdflatex observational.tex` twice in `papers/`.

# %%
factor = np.exp(r.coef(curved)["mag"])
low, high = np.exp(r.coefci(curved, vcov_=clustered, df=degrees).loc["mag"])
print(f"One unit of magnitude multiplies acceleration by {factor:.2f} ({low:.2f} to {high:.2f}).")

paper = rf"""\documentclass{{article}}
\usepackage{{booktabs, graphicx}}
\usepackage[margin=2cm]{{geometry}}
\begin{{document}}
\section*{{Magnitude and ground shaking in California}}
Larger earthquakes were recorded from farther away (Table~\ref{{tab:balance}}). At a given
distance, one more unit of magnitude multiplies the peak acceleration by {factor:.2f}, with a 95\%
interval from {low:.2f} to {high:.2f} (the curved model of Table~\ref{{tab:models}}).
{balance.to_latex(label="tab:balance", position="ht")}
{table.to_latex(label="tab:models", position="ht")}
\begin{{figure}}[!ht]
\centering
\includegraphics[width=0.6\textwidth]{{../figures/observational-predictions.png}}
\caption{{The gamma model's mean at two magnitudes, with clustered 95\% bands.}}
\end{{figure}}
\end{{document}}
"""
(papers / "observational.tex").write_text(paper, encoding="utf-8")

# %% [markdown]
# A colleague who reviews the work will want more than the paper shows. `report` writes one HTML
# page, which says what was fitted to which rows, and gives the estimates, the checks and the plots.
# It flags collinearity here, as it will for most variables beside their squares. That blurs the two
# coefficients of distance, but hardly that of magnitude.

# %%
r.report(curved, papers / "observational.html", title="Magnitude and shaking", vcov="~ event")
print(f"The paper and the report are in {papers}/")
