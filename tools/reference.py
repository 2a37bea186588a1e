"""The reference, from the signatures and docstrings of the public names."""

import inspect
import re
import textwrap
from importlib import import_module

from rstylemodels._plot.dispatch import _PLOTS
from rstylemodels._store.types import PLACES, class_named

import rstylemodels
from rstylemodels._core.model import Model
from rstylemodels._render.markdown import fenced

# Each page, with its title and the subpackages whose names it holds.
TOPICS = {
    "generics": ("Generic functions", "_generics"),
    "data": ("Data and formulas", "_rdata _datasets _formula _vtreat"),
    "linear": ("Linear models and families", "_linear _glmnet _fit"),
    "additive": ("Additive models", "_additive _smooths"),
    "trees": ("Trees and boosting", "_trees _xgboost"),
    "svm": ("Support vector machines", "_svm"),
    "validation": ("Scores and validation", "_validate"),
    "plots": ("Plots", "_plot"),
    "results": ("Reporting and saving", "_tidy _documents _store _estimator"),
    "base": ("Random numbers, options and errors", "_base"),
}
_TOPIC_OF = {package: topic for topic, (_, names) in TOPICS.items() for package in names.split()}


def topic_of(item):
    return _TOPIC_OF[item.__module__.split(".")[1]]


def signature(name, function, bound=False):
    """Without annotations, most of which are Any."""
    parameters = list(inspect.signature(function).parameters.values())[bound:]
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    text = re.sub(r"<function (\w+) at \w+>", r"\1", f"{name}{bare}")
    return fenced(
        textwrap.fill(text, 80, subsequent_indent="    ", break_on_hyphens=False), "python"
    )


def description(item):
    paragraphs = (inspect.getdoc(item) or "").split("\n\n")
    return [
        fenced(text.replace("<BLANKLINE>", ""), "pycon") if text.startswith(">>>") else text
        for text in paragraphs
        if text
    ]


def entry(name, item):
    heading = [f"## {name}"] + ([] if inspect.isclass(item) else [signature(name, item)])
    return heading + description(item)


def methods(kind):
    """The generic functions that take arguments of this model's own."""
    found = {name: getattr(kind, name, None) for name in sorted(rstylemodels.__all__)}
    if kind.__name__ in _PLOTS:
        module, function = _PLOTS[kind.__name__]
        found["plot"] = getattr(import_module(f"rstylemodels._plot.{module}"), function)
    parts = [f"## Methods of {kind.__name__}"]
    for name, method in found.items():
        if hasattr(method, "__wrapped__") and len(inspect.signature(method).parameters) > 1:
            parts += [signature(f"model.{name}", method, bound=True), *description(method)]
    return parts


def reference_pages():
    """Markdown, by file name."""
    public = {
        name: getattr(rstylemodels, name) for name in sorted(rstylemodels.__all__, key=str.lower)
    }
    # Models fitted on Dask have the methods of their bases.
    saved = [name for name, (module, _) in PLACES.items() if "._distributed." not in module]
    models = [kind for kind in map(class_named, saved) if issubclass(kind, Model)]
    pages, index = {}, ["# Index", "The examples assume `from rstylemodels import *`."]
    for topic, (title, _) in TOPICS.items():
        names = [name for name, item in public.items() if topic_of(item) == topic]
        parts = [f"# {title}", *(part for name in names for part in entry(name, public[name]))]
        parts += [part for kind in models if topic_of(kind) == topic for part in methods(kind)]
        pages[f"{topic}.md"] = "\n\n".join(parts) + "\n"
        index += [f"## {title}", ", ".join(f"[`{n}`]({topic}.md#{n.lower()})" for n in names)]
    return pages | {"index.md": "\n\n".join(index) + "\n"}
