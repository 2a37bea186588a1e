import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from numpy.testing import assert_allclose
from sklearn import metrics

import rstylemodels as r

ODD = r"$\oops{$"  # mathematics that can't be typeset


def drawn(axes):
    first = np.ravel(axes)[0]
    first.figure.canvas.draw()
    return first


def test_the_paths_and_the_validation_curve(d):
    model = r.cv_glmnet(d[["x", "z"]].rename(columns={"z": ODD}), d["y"])
    ax = drawn(r.plot(model.glmnet_fit, label=True))
    assert_allclose(
        ax.collections[0].get_segments()[1], np.c_[-np.log(model.lambda_), model.beta.loc[ODD]]
    )
    ax = drawn(r.plot(model, sign_lambda=1))
    assert_allclose(
        [line.get_xdata()[0] for line in ax.lines[-2:]],
        np.log([model.lambda_min, model.lambda_1se]),
    )
    assert len(r.plot(r.glmnet("g ~ x + y", d, "multinomial"), xvar="dev")) == 3


def test_roc_curves_share_a_panel(d):
    ax = r.plot(r.roc(d["won"], d["y"]), label=ODD)
    curve = r.roc(d["won"], d["z"])
    drawn(r.plot(curve, label="z", ax=ax))
    assert_allclose(ax.lines[-1].get_xydata(), np.c_[curve.specificities, curve.sensitivities])
    assert len(ax.get_legend().get_texts()) == 2


def test_precision_and_calibration_show_the_right_numbers(d):
    chance = (d["y"].rank() // 40 + 0.5) / 4
    legend = r.plot_precision_recall(d["won"], chance).get_legend()
    assert (
        f"{metrics.average_precision_score(d['won'], chance):.3f}"
        in legend.get_texts()[0].get_text()
    )
    assert_allclose(
        r.plot_calibration(d["won"], chance).lines[0].get_ydata(), d["won"].groupby(chance).mean()
    )


def test_names_stay_text(d):
    rows = d.assign(g=d["g"].replace("ant", ODD), kind=np.where(d["won"], ODD + "!", "$"))
    rows = rows[["x", "z", "g", "kind"]].rename(columns={"x": "$x^$"})
    model = r.rpart("kind ~ .", rows, cp=0)
    for result in (
        r.compare_models({ODD: model}, rows),
        r.cross_validate(model, k=3),
        r.validation_curve(model, k=3, cp={ODD: 0.1, "b": 0.01}),
        r.learning_curve(model, k=3),
        r.confusionMatrix(model.predict_response(rows), rows["kind"], dnn=[ODD, ODD]),
        r.permutation_importance(model, rows),
        *(
            r.partial_dependence(model, names, grid=3)
            for names in ("g", "$x^$", ["g", "z"], ["$x^$", "z"])
        ),
    ):
        assert drawn(r.plot(result)).has_data()
    for plot in (r.plot_calibration, r.plot_precision_recall):
        assert drawn(plot({ODD: model}, rows)).has_data()
    assert drawn(r.plot_boundary(model, formula="z ~ `$x^$`", grid=5)).get_xlabel() == "$x^$"


def test_a_boundary_of_many_inputs_needs_two_named(d):
    model = r.glm("won ~ log(x) + z + g", "binomial", d)
    with pytest.raises(ValueError, match="formula='a ~ b'"):
        r.plot_boundary(model)
    ant, bee = (r.plot_boundary(model, d, "z ~ x", {"g": g}, grid=20) for g in ("ant", "bee"))
    assert ant.images[0].get_array().sum() < bee.images[0].get_array().sum()


DAYS = pd.date_range("2024-03-01", periods=150)


@pytest.mark.parametrize("times", [DAYS, DAYS.tz_localize("UTC"), DAYS.date])
def test_dates_are_dates_on_an_axis(d, times):
    d["t"] = times
    line, tree = r.lm("y ~ t + x", d), r.rpart("won ~ t + x", d)
    axes = [
        r.plot(r.partial_dependence(line, "t")).xaxis,
        r.plot(r.partial_dependence(line, ["x", "t"], grid=5)).yaxis,
        r.plot_boundary(tree, formula="x ~ t", grid=10).xaxis,
        r.plot_boundary(tree, formula="t ~ x", grid=10, ylim=["2024-03-01", "2024-08-01"]).yaxis,
    ]
    for axis in axes:
        assert "May" in [label.get_text() for label in axis.get_ticklabels()]
        assert dates.num2date(np.mean(axis.get_view_interval())).strftime("%Y-%m") == "2024-05"
