"""A fitted elastic-net path."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, FloatArray
from rstylemodels._base.errors import choose, either, flag
from rstylemodels._base.settings import settings
from rstylemodels._base.tables import Data
from rstylemodels._core.call import Call
from rstylemodels._core.call_text import call_text
from rstylemodels._core.classes import best_codes, both_classes
from rstylemodels._core.model import Model
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import INTERCEPT
from rstylemodels._models.glmnet.arguments import read_lambdas
from rstylemodels._models.glmnet.inputs import Inputs
from rstylemodels._models.glmnet.problem import LEAST_ALPHA, Path, means
from rstylemodels._r.arguments import r_function
from rstylemodels._r.numbers import format_numbers, rounded, signif
from rstylemodels._render.blocks import BLANK, Block, Lines, Table
from rstylemodels._render.exporting import ResultTable, ResultVector
from rstylemodels._render.printable import Report, summary_digits

_ROUNDING = 1e-12  # a lambda this near an end of the path is that end


@dataclass(frozen=True, eq=False, repr=False)
class Glmnet(Model):
    inputs: Inputs
    family: str
    levels: tuple[str, ...]
    path: Path
    row_count: int

    def by_lambda(self, values: Any) -> pd.Series:
        return ResultVector(values, range(1, len(values) + 1), copy=True)

    lambda_ = property(lambda self: self.by_lambda(self.path.lambdas))
    dev_ratio = property(lambda self: self.by_lambda(self.path.explained))
    df = property(lambda self: self.by_lambda(self.path.beta.any(axis=1).sum(axis=1)))
    nulldev = property(lambda self: self.path.null_deviance)
    npasses = property(lambda self: self.path.passes)
    converged = property(lambda self: self.path.converged)
    dim = property(lambda self: (len(self.inputs.names), len(self.path.lambdas)))

    @property
    def _steps(self) -> list[str]:
        return [f"s{step}" for step in range(len(self.path.lambdas))]

    @property
    def a0(self) -> Any:
        if self.family != "multinomial":
            return ResultVector(self.path.intercepts[:, 0], self._steps, copy=True)
        return ResultTable(self.path.intercepts.T, list(self.levels), self._steps, copy=True)

    @property
    def beta(self) -> Any:
        """A column for each lambda; for a multinomial model, such a frame for each class."""
        return self._by_class([table.iloc[1:] for table in self._tables(self.path, self._steps)])

    @property
    def dfmat(self) -> pd.DataFrame | None:
        counts = np.count_nonzero(self.path.beta, axis=2).T
        return ResultTable(counts, list(self.levels), self._steps) if len(counts) > 1 else None

    def deviance(self) -> pd.Series:
        return (1 - self.dev_ratio) * self.nulldev

    def nobs(self) -> int:
        return self.row_count

    def _tables(self, path: Path, labels: list[str]) -> list[pd.DataFrame]:
        values = np.zeros((*path.intercepts.shape, len(self.inputs.names) + 1))
        values[..., 0], values[..., path.columns + 1] = path.intercepts, path.beta
        names = pd.Index([INTERCEPT, *self.inputs.names])
        return [
            ResultTable(values[:, k].T, names, labels, copy=False) for k in range(values.shape[1])
        ]

    def _by_class(self, items: list[Any]) -> Any:
        return dict(zip(self.levels, items, strict=True)) if len(items) > 1 else items[0]

    def chosen(self, s: Any) -> tuple[FloatArray, list[str]]:
        """The lambdas that `s` asks for, and R's labels for them."""
        if s is None:
            return self.path.lambdas, self._steps
        if isinstance(s, str):
            raise ValueError(f"s={s!r} needs a model from cv_glmnet(). Here s is a number.")
        lambdas = read_lambdas("s", s)
        return lambdas, [f"s={text}" for text in format_numbers(lambdas, settings.digits)]

    @property
    def path_call(self) -> Call:
        return self.call

    def _path_at(self, lambdas: FloatArray, exact: bool, again: dict[str, Any]) -> Path:
        """Interpolated where the path reaches, unless `exact`, and otherwise fitted anew."""
        again = {name: value for name, value in again.items() if value is not None}
        if flag("exact", exact):
            if np.isin(lambdas, self.path.lambdas).all():
                return self.path.at(lambdas)
            return self._refitted(lambdas, again).at(lambdas)
        if again:
            raise TypeError(f"{next(iter(again))}= is only for exact=True.")
        path, beyond = self.path, self._is_beyond(lambdas)
        if beyond.any():
            path = path.extended(self._refitted(lambdas[beyond], again))
        return path.at(lambdas)

    def _is_beyond(self, lambdas: FloatArray) -> BoolArray:
        """Above a first fit that the penalty has already emptied, nothing more changes."""
        first, last = self.path.lambdas[[0, -1]]
        below = lambdas < last * (1 - _ROUNDING)
        return below if self._starts_null else below | (lambdas > first * (1 + _ROUNDING))

    @property
    def _starts_null(self) -> bool:
        """R's own sequence starts where the lasso admits nothing, which a ridge never does."""
        arguments = self.call.arguments
        if arguments.get("lambda_") is None:
            return bool(arguments.get("alpha", 1) >= LEAST_ALPHA)
        return not self.path.beta[0].any()

    def _refitted(self, lambdas: FloatArray, again: dict[str, Any]) -> Path:
        """As R's exact=TRUE does: along the path's own lambdas and these, for warm starts."""
        if self.call.data is None and not again:
            first, last = self.path.lambdas[[0, -1]]
            raise ValueError(
                f"s={lambdas[0]:g} needs a new fit, as the path holds only certain penalties from "
                f"{first:g} to {last:g}, but this model was saved without its data. Fit it again "
                "with that penalty in lambda_, or give x= and y= with exact=True."
            )
        merged = np.union1d(lambdas, self.path.lambdas)
        path: Path = self.path_call.changed({"lambda_": merged, **again}).run().path
        if path.lambdas[-1] > lambdas.min():
            raise ValueError(
                f"the fit did not converge at s={lambdas.min():g}. Raise maxit, or use a larger s."
            )
        return path

    @r_function
    def coef(self, s: Any = None, exact: bool = False, *, x: Any = None, y: Any = None) -> Any:
        """The coefficients at each penalty of `s`, by default the whole path."""
        return self.predict(None, s, "coefficients", exact, x=x, y=y)

    @r_function
    def predict(
        self,
        newdata: Data = None,
        s: Any = None,
        type: str = "link",
        exact: bool = False,
        newoffset: Any = None,
        *,
        newx: Data = None,
        offset: Any = None,
        x: Any = None,
        y: Any = None,
    ) -> Any:
        """Predictions of type "link", "response", "class", "coefficients" or "nonzero".

        Between the path's lambdas they are interpolated, unless `exact` asks for a new fit. Beyond
        the path there is always a new fit. There is a column for each of `s`, or a Series for one.
        """
        kinds = ("link", "response", "coefficients", "nonzero", "class")
        kind = choose("type", type, kinds[: 4 + bool(self.levels)])
        lambdas, labels = self.chosen(s)
        path = self._path_at(lambdas, exact, {"x": x, "y": y})
        single = len(labels) == 1 and not np.ndim(s)
        if kind == "coefficients":
            tables = self._tables(path, labels)
            return self._by_class([table.iloc[:, 0] if single else table for table in tables])
        if kind == "nonzero":
            names = np.array(self.inputs.names, dtype=object)[path.columns]
            found = [
                [names[row != 0].tolist() for row in beta] for beta in path.beta.swapaxes(0, 1)
            ]
            return self._by_class(
                [f[0] if single else dict(zip(labels, f, strict=True)) for f in found]
            )
        new = either(newdata=newdata, newx=newx)
        shift = either(offset=offset, newoffset=newoffset)
        results = self._predictions(*self._scores(path, new, shift), kind, labels)
        return results[labels[0]] if single else results

    def _scores(self, path: Path, newdata: Data, offset: Any = None) -> tuple[Rows, FloatArray]:
        if newdata is not None:
            rows, x = self.inputs.read(self.model_frame, newdata, offset)
        elif offset is not None:
            raise ValueError("offset= needs newdata.")
        else:
            rows, x = self.model_frame, self.inputs.training_matrix(self.model_frame, self.call)
        return rows, path.scores(x) + rows.shift

    def _predictions(self, rows: Rows, scores: FloatArray, kind: str, labels: list[str]) -> Any:
        if kind == "class":
            blueprint = self.blueprint
            columns = [
                rows.classes(codes, self.levels, blueprint) for codes in best_codes(scores, axis=1)
            ]
            return pd.concat(columns, axis=1, keys=labels)
        values = means(self.family, scores) if kind == "response" else scores
        if values.shape[1] == 1:
            return rows.labelled(values[:, 0].T, labels)
        names = pd.MultiIndex.from_product([labels, self.levels])
        return rows.labelled(values.reshape(len(names), len(rows)).T, names)

    def _require_one_penalty(self) -> None:
        if len(self.chosen(None)[0]) > 1:
            raise ValueError(
                "this glmnet model is a whole path of penalties. Let cv_glmnet() choose one, or "
                "fit with a single lambda_."
            )

    def predict_response(self, newdata: Data) -> Any:
        self._require_one_penalty()
        return self.predict(newdata, type="class" if self.levels else "response")

    def class_probabilities(self, newdata: Data) -> Any:
        if not self.levels:
            return None
        self._require_one_penalty()
        chances = self.predict(newdata, type="response")
        if self.family == "multinomial":
            return chances
        return both_classes(chances, self.levels)

    @property
    def predicts_counts(self) -> bool:
        return self.family == "poisson"

    def call_blocks(self) -> list[Block]:
        return [BLANK, Lines(f"Call:  {call_text(self.call)} "), BLANK]

    def blocks(self) -> list[Block]:
        digits = summary_digits()
        columns = [
            self.df,
            np.round(100 * self.path.explained, 2),
            [signif(v, digits) for v in self.path.lambdas],
        ]
        cells = [zapped(column, 5) for column in columns]
        numbers = [str(step) for step in self.df.index]
        return [*self.call_blocks(), Table(numbers, ["Df", "%Dev", "Lambda"], cells)]

    @r_function
    def summary(self) -> Report:
        return Report(self.blocks())

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        from rstylemodels._models.glmnet.plots import plot_path

        return plot_path(self, *args, **kwargs)


def zapped(values: Any, digits: int) -> list[str]:
    """Round to `digits` of the largest value, and format."""
    values = np.asarray(values, dtype=float)
    decimals = max(0, np.floor(digits - np.log10(np.abs(values).max() or 1) + 0.5))
    return format_numbers(rounded(values, decimals), digits)
