# %% [markdown]
# # A designed experiment
#
# Does a cold night harm a grass from the south more than the same grass from the north? Potvin,
# Lechowicz and Tardif (1990) grew six plants of barnyard grass from Quebec and six from
# Mississippi, and chilled half of each overnight. They then measured how fast each plant took up
# carbon dioxide, at seven concentrations of the gas. This vignette goes from those 84 measurements
# to a short paper.

# %%
from pathlib import Path

import matplotlib.pyplot as plt

import rstylemodels as r

figures, papers = Path("figures"), Path("papers")
figures.mkdir(exist_ok=True)
papers.mkdir(exist_ok=True)

grass = r.data("CO2")
print(r.xtabs("~ Type + Treatment", grass))

# %% [markdown]
# The design is balanced: each cell has three plants, and so 21 rows. In the plot, a line is a
# plant. Uptake rises with the concentration and then levels off, and the chilled plants from
# Mississippi lie well below the rest.

# %%
colours = {"nonchilled": "C1", "chilled": "C0"}
figure, axes = plt.subplots(1, 2, figsize=(7, 3.2), sharey=True, layout="constrained")
for ax, (origin, rows) in zip(axes, grass.groupby("Type", observed=True), strict=True):
    lines = {}
    for (treatment, _), plant in rows.groupby(["Treatment", "Plant"], observed=True):
        (lines[treatment],) = ax.plot("conc", "uptake", ".-", data=plant, c=colours[treatment])
    ax.set(title=origin, xlabel="Concentration (mL/L)")
axes[0].set_ylabel("Uptake (µmol/m²/s)")
axes[0].legend(lines.values(), lines.keys())
figure.savefig(figures / "experiment-plants.png", dpi=150)

# %% [markdown]
# ## Two kinds of error
#
# Origin and chilling belong to a whole plant, so there are 12 independent units for them, not 84.
# Concentration varies within a plant. This is the structure of a split plot. `Error(Plant)` says
# so, and each term is then tested against the variation of its own stratum.

# %%
strata = r.aov("uptake ~ Type * Treatment * factor(conc) + Error(Plant)", grass)
print(r.summary(strata))

# %% [markdown]
# The residual mean square is 35 between plants, and only 3.9 within them. Our question is about
# `Type:Treatment`, whose p-value is 0.035. A model without `Error()` pools the two errors, and
# makes the evidence look far stronger than it is.

# %%
pooled = r.aov("uptake ~ Type * Treatment * factor(conc)", grass)
print(r.tidy(pooled).query("term == 'Type:Treatment'"))

# %% [markdown]
# ## Checking the assumptions
#
# The F tests assume that each stratum's errors are normal, and have one variance. In a balanced
# design, the upper stratum is just an analysis of the plants' means. A model of those means
# gives the same three F tests, and has residuals that we can check.

# %%
plants = grass.groupby(["Plant", "Type", "Treatment"], observed=True)["uptake"].mean()
plants = plants.reset_index()
between = r.aov("uptake ~ Type * Treatment", plants)
print(r.summary(between))
print(r.shapiro_test(r.residuals(between).rename("residuals between plants")))
print(r.bartlett_test("uptake ~ interaction(Type, Treatment)", plants))

# %% [markdown]
# The residuals of the lower stratum are those of a model with an effect for each plant. Levene's
# test asks whether their spread changes with the concentration.

# %%
within = r.lm("uptake ~ Plant + Type * Treatment * factor(conc)", grass)
errors = r.residuals(within).rename("residuals within plants")
print(r.shapiro_test(errors))
print(r.leveneTest(errors, grass["conc"].astype("category")))

figure, axes = plt.subplots(1, 2, figsize=(7, 3.2), layout="constrained")
for ax, model, title in zip(axes, [between, within], ["Between", "Within"], strict=True):
    r.qqnorm(r.residuals(model), main=f"{title} plants", ax=ax)
    r.qqline(r.residuals(model), ax=ax)
figure.savefig(figures / "experiment-residuals.png", dpi=150)

# %% [markdown]
# None of the four tests rejects its assumption, though with 12 plants they could detect only a
# gross failure. The tests within plants also assume that the difference between any two
# concentrations is equally variable, which is called sphericity. A cautious check divides both
# degrees of freedom by 6, one less than the number of concentrations. The two origins still differ
# in the shape of their curves, but the two terms with `Treatment` are no longer significant at 5%.

# %%
lower = r.summary(strata)["Error: Within"]
cautious = r.pf(lower["F value"].dropna(), 6 / 6, 48 / 6, lower_tail=False)
print(cautious.round(4).to_frame("p"))

# %% [markdown]
# ## How large is the effect?
#
# An F test says whether an effect is there, and not how large it is. `emmeans` gives each group's
# mean with its interval. We give it the model of the plants' means, whose 8 degrees of freedom are
# the right ones for comparing plants.

# %%
means = r.emmeans(between, "~ Treatment | Type")
print(means)
axes = r.plot(means, horizontal=False, ylab="Mean uptake (µmol/m²/s)", figsize=(7, 3))
axes.flat[0].figure.savefig(figures / "experiment-means.png", dpi=150)

# %% [markdown]
# Compare means by a contrast, and not by whether their intervals overlap. Chilling lowers uptake by
# 10.1 in the plants from Mississippi. In those from Quebec it lowers it by 3.6, with an interval
# that includes zero.

# %%
chilling = r.summary(r.contrast(means, "revpairwise"), infer=True)
print(chilling)

# %% [markdown]
# That one effect is significant and the other is not doesn't show that they differ. Their
# difference needs a contrast of its own. It is 6.6 in size, and its p-value is the 0.035 of
# `Type:Treatment` in the upper stratum.

# %%
difference = r.summary(r.contrast(means, interaction="revpairwise", by=None), infer=True)
print(difference)

# %% [markdown]
# Those contrasts follow from the question. To search among all six pairs of groups, use `TukeyHSD`,
# whose intervals are wider so that they hold jointly. Four of the six exclude zero.

# %%
tukey = r.TukeyHSD(between, "Type:Treatment")
print(r.kable(tukey["Type:Treatment"], digits=[1, 1, 1, 5]))
ax = r.plot(tukey, figsize=(7.5, 3.2))
ax.figure.savefig(figures / "experiment-tukey.png", dpi=150)

# %% [markdown]
# ## Does one plant decide it?
#
# The lowest line in the first plot is the plant Mc2. Without it the design is unbalanced, and the
# tests of `summary` depend on the order of the terms. Those of `Anova` don't, since it tests each
# main effect after the other. Both main effects stand, but the interaction's p-value rises to
# 0.057. That is no reason to drop the plant, but the paper should mention it.

# %%
without = r.Anova(r.update(between, subset="Plant != 'Mc2'"))
print(without)

# %% [markdown]
# ## The paper
#
# Every result has `to_html`, `to_markdown` and `to_latex`, which take a caption and notes and keep
# R's layout. For a layout of your own, give `kable` a frame.

# %%
titles = {"estimate": "Change", "lower.CL": "Lower", "upper.CL": "Upper", "p.value": "p"}
changes = r.kable(
    chilling[["Type", "estimate", "SE", "lower.CL", "upper.CL", "p.value"]],
    digits=[0, 1, 1, 1, 1, 4],
    col_names={"Type": "Origin", **titles},
    caption="The change in uptake after chilling",
    notes="Lower and Upper bound a 95% interval, on 8 degrees of freedom.",
)
print(changes)

# %% [markdown]
# The paper's sentences take their numbers from the results, so that the two can't drift apart. The
# HTML file opens in a browser. Pandoc turns the Markdown file into PDF or Word: in `papers/`, run
# `pandoc experiment.md --columns=200 -V geometry:margin=2.5cm -o experiment.pdf`.

# %%
north, south = -chilling["estimate"]
title = "Chilling and the uptake of carbon dioxide"
finding = (
    f"Chilling lowered uptake by {south:.1f} µmol/m²/s in plants from Mississippi, and by "
    f"{north:.1f} in plants from Quebec. The evidence that these effects differ is modest: "
    f"p = {difference['p.value'].item():.3f} with all 12 plants, and "
    f"p = {without.loc['Type:Treatment', 'Pr(>F)']:.3f} without the one whose uptake was lowest."
)
pictures = {
    "../figures/experiment-plants.png": "The uptake of each plant, at seven concentrations.",
    "../figures/experiment-means.png": "Mean uptake over the concentrations, with 95% intervals.",
}
variance = r.summary(strata)
labels = {"caption": "Analysis of variance", "notes": "Tests within plants assume sphericity."}

markdown = [f"# {title}", finding, changes.to_markdown(), variance.to_markdown(**labels)]
markdown += [f"![{caption}]({path})" for path, caption in pictures.items()]
(papers / "experiment.md").write_text("\n\n".join(markdown), encoding="utf-8")

style = """
body { max-width: 48em; margin: 2em auto; font: 14px/1.4 sans-serif }
table { border-collapse: collapse; border-block: 1px solid; margin-block: 1em }
th, td { padding: 0.2em 0.6em; white-space: nowrap }
img { max-width: 100% }
"""
html = [f'<!doctype html><meta charset="utf-8"><title>{title}</title><style>{style}</style>']
html += [f"<h1>{title}</h1><p>{finding}</p>", changes.to_html(), variance.to_html(**labels)]
for path, caption in pictures.items():
    html.append(f'<figure><img src="{path}" alt=""><figcaption>{caption}</figcaption></figure>')
(papers / "experiment.html").write_text("\n".join(html), encoding="utf-8")
print(f"The paper is in {papers}/")
