import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

import rstylemodels as r
from rstylemodels._models.svm import machines, solver


def plain_kernel(kernel, x):
    if kernel.name == "radial":
        return np.exp(-kernel.gamma * cdist(x, x, "sqeuclidean"))
    inner = kernel.gamma * x @ x.T + kernel.coef0
    return {"linear": x @ x.T, "polynomial": inner**kernel.degree, "sigmoid": np.tanh(inner)}[
        kernel.name
    ]


@pytest.mark.parametrize(
    ("count", "badly_scaled"), [(150, False), (150, True), (1700, False), (1700, True)]
)
@pytest.mark.parametrize("kernel", ["linear", "polynomial", "radial", "sigmoid"])
@pytest.mark.parametrize("kind", machines.TYPES)
def test_the_optimality_conditions_hold_in_float64(monkeypatch, kind, kernel, count, badly_scaled):
    rng, problems = np.random.default_rng(count), []
    x = rng.normal(size=(count, 4))
    y = x[:, 0] + np.sin(2 * x[:, 1]) + rng.normal(0, 0.3, count)
    if badly_scaled:
        x = x * [30, 1, 1e-3, 5] + [0, 0, 1e6 if kernel == "radial" else 20, 0]

    def spy(dual, tolerance):
        gram = plain_kernel(dual.kernel, dual.points.x)[np.ix_(dual.rows, dual.rows)]
        problems.append((dual, gram, dual.gradient + gram @ dual.beta, dual.beta.copy()))
        return solver.solve(dual, tolerance)

    monkeypatch.setattr(machines, "solve", spy)
    response = {"one": None, "C-c": y > 0, "nu-c": y > 0}.get(
        kind[:3], y > 0 if kind.startswith("nu-c") else y
    )
    gamma = 1e-3 if badly_scaled and kernel != "radial" else 0.2
    assert r.svm(
        x, response, type=kind, kernel=kernel, gamma=gamma, scale=not badly_scaled, cost=0.1
    ).converged
    [(dual, gram, gains, start)] = problems
    slopes, (low, high) = gains - gram @ dual.beta, dual.bounds
    assert np.all((low <= dual.beta) & (dual.beta <= high))
    for group in dual.groups():
        assert dual.beta[group].sum() == pytest.approx(start[group].sum(), abs=1e-9)
        assert (
            slopes[group][(dual.beta < high)[group]].max()
            - slopes[group][(dual.beta > low)[group]].min()
            < 1.001e-3
        )


def test_a_large_fit_agrees_with_libsvm():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 6))
    y = np.digitize(x[:, 0] * x[:, 1] + rng.normal(0, 0.3, 5000), [-0.3, 0.3])
    y[:3] = 0, 1, 2
    ours = r.svm(x, pd.Categorical(y), scale=False, class_weights={1: 3})
    theirs = SVC(gamma="auto", class_weight={1: 3}, decision_function_shape="ovo").fit(x, y)
    assert_allclose(ours.predict(x, decision_values=True), theirs.decision_function(x), atol=5e-3)


def test_sparse_and_dense_agree():
    rng = np.random.default_rng(1)
    x = sparse.csr_array(rng.uniform(size=(300, 40)) * (rng.uniform(size=(300, 40)) < 0.2))
    dense = x.toarray()
    y = dense[:, :9].sum(axis=1) > 0.8
    models = r.svm(x, y, tolerance=1e-7), r.svm(dense, y, scale=False, tolerance=1e-7)
    for model in models:
        for inputs in (x.tocsc(), dense):
            assert_allclose(
                model.predict(inputs, type="decision"), models[1].decision_values, atol=1e-5
            )
    assert sparse.issparse(models[0].SV)
    with pytest.raises(ValueError, match="needs 40 columns"):
        models[0].predict(dense[:, :5])


def test_probabilities_are_in_level_order_and_decisions_as_first_seen():
    iris = r.data("iris")[::-1]
    model = r.svm("Species ~ .", iris, probability=True)
    chances = model.predict(iris, probability=True)
    assert list(chances) == ["setosa", "versicolor", "virginica"]
    assert next(iter(model.decision_values)) == "virginica/versicolor"
    assert_allclose(chances.sum(axis=1), 1)
    assert (chances.idxmax(axis=1) == iris["Species"]).mean() > 0.95
    assert_allclose(chances.loc[1], [0.98, 0.011, 0.009], atol=0.01)  # R's, for any folds
    assert model.predict(iris.assign(**{"Petal.Width": np.nan}), type="prob").isna().all(axis=None)


def test_only_a_constant_column_goes_unscaled(d):
    with_constant = r.svm("y ~ x + z + c", d.assign(c=7.0), gamma=0.5)
    assert_allclose(with_constant.fitted, r.svm("y ~ x + z", d).fitted, atol=1e-9)
    assert_array_equal(with_constant.SV["c"], 7)


def test_missing_rows_and_fitted_false(d):
    holes = d.assign(x=d["x"].mask(d["w"] == 1))
    model = r.svm("won ~ x + z", holes, fitted=False)
    assert model.fitted is None
    assert model.predict(holes).isna().equals(holes["x"].isna().rename(None))


def test_reaching_the_limit_says_what_to_change(d, monkeypatch):
    monkeypatch.setattr(solver, "MOST_STEPS", 1)
    with pytest.warns(r.ModelWarning, match="Scale the data, lower cost"):
        assert not r.svm(
            "won ~ I(1e4 * x) + I(1e4 * z)", d, kernel="linear", scale=False, cost=1e6
        ).converged


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("I(z > 1.5) ~ x", {"type": "nu-class"}, r"infeasible: class 'TRUE'.*at most 0\.\d+"),
        ("I(x > 0) ~ z", {}, "only one class"),
        ("g ~ x", {"class_weights": {"Bee": 2}}, "mean 'bee'"),
        ("g ~ x", {"cost": 0}, "cost must be above 0"),
        ("g ~ x", {"cross": 1}, "at least 2"),
        ("g ~ x", {"type": "eps"}, "needs numbers"),
        ("g ~ I(1e9 * x)", {"kernel": "poly", "degree": 40, "scale": False}, "kernel overflowed"),
    ],
)
def test_a_mistake_is_explained(d, formula, options, message):
    with pytest.raises(ValueError, match=message):
        r.svm(formula, d, **options)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_the_plot_takes_times_and_a_class_without_rows(d, zone):
    times = pd.date_range("2011-01-01", periods=len(d), freq="10D", tz=zone)
    late = pd.Categorical(np.where(times.year > 2012, "late", "early"), ["no", "early", "late"])
    model = r.svm("late ~ t + x + I(g == 'ant')", d.assign(t=times, late=late), kernel="linear")
    ax = model.plot(formula="x ~ t", grid=20)
    assert ax.images[0].get_array()[10, [0, -1]].tolist() == [1, 2]
    assert all(label.get_text().startswith("201") for label in ax.get_xticklabels()[1:-1])


@pytest.mark.parametrize("formula", ["Species ~ .", "Sepal.Width ~ ."])
def test_a_lean_model_keeps_its_figures_but_not_its_rows_labels(tmp_path, formula):
    r.set_seed(1)
    model = r.svm(formula, r.data("iris").rename(index="flower {}".format), cross=3)
    r.save_model(model, path := tmp_path / "svm.zip", keep_data=False)
    lean = r.load_model(path)
    assert repr(lean.summary()) == repr(model.summary())
    assert lean.glance().equals(model.glance())
    assert lean.tidy()["estimate"].equals(model.tidy()["estimate"])
    assert b"flower" not in path.read_bytes()
