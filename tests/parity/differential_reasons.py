"""The deliberate and unavoidable differences from R, each recognised by its cause.

Where it can, a reason proves itself: it puts to R a question without the cause, and our answers to the
first question must then agree. Otherwise it shows the cause, and sets aside only what that can reach.
docs/differences.md lists them all.
"""

from __future__ import annotations

import json
import re

import differential_gams as gams
import differential_general as general
import differential_rounding as rounding
import differential_trees as trees
from differential_sides import FIT, KILLED
from differential_trial import Trial

# Each takes what the earlier ones leave, and gives a trial without its cause, or None.
REASONS = [
    ("model_matrix lm glm", general.missing_in_poly, "poly with missing values"),
    ("lm glm gam rpart", general.untyped_column, "a new column with no values has no type"),
    ("lm glm gam rpart", general.zero_weights, "rows of zero weight count for nothing"),
    ("glm", general.tiny_deviance, "R's glm stops early in tiny units"),
    ("glm", general.runaway_fit, "R's iterations run off"),
    ("glm gam", general.runaway_null_model, "R's iterations run off in a smaller model"),
    ("lm glm", general.no_coefficient, "a model with no coefficient predicts the new rows"),
    ("gam", gams.offset_argument, "offset= applies at prediction"),
    ("lm glm", general.dropped_contrasts, "C() keeps its contrasts when levels are dropped"),
    ("lm glm", general.learned_transforms, "transforms use what training learned"),
    ("lm glm", general.missing_but_aliased, "a missing value in an aliased column"),
    ("model_matrix lm glm gam", rounding.exact_contrasts, "polynomial contrasts hold exact zeros"),
    ("model_matrix", rounding.exact_polynomials, "poly holds exact zeros"),
    ("model_matrix", general.no_columns, "a matrix with no columns has no values to record"),
    ("rpart", trees.empty_rows, "a tree drops rows with no predictor, weighted or not"),
    ("rpart", trees.absent_classes, "a tree keeps every declared class"),
    ("rpart", trees.second_surrogate, "maxsurrogate=2 keeps two surrogates"),
    ("rpart", trees.no_split, "a tree with no split has its xerror"),
    ("rpart", trees.constant_response, "a tree of a constant response has a summary"),
    ("rpart", trees.stranded_rows, "held-out rows that no rule can send are scored as in predict"),
    ("rpart", trees.longer_cuts, "a cut has the digits that keep each row on its side"),
    ("rpart", trees.tied_classes, "classes that tie"),
    ("rpart", trees.tied_variables, "variables that tie"),
    ("rpart", trees.tied_splits, "splits that tie"),
    ("rpart", trees.tied_in_folds, "splits that tie in a fold"),
    ("rpart", trees.tied_complexities, "complexities that tie"),
    ("rpart", trees.tied_levels, "levels whose means tie"),
    ("rpart", trees.tied_importances, "importances that tie"),
    ("rpart", trees.missed_pure_splits, "R passes over a split with a pure son"),
    ("rpart", trees.pure_nodes, "a pure node's deviance is rounding"),
    ("rpart", trees.zero_means, "a node's mean is zero but for rounding"),
    ("lm glm", general.not_nested, "models that are not nested get no test"),
    ("lm glm", rounding.huge_offset, "an offset that dwarfs the response"),
    ("lm glm", rounding.perfect_fit, "a perfect fit leaves only rounding"),
    ("lm glm", rounding.zero_residuals, "residuals that are zero but for rounding"),
    ("lm glm", rounding.zero_estimates, "estimates that are zero but for rounding"),
    ("lm glm", rounding.zero_change, "terms that explain nothing but rounding"),
    ("lm glm gam rpart", general.row_labels, "results keep their rows' labels"),
    ("gam", gams.units, "gam does not depend on the units"),
    ("gam", gams.symmetric_values, "a thin plate smooth of symmetric values"),
    ("gam", gams.other_smoothness, "gam's search ends elsewhere, at a score as good as mgcv's"),
    ("glm gam", general.separation, "separation: no estimate exists"),
    ("glm", general.runaway_submodel, "R's iterations run off in a smaller model"),
    ("gam", gams.no_minimum, "gam warns that its score has no clear minimum"),
    ("gam", gams.aliased_smooths, "aliased terms of a gam share their effect otherwise"),
    ("gam", gams.wide_gam, "a gam with more coefficients than rows"),
    ("gam", gams.shrunk_away, "the test of a smooth shrunk to nothing"),
    ("gam", gams.far_tail, "a smooth's p-value below 2e-5"),
    ("gam", gams.repeated_eigenvalues, "a smooth's test with repeated eigenvalues"),
    ("glm gam", rounding.unstable, "R's own answer changes with the last bits of the data"),
    ("lm glm gam rpart", rounding.halfway, "a number halfway between two printed ones"),
]  # fmt: skip

# Our refusals: the message, the reason, and what R must find true of its own fit to the same rows.
REFUSALS = [
    (
        r"has only one class",
        "a response with one class is refused",
        "length(unique(m$y[.weights(m) > 0])) == 1",
    ),
    (
        r"factor (.*) has new levels? ['\"]?([^'\"]+)",
        "a level without training rows is refused",
        "!({2} %in% .counted(m, {1}))",
    ),
    (r"no usable rows", "no usable rows", "!any(.weights(m) > 0)"),
    (r"Add na.rm", "a summary of missing values is refused", "anyNA(d$p)"),
    (
        r"knots must lie within",
        "knots outside the data are refused",
        "all(d$z >= 0.25, na.rm = TRUE) || all(d$z <= 0.25, na.rm = TRUE)",
    ),
    (
        r"contrasts names '(\w+)'",
        "contrasts for a factor outside the model are refused",
        "!({1} %in% names(if (is.list(m)) m$contrasts else attr(m, 'contrasts')))",
    ),
    (
        r"needs more rows than",
        "a gam with no residual degrees of freedom is refused",
        "sum(.weights(m) > 0) <= .unpenalised(m)",
    ),
    (
        r"k is (\d+), but (\S+) has \d+ distinct",
        "rows of zero weight count for nothing",
        "length(unique(.counted(m, {2}))) < as.numeric({1})",
    ),
    (
        r"infinite",
        "an infinite value is refused",
        "any(is.infinite(if (is.list(m)) model.matrix(m) else m))",
    ),
]


def _refusal(trial: Trial, problem: str) -> str | None:
    if problem == f"R stops: {KILLED}":
        return "R crashes"
    for pattern, name, claim in REFUSALS:
        if found := re.match(f"refused here: .*?{pattern}", problem):
            quoted = map(json.dumps, found.groups())
            return name if trial.holds(claim.format(None, *quoted)) else None
    return None


def explain(trial: Trial) -> tuple[list[str], dict[str, str]]:
    """The reasons that changed what disagrees, and the disagreements that remain."""
    names, trial = [], trial.banked()
    for models, apply, name in REASONS:
        applies = trial.case.model in models.split() and "model" in trial.mine[FIT]
        if applies and trial.problems and (after := apply(trial)):
            names += [name] * (after.problems != trial.problems)
            trial = after.banked()
    remaining = {}
    for check, problem in trial.problems.items():
        if name := _refusal(trial, problem):
            names.append(name)
        else:
            remaining[check] = problem
    return list(dict.fromkeys(names)), remaining
