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
    parameters = [
        ("cost", model.cost, model.type == "C-classification" or model.is_regression),
        ("degree", model.degree, model.kernel == "polynomial"),
        ("gamma", model.gamma, model.type not in ("C-classification", "nu-regression")),
        ("coef.0", model.coef0, model.kernel in ("polynomial", "sigmoid")),
        ("nu", model.nu, model.type.startswith(("nu", "one"))),
        ("epsilon", model.epsilon, model.type == "eps-regression"),
    ]
    facts = {"SVM-Type": model.type, "SVM-Kernel": model.kernel}
    facts |= {name: _numbers([value]) for name, value, is_shown in parameters if is_shown}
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
    if (scores := model.cross_validation) is None:
        return [*blocks, BLANK]
    total, by_fold = _numbers([scores.total]), _numbers(scores.by_fold)
    text = f"Total Accuracy: {total} \nSingle Accuracies:\n {by_fold} "
    if scores.squared_correlation is not None:
        text = (
            f"Total Mean Squared Error: {total} \n"
            f"Squared Correlation Coefficient: {_numbers([scores.squared_correlation])} \n"
            f"Mean Squared Errors:\n {by_fold} "
        )
    title = Heading(f"{len(scores.by_fold)}-fold cross-validation on training data:")
    return [*blocks, BLANK, title, BLANK, Lines(text), BLANK]
