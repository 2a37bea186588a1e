"""Marginal means of an aov with Error(). The figures are R's, with sum-to-zero contrasts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rstylemodels as rm

GRASS = rm.data("CO2")
ROWS = np.arange(30)
VISITS = pd.DataFrame({"a": ROWS % 3, "b": ROWS // 3 % 2, "id": ROWS // 6}).astype("category")
VISITS["y"] = (ROWS + 1) ** 2 % 17 + ROWS // 6 + 1
PLANTS = ("uptake ~ Type * Treatment * factor(conc) + Error(Plant)", GRASS)
PLOTS = pd.DataFrame({"N": ROWS % 2, "P": ROWS // 2 % 2, "block": ROWS // 4, "y": VISITS.y})[:24]
PLOTS["K"] = (PLOTS.N + PLOTS.P + PLOTS.block) % 2  # so that N:P:K is confounded with blocks
CONFOUNDED = ("y ~ N * P * K + Error(block)", PLOTS.astype("category").assign(y=PLOTS.y))
CROSSED = ("y ~ a * b + Error(id / (a * b))", VISITS)
SPLIT = ("y ~ a * b + Error(id / a)", VISITS)


@pytest.mark.parametrize(
    ("design", "specs", "is_paired", "expected"),
    [
        (PLANTS, "~ Type", False, [33.5428571429, 0.9174749065, 8]),
        (PLANTS, "~ conc | Type", False, [14.066666667, 1.184548337, 20.695051835]),
        (PLANTS, "~ conc | Type", True, [-13.016666667, 1.144517643, 48]),
        (PLANTS, "~ Type | conc", True, [3.6166666667, 1.675204323, 20.695051835]),
        (CONFOUNDED, "~ N", False, [10, 1.58734871, 15.69116367]),
        (CONFOUNDED, "~ N * P * K", True, [-2.333333333, 4.896143607, 14.87028021]),
        (CROSSED, "~ a * b", False, [12.8, 2.789265136, 19.890429415]),
        (CROSSED, "~ a | b", True, [0.2, 3.4510867853, 15.9861943247]),
        (SPLIT, "~ a * b", False, [12.8, 2.789265136, 19.956034898]),
        (SPLIT, "~ a | b", True, [0.2, 3.5213633723, 19.284633655]),
    ],
)
@pytest.mark.filterwarnings("ignore:the means for")
def test_the_first_estimate_has_the_error_and_df_of_r(design, specs, is_paired, expected):
    means = rm.emmeans(rm.aov(*design), specs)
    table = rm.tidy(rm.pairs(means) if is_paired else means)
    assert_allclose(table[["estimate", "std_error", "df"]].iloc[0], expected, rtol=1e-7)


def test_a_loaded_model_has_the_same_means(tmp_path):
    model = rm.aov(*SPLIT)
    rm.save_model(model, tmp_path / "model")
    loaded = rm.load_model(tmp_path / "model")
    assert str(rm.emmeans(loaded, "~ a | b")) == str(rm.emmeans(model, "~ a | b"))


@pytest.mark.parametrize(
    ("formula", "data", "cause"),
    [
        (SPLIT[0], VISITS[1:], "differ in their numbers of rows"),
        ("y ~ a + x + Error(id)", VISITS.assign(x=np.sqrt(ROWS)), "several strata"),
        ("y ~ a + Error(id + b)", VISITS, "within the first"),
        ("y ~ id + a + Error(id)", VISITS, "id has no residuals"),
    ],
)
def test_a_design_without_such_means_is_refused(formula, data, cause):
    with pytest.raises(ValueError, match=cause):
        rm.emmeans(rm.aov(formula, data), "a")


def test_groups_with_unequal_numbers_of_units_get_their_own_means():
    """R's are all shifted, as it takes the mean of the rows for the mean of the groups."""
    grass = GRASS[14:]
    model = rm.aov("uptake ~ Type + factor(conc) + Error(Plant)", grass)
    plants = grass.groupby(["Type", "Plant"], observed=True).uptake.mean().reset_index()
    expected = rm.tidy(rm.emmeans(rm.lm("uptake ~ Type", plants), "Type"))
    columns = ["estimate", "std_error", "df"]
    assert_allclose(rm.tidy(rm.emmeans(model, "Type"))[columns], expected[columns])
