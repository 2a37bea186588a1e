"""Any model function as a scikit-learn estimator. Only scikit-learn's own calls import it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.errors import choose, counted, listing, warn
from rstylemodels._base.tables import as_frame, is_sparse, is_table, one_per_row
from rstylemodels._formula.parser import parse_formula
from rstylemodels._formula.syntax import Name, Node, quoted
from rstylemodels._formula.values import Factor, label_of, to_factor, to_vector

_MODES = ("classification", "regression")
_SAYS_CLASSES = re.compile(
    r"(?:quasi)?binomial|class|(?:c|nu)-class|bernoulli|adaboost|multi|binary"
)
_SAYS_WHICH = ("family", "method", "type", "distribution", "objective")


def as_estimator(
    function: Callable[..., Any], formula: str = "y ~ .", *, mode: str | None = None, **options: Any
) -> Estimator:
    """``function(formula, data, **options)`` for scikit-learn's pipelines and searches.

    `formula` and every option are parameters to search over. An array's columns are ``x0``,
    ``x1``, and so on. ``mode="classification"`` says that `y` holds classes, where the options
    don't: scikit-learn stratifies its folds only if it knows that before the fit.

    >>> from sklearn.model_selection import GridSearchCV
    >>> iris = data("iris")
    >>> tree = as_estimator(rpart, "Species ~ .", method="class")
    >>> search = GridSearchCV(tree, {"maxdepth": [1, 2]})
    >>> search.fit(iris.drop(columns="Species"), iris["Species"]).best_params_
    {'maxdepth': 2}
    """
    if not callable(function):
        raise TypeError(
            f"as_estimator() needs a function such as gam, not {type(function).__name__}."
        )
    return Estimator(function, formula, mode, **options)


class NotFittedError(ValueError, AttributeError):
    """It has the bases of scikit-learn's error of that name."""


class Estimator:
    """After `fit`, ``model_`` is the model itself."""

    def __init__(
        self, function: Callable[..., Any], formula: str, mode: str | None = None, **options: Any
    ) -> None:
        self.function, self.formula, self.mode, self.options = function, formula, mode, options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {
            "function": self.function,
            "formula": self.formula,
            "mode": self.mode,
        } | self.options

    def set_params(self, **params: Any) -> Estimator:
        """The model function itself refuses an option that it doesn't know."""
        self.options = self.get_params() | params
        self.function, self.formula, self.mode = map(
            self.options.pop, ("function", "formula", "mode")
        )
        return self

    def __repr__(self) -> str:
        options = ({"mode": self.mode} if self.mode else {}) | self.options
        shown = [f"{name}={getattr(v, '__name__', None) or repr(v)}" for name, v in options.items()]
        title = getattr(self.function, "__name__", "function")
        return f"as_estimator({', '.join([title, repr(self.formula), *shown])})"

    @property
    def _declared(self) -> str | None:
        """The mode, as far as it is known before the fit."""
        if self.mode is not None:
            return choose("mode", self.mode, _MODES)
        options = {**(self.options.get("params") or {}), **self.options}
        for given in filter(None, map(options.get, _SAYS_WHICH)):
            word = getattr(given, "family", getattr(given, "__name__", given))
            if _SAYS_CLASSES.match(str(word).lower()):
                return "classification"
        response = parse_formula(self.formula).response
        return "classification" if response and _is_factor_call(response) else None

    @property
    def _estimator_type(self) -> str | None:
        if "model_" in vars(self):
            return "classifier" if "classes_" in vars(self) else "regressor"
        return {"classification": "classifier", "regression": "regressor"}.get(self._declared or "")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        kind = self._estimator_type
        return Tags(
            estimator_type=kind,
            target_tags=TargetTags(required=False),
            classifier_tags=ClassifierTags() if kind == "classifier" else None,
            regressor_tags=RegressorTags() if kind == "regressor" else None,
            input_tags=InputTags(allow_nan=True, string=True, categorical=True, sparse=True),
        )

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Estimator:
        """`y` is the response. Without it, the formula's left side is read from `X`."""
        options = self.options | (
            {} if sample_weight is None else {"weights": np.asarray(sample_weight)}
        )
        parsed, table, classes = parse_formula(self.formula), _table(X), None
        if y is not None:
            y, classes = self._target(y, pd.RangeIndex(table.shape[0]))
        if is_sparse(table):
            if y is None or parsed.predictors.text != ".":
                raise ValueError("a sparse X has no names, so it needs y and the formula 'y ~ .'.")
            model = self.function(x=table, y=y, **options)
        elif y is None:
            model = self.function(self.formula, data=table, **options)
        else:
            name = _response_name(parsed.response, table)
            formula = f"{quoted(name)} ~ {parsed.predictors.text}"
            model = self.function(formula, data=table.assign(**{name: y}), **options)
        self._keep(model, table, classes)
        return self

    def _target(self, y: Any, index: pd.Index) -> tuple[Any, Any]:
        """As scikit-learn does, this takes `y` by position. Classes become a factor."""
        values = y.array if isinstance(y, pd.Series) else np.asarray(y)
        values = one_per_row(values[:, 0] if values.shape[1:] == (1,) else values, index, "y")
        declared = self._declared
        if values.dtype.kind in "fiu":
            is_shares = self.mode is None and not (values.dropna() % 1 == 0).all()
            if declared != "classification" or is_shares:
                return values.array, None
        elif declared == "regression":
            return values.to_numpy(dtype=float, na_value=np.nan), None
        classes = np.unique(np.asarray(values.dropna().tolist()))
        return pd.Categorical(values.astype(object), classes), classes

    def _keep(self, model: Any, table: Any, classes: Any) -> None:
        for name in ("classes_", "feature_names_in_"):
            vars(self).pop(name, None)
        self.model_, self.n_features_in_ = model, table.shape[1]
        if not is_sparse(table):
            self.feature_names_in_ = np.asarray(table.columns.astype(str), dtype=object)
        if classes is None and model.model_frame is not None:
            guess = model.best_guess(table[:0] if is_sparse(table) else table.iloc[:0])
            if isinstance(guess.dtype, pd.CategoricalDtype):
                classes = np.asarray(guess.cat.categories, dtype=object)
        if classes is not None:
            self.classes_ = classes

    def _new(self, X: Any) -> Any:
        if "model_" not in vars(self):
            raise NotFittedError("call fit() first.")
        if is_table(X) or is_sparse(X) or "feature_names_in_" not in vars(self):
            return _table(X)
        if np.shape(X)[1:] != (self.n_features_in_,):
            width = counted(self.n_features_in_, "column")
            raise ValueError(f"X has shape {np.shape(X)}, but the fit had {width}.")
        return pd.DataFrame(X, copy=False).set_axis(self.feature_names_in_, axis=1)

    def _by_class(self, table: pd.DataFrame) -> Any:
        return table[list(map(label_of, self.classes_))].to_numpy(dtype=float)

    def predict(self, X: Any) -> Any:
        """Classes, or numbers on the response's scale."""
        rows = self._new(X)
        guess = self.model_.best_guess(rows)
        if "classes_" not in vars(self):
            return guess.to_numpy()
        places = pd.Index(list(map(label_of, self.classes_))).get_indexer(guess.astype(object))
        return (
            self.classes_[places]
            if places.min(initial=0) >= 0
            else np.append(self.classes_.astype(object), np.nan)[places]
        )

    def _scores(self, X: Any, kind: str) -> Any:
        rows = self._new(X)
        if (table := getattr(self.model_, kind)(rows)) is None:
            raise ValueError("this model gives no probabilities.")
        return self._by_class(table)

    @property
    def predict_proba(self) -> Callable[[Any], Any]:
        """A column for each of ``classes_``. scikit-learn asks whether this exists."""
        is_svm = getattr(self.function, "__name__", "") == "svm"
        if self._estimator_type == "regressor" or (is_svm and not self.options.get("probability")):
            raise AttributeError(
                "predict_proba needs a classifier; for svm, with probability=True."
            )

        def predict_proba(X: Any) -> Any:
            return self._scores(X, "class_probabilities")

        return predict_proba

    @property
    def decision_function(self) -> Callable[[Any], Any]:
        """Scores that rank the rows, for a classifier that gives no probabilities."""
        if self._estimator_type == "regressor" or hasattr(self, "predict_proba"):
            raise AttributeError(
                "decision_function is only for a classifier without probabilities."
            )

        def decision_function(X: Any) -> Any:
            scores = self._scores(X, "class_scores")
            return scores[:, 1] if scores.shape[1] == 2 else scores

        return decision_function

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy, or R-squared."""
        from sklearn.metrics import accuracy_score, r2_score

        guess, is_classifier = self.predict(X), "classes_" in vars(self)
        if y is None:
            value = self.model_.model_frame.blueprint.response(self._new(X))
            by_label = is_classifier or isinstance(value, Factor)
            y = to_factor(value).labels() if by_label else to_vector(value)
        if not is_classifier:
            return float(r2_score(y, guess, sample_weight=sample_weight))
        truth, guess = (list(map(label_of, np.ravel(values))) for values in (y, guess))
        unseen = set(truth) - set(map(label_of, self.classes_))
        if unseen and self._declared is None:
            warn(
                f"the fit saw no row of class {listing(sorted(unseen))}. Give as_estimator() "
                "mode='classification', so that scikit-learn stratifies its folds."
            )
        return float(accuracy_score(truth, guess, sample_weight=sample_weight))


def _table(X: Any) -> Any:
    if is_sparse(X):
        return X.tocsr()
    if is_table(X):
        return as_frame(X, "X")
    return pd.DataFrame(X).rename(columns=lambda j: f"x{j}" if isinstance(j, int) else j)


def _is_factor_call(node: Node) -> bool:
    return node.is_call("factor", "as.factor") and len(node.children) == 1


def _response_name(node: Node | None, table: pd.DataFrame) -> str:
    if node is None:
        return ".y" if "y" in table else "y"
    inner = node.children[0] if _is_factor_call(node) else node
    if not isinstance(inner, Name):
        raise ValueError(
            f"predictions of {node.text} would be scored against y itself. Name a plain response, "
            "and transform y first or use scikit-learn's TransformedTargetRegressor."
        )
    return inner.name
