"""A blueprint read back from its schema treats new rows as the original does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import rstylemodels as r
from rstylemodels._formula.parser import parse_expression
from rstylemodels._formula.schema import read_value, value_schema
from rstylemodels._formula.values import Matrix

ENV = {"square": np.square, "knots": [3.0, 5.0], "cutoff": np.float32(0.2)}
RIGHT_SIDES = [
    "x * g + l + o + offset(scale(z)) - k",
    "scale(cbind(z, k), center = FALSE) + poly(x, 3):l",
    "poly(x, z, degree = 2) + poly(k, 2, raw = TRUE)",
    "bs(x, 5) + splines::ns(z, 3)",
    "ns(x, knots = knots) + cut(z, 3) + square(k)",
    "factor(k) + ordered(l) + as.factor(g) + as.integer(o)",
    "as.numeric(g) + relevel(factor(k), '3') + as.ordered(l)",
    "interaction(g, l) + I(factor(k):o)",
    "C(factor(g), sum) + C(factor(k), contr.helmert(4), 2) + I(k %in% round(x))",
    "I(x > median(x)) + I((x - min(x))^2 / max(x) + z * sd(z) / var(x) - sum(z) / mean(x))",
    "cut(x, quantile(x), include.lowest = TRUE) + I(z < mean(range(z)))",
    "scale(z * 9.5e15) + scale(x^2 * 0.12345678901234567) + scale(k * 0x10 * 2L * 1e22)",
    "I(big - min(big)) + I(big > 9007199254740995) + I(narrow > cutoff) + factor(narrow):x",
    "poly(time, 2) + cut(time, 3) + I(time > '2024-04-01') + I(time - min(time)):x",
    r"`a b` * `q\`\\` + `é\n` + `if` + `3` + ``",
    r"""scale(ifelse(odd == "c\rd", x, z)) + I(odd == 'a"b') + odd:k""",
]


@pytest.fixture(scope="module")
def rows():
    random, n = np.random.default_rng(0), 80
    names = ["y", "z", "a b", "q`\\", "é\n", "if", 3, ""]
    return pd.DataFrame(random.normal(size=(n, len(names))), columns=names).assign(
        x=random.uniform(1, 9, n),
        k=random.integers(1, 5, n),
        g=random.choice(list("abc"), n),
        l=random.random(n) > 0.5,
        o=pd.Categorical(random.choice(["lo", "hi"], n), ["lo", "hi"], ordered=True),
        narrow=random.choice([0.1, 0.2, 0.3], n).astype("float32"),
        big=2**53 + random.integers(0, 8, n),
        time=pd.date_range("2024-03-01", periods=n, freq="17h", tz="America/New_York"),
        odd=random.choice(['a"b', "c\rd", "e\\f\t", "\x01"], n),
    )


@pytest.mark.filterwarnings("ignore::rstylemodels.ModelWarning")
@pytest.mark.parametrize("right", RIGHT_SIDES)
def test_new_rows_get_the_same_columns(rows, right, tmp_path):
    model = r.lm(f"y ~ {right}", rows, env=ENV)
    r.save_model(model, tmp_path / "model.zip", keep_data=False)
    loaded = r.load_model(tmp_path / "model.zip", env=ENV)
    assert r.formula(loaded) == r.formula(model)
    assert_array_equal(r.model_matrix(loaded, rows[5:12]), r.model_matrix(model, rows)[5:12])


@pytest.mark.parametrize("text", ["9.5e15", "9007199254740993", "1e999", "5e-324", r'"\b\f\r"'])
def test_a_constant_keeps_its_value_and_its_text(text):
    node = parse_expression(text)
    again = parse_expression(node.source)
    assert (again.value, again.text) == (node.value, node.text)


def test_a_state_may_be_a_dict():
    state = read_value(value_schema({"type": 1, 2: Matrix(np.eye(2), ("a", "b"))}))
    assert state["type"] == 1
    assert state[2].names == ("a", "b")
