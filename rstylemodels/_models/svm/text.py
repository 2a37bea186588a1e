"""R's printed text for a support vector machine."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rstylemodels._base.settings import settings
from rstylemodels._core.call_text import call_blocks
from rstylemodels._r.numbers import format_number
from rstylemodels._render.blocks import BLANK, Block, Heading, Lines, Preformatted

if TYPE_CHECKING:
    from rstylemodels._models.svm.model import SVM


def _numbers(values: Iterable[float]) -> str:
    return " ".join(format_number(value, settings.digits) for value in values)


def model_blocks(model: SVM) -> list[Block]:
    shown = {
        "cost": model.type == "C-classification" or model.is_regression,
        "degree": model.kernel == "polynomial",
        "gamma": model.type in ("nu-classification", "one-classification", "eps-regression"),
        "coef0": model.kernel in ("polynomial", "sigmoid"),
        "nu": model.type.startswith(("nu", "one")),
        "epsilon": model.type == "eps-regression",
    }
    facts = {"SVM-Type": model.type, "SVM-Kernel": model.kernel}
    facts |= {
        name.replace("0", ".0"): _numbers([getattr(model, name)]) for name in shown if shown[name]
    }
    table = Preformatted("\n".join(f"{name:>11}:  {value} " for name, value in facts.items()))
    blocks = [*call_blocks(model.call), BLANK, Heading("Parameters:"), table, BLANK]
    if model.type == "eps-regression":
        blocks += (
            [] if model.sigma is None else [Lines(f"Sigma:  {_numbers([model.sigma])} "), BLANK]
        )
        blocks += [BLANK]
    return [*blocks, Lines(f"Number of Support Vectors:  {model.tot_nSV}"), BLANK]


def summary_blocks(model: SVM) -> list[Block]:
    blocks = model_blocks(model)
    if model.levels:
        blocks += [Lines(f" ( {_numbers(model.nSV)} )"), BLANK, BLANK]
        blocks += [
            Lines(f"Number of Classes:  {len(model.nSV)} \n\nLevels: \n {' '.join(model.levels)}")
        ]
    elif model.is_regression:
        blocks += [BLANK]
    else:
        blocks += [BLANK, BLANK, BLANK, Lines("Number of Classes: 1")]
    if model.held_out is None:
        return [*blocks, BLANK]
    if model.is_regression:
        text = f"Total Mean Squared Error: {_numbers([model.tot_MSE])} \n"
        text += f"Squared Correlation Coefficient: {_numbers([model.scorrcoeff or 0])} \n"
        text += f"Mean Squared Errors:\n {_numbers(model.MSE)} "
    else:
        text = f"Total Accuracy: {_numbers([model.tot_accuracy])} \n"
        text += f"Single Accuracies:\n {_numbers(model.accuracies)} "
    title = Heading(f"{model.held_out[1].max() + 1}-fold cross-validation on training data:")
    return [*blocks, BLANK, title, BLANK, Lines(text), BLANK]
