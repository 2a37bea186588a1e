import numpy as np
import pytest
from scipy import sparse

import rstylemodels as r


@pytest.mark.parametrize(
    ("method", "formula", "options"),
    [
        (r.lm, "y ~ x + g", {"weights": np.arange(1, 151)}),
        (r.glm, "won ~ z", {"family": r.binomial}),
        (r.gam, "y ~ s(x)", {"ranges": {"sp": [0.01, 100]}}),
        (r.rpart, "g ~ y + x", {"ranges": {"cp": [0.01, 0.3]}}),
        (r.randomForest, "won ~ x + z", {"ranges": {"mtry": [1, 2]}, "ntree": 10}),
        (r.bagging, "y ~ x", {"nbagg": 3}),
    ],
)
def test_any_model_is_tuned_alike_on_any_number_of_threads(d, method, formula, options):
    tables = []
    for threads in (1, 3):
        old = r.options(threads=threads)
        r.set_seed(2)
        tuned = r.tune(method, formula, data=d, tunecontrol=r.tune_control(cross=3), **options)
        r.options(**old)
        tables.append(tuned.performances)
    assert tables[0].equals(tables[1])
    assert 0 < tuned.best_performance == tables[0]["error"].min() < 1
    assert tuned.best_model.nobs() == len(d)


def test_errors_are_those_of_rows_held_out(d):
    tuned = r.tune(
        r.lm,
        "log(x) ~ poly(y, 2)",
        data=d,
        tunecontrol={"error_fun": lambda a, b: (a - b).abs().max()},
    )
    guesses = [
        r.lm("log(x) ~ poly(y, 2)", d.loc[rows]).predict(d.drop(rows)) for rows in tuned.train_ind
    ]
    assert tuned.best_performance == pytest.approx(
        np.mean([(np.log(d["x"]) - g).abs().max() for g in guesses])
    )


def test_a_validation_set_sparse_input_and_random_search(d):
    x, control = (
        sparse.csr_array(d[["x", "z"]].to_numpy()),
        r.tune_control(sampling="fix", random=2),
    )
    tuned = r.tune_svm(
        x[:100],
        d["y"][:100],
        validation_x=x[100:],
        validation_y=d["y"][100:],
        cost=[1, 2, 4],
        tunecontrol=control,
    )
    errors = tuned.best_model.predict(x[100:]).to_numpy() - d["y"][100:]
    assert tuned.best_performance == pytest.approx(np.mean(errors**2), rel=1e-2)
    assert len(tuned.performances) == 2


def test_a_rare_level_is_reported_and_not_fatal(d):
    d.loc["r0", "g"] = "doe"
    with pytest.warns(r.ModelWarning, match="1 held-out row had"):
        assert np.isfinite(r.tune(r.svm, "y ~ x + g", data=d).best_performance)


def test_a_misspelt_range_is_named(d):
    with pytest.raises(TypeError, match="mean 'cost'"):
        r.tune(r.svm, "y ~ x", data=d, ranges={"costs": [1]})


def _tuned_error(method, formula, **options):
    r.set_seed(3)
    return r.tune(method, formula, **options).best_performance


def test_a_vector_offset_is_used_for_the_held_out_rows_too():
    cars = r.data("mtcars")
    by_vector = _tuned_error(r.lm, "mpg ~ hp", data=cars, offset=cars["wt"])
    assert by_vector == pytest.approx(_tuned_error(r.lm, "mpg ~ hp + offset(wt)", data=cars))


def test_a_subset_of_row_labels_is_the_same_as_its_mask():
    cars = r.data("mtcars")
    mask = (cars["cyl"] > 4).to_numpy()
    by_labels = _tuned_error(r.lm, "mpg ~ hp", data=cars, subset=cars.index[mask])
    assert by_labels == pytest.approx(_tuned_error(r.lm, "mpg ~ hp", data=cars, subset=mask))


def test_a_repeated_row_is_never_scored_on_its_own_copy():
    cars = r.data("mtcars")
    twice = _tuned_error(r.lm, "mpg ~ hp", data=cars, subset=cars.index.repeat(2))
    assert twice == pytest.approx(_tuned_error(r.lm, "mpg ~ hp", data=cars))


def test_successes_and_failures_are_scored_as_a_proportion():
    doses = {"x": np.arange(10), "s": [1, 3, 2, 4, 4, 7, 5, 8, 9, 8]}
    formula = "cbind(s, 10 - s) ~ x"
    pooled = r.cross_validate(r.glm(formula, r.binomial, doses), k=10).pooled
    tuned = _tuned_error(r.glm, formula, data=doses, family=r.binomial)
    assert tuned == pytest.approx(pooled["rmse"] ** 2)


def test_a_fold_that_is_left_with_one_level_is_still_fitted(d):
    d["lone"] = ["b"] + ["a"] * (len(d) - 1)
    each_row = r.tune_control(cross=20)
    with pytest.warns(r.ModelWarning, match="1 held-out row had"):
        tuned = _tuned_error(r.lm, "y ~ x + lone", data=d[:20], tunecontrol=each_row)
    assert tuned == pytest.approx(
        r.cross_validate(r.lm("y ~ x", d[1:20]), k=19).pooled["rmse"] ** 2
    )


def test_a_method_of_the_users_is_run_whole_in_each_fold(d):
    seen = []

    def method(formula, data):
        seen.append(len(data))
        return r.lm(formula, data)

    r.tune(method, "y ~ x", data=d, tunecontrol=r.tune_control(cross=3))
    assert seen == [100, 100, 100, 150]


@pytest.mark.parametrize("convert", [lambda p: p, np.asarray, lambda p: p.astype(str)])
def test_classes_that_are_numbers_are_compared_as_classes(convert):
    def predict(model, rows):
        return convert(r.predict(model, rows, type="class"))

    cars, formula = r.data("mtcars"), "factor(gear) ~ drat"
    usual = _tuned_error(r.rpart, formula, data=cars)
    assert 0 < usual == _tuned_error(r.rpart, formula, data=cars, predict_func=predict)


def test_the_starts_of_runs_are_sliced_with_the_rows():
    cars = r.data("mtcars").assign(first=np.arange(32) % 8 == 0)
    by_vector, by_name = (
        _tuned_error(r.bam, "mpg ~ s(hp, k = 4)", data=cars, rho=0.3, AR_start=start)
        for start in (cars["first"].to_numpy(), "first")
    )
    assert by_vector == by_name
