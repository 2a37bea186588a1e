"""The classes and functions that a file may name, and the format's versions.

A name in a file never changes. When a class moves or is renamed, change only its place here. When
its fields change, raise `VERSION` and add a migration.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING, fields
from importlib import import_module
from typing import Any, TypeAlias

VERSION = 1

# Each takes a record's type name and its fields as one version wrote them, and gives those of the
# next version. Records come children first, so the values are objects of the present classes.
Migration: TypeAlias = Callable[[str, dict[str, Any]], tuple[str, dict[str, Any]]]
MIGRATIONS: dict[int, Migration] = {}

# By module: the name in the file, followed by "=Class" unless its last part is the class's name.
_TYPES = {
    "_base.call": "Call",
    "_formula.blueprint": "formula.Variable formula.Rows formula.Blueprint",
    "_formula.clocks": "formula.Clock",
    "_formula.contrasts": "formula.Coding formula.Contrast",
    "_formula.design": "formula.Part=_Part formula.ColumnPlan",
    "_formula.frame": "formula.ModelFrame",
    "_formula.syntax": """syntax.Name syntax.Constant syntax.Group syntax.Unary syntax.Chain
        syntax.Apply syntax.Formula""",
    "_formula.terms": "formula.Terms",
    "_formula.values": "value.Logical value.Matrix value.Factor value.Time value.Long",
    "_report.blocks": "block.Heading block.Lines block.Preformatted block.Table block.NamedValues",
    "_report.printable": "Report",
    "_fit.aliasing": "fit.Aliasing",
    "_fit.extended": """family.NegativeBinomial family.Tweedie=TweedieFamily family.Beta
        family.ScaledT""",
    "_fit.families": """family.Quasi=Family family.Gaussian family.InverseGaussian
        family.Gamma=GammaFamily family.Poisson family.Binomial""",
    "_fit.irls": "fit.Control",
    "_fit.least_squares": "fit.Solution",
    "_fit.links": "link.Power link.Log link.Logit link.Probit link.Cauchit link.ComplementaryLogLog",
    "_fit.response": "fit.Response",
    "_fit.variances": """variance.Power=PowerVariance variance.Binomial=BinomialVariance
        variance.NegativeBinomial=NegativeBinomialVariance""",
    "_linear.glm": "GLM",
    "_linear.glm_nb": "NegativeBinomialGLM NegativeBinomialSummary",
    "_linear.lm": "LM",
    "_linear.step_path": "step.Search step.Selection",
    "_linear.summaries": "LMSummary GLMSummary",
    "_glmnet.cross_validation": "CVGlmnet",
    "_glmnet.inputs": "glmnet.Inputs",
    "_glmnet.model": "Glmnet",
    "_glmnet.problem": "glmnet.Path",
    "_smooths.basis": "basis.Piecewise",
    "_smooths.kernels": "basis.Radial",
    "_smooths.margins": "smooth.SplineMargin smooth.RandomMargin",
    "_smooths.smooth": "smooth.Smooth",
    "_smooths.spec": "smooth.SmoothSpec smooth.MarginSpec",
    "_additive.bam": "BAM",
    "_additive.layout": "gam.Layout",
    "_additive.model": "GAM",
    "_additive.penalties": "gam.Penalty gam.Penalties",
    "_additive.posterior": "gam.Posterior gam.Smoothness",
    "_additive.summary": "GAMSummary",
    "_distributed.models": "PartitionedLM PartitionedGLM PartitionedBAM dask.Summary=ApproximateSummary",
    "_distributed.totals": "dask.Totals",
    "_cart.features": "tree.Features",
    "_cart.routing": "tree.Trees",
    "_cart.tree": "tree.Tree",
    "_trees.bagging": "Bagging",
    "_trees.boosted_model": "GBM",
    "_trees.boosting": "gbm.Boosted",
    "_trees.forest": "RandomForest",
    "_trees.forest_growth": "forest.Grown",
    "_trees.forest_results": "forest.Results",
    "_trees.losses": """loss.Gaussian loss.Quantile loss.Bernoulli loss.Multinomial loss.AdaBoost
        loss.Poisson""",
    "_trees.single_tree": "Rpart",
    "_trees.targets": "target.Mean=Target target.Rates target.Classes",
    "_trees.tree_text": "TreeSummary",
    "_svm.inputs": "svm.Inputs",
    "_svm.kernels": "svm.Points svm.Kernel",
    "_svm.machines": "svm.Settings svm.Machine",
    "_svm.model": "SVM svm.Outcome",
    "_xgboost.binning": "xgboost.Bins",
    "_xgboost.units": "xgboost.Units",
    "_xgboost.matrix": "xgboost.Encoding",
    "_xgboost.model": "XGBoost",
    "_vtreat.overlap": "vtreat.Histogram vtreat.RowSummary",
    "_vtreat.plan": "TreatmentPlan",
    "_vtreat.treatments": "vtreat.Coding vtreat.Treatment",
    "_store.stand_ins": "LeftOut Answer",
}

# Public functions that a call can hold as an argument. None has a side effect.
FUNCTIONS = frozenset(
    """gaussian binomial quasibinomial poisson quasipoisson Gamma inverse_gaussian quasi nb tw betar
    scat na_omit na_exclude na_fail na_roughfix contr_treatment contr_sum contr_helmert contr_poly
    plogis qlogis""".split()
)

PLACES = {
    name: (f"rstylemodels.{module}", title or name.rpartition(".")[2])
    for module, entries in _TYPES.items()
    for name, _, title in (entry.partition("=") for entry in entries.split())
}
_NAMES = {place: name for name, place in PLACES.items()}


def name_of(kind: type) -> str | None:
    return _NAMES.get((kind.__module__, kind.__qualname__))


def class_named(name: str) -> Any:
    module, title = PLACES[name]
    return getattr(import_module(module), title)


def field_names(kind: Any) -> list[str]:
    """Of a dataclass or a named tuple."""
    return list(kind._fields) if issubclass(kind, tuple) else [f.name for f in fields(kind)]


def defaults(kind: Any) -> dict[str, Any]:
    """What a field holds if the file was written before the field existed."""
    if issubclass(kind, tuple):
        return dict(kind._field_defaults)
    made = {f.name: f.default_factory() for f in fields(kind) if f.default_factory is not MISSING}
    return made | {f.name: f.default for f in fields(kind) if f.default is not MISSING}


def state_of(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in field_names(type(record))}


def built(kind: Any, state: dict[str, Any]) -> Any:
    """A record with exactly this state. As in unpickling, none of the class's own code runs."""
    if issubclass(kind, tuple):
        return kind(**state)
    record = object.__new__(kind)
    vars(record).update(state)
    return record
