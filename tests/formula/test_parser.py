import contextlib
import pickle
import random
import warnings

import pytest

import rstylemodels as r


@pytest.mark.parametrize(
    ("text", "character", "advice"),
    [
        ("y ~ x + * z", 9, "expected a name"),
        ("y ~ log(x", 10, r"',' or '\)'"),
        ("y ~ df$x", 7, "data="),
        ("y ~ my column", 8, "backticks"),
        ("y = x", 3, "expected '~'"),
        ("y ~ I(g == 'a)", 12, "never closed"),
        ("y ~ I(1 < x < 2)", 13, "can't be chained"),
    ],
)
def test_an_error_points_at_the_character(text, character, advice):
    with pytest.raises(r.FormulaError, match=f"at character {character},.*{advice}") as caught:
        r.formula(text)
    assert str(caught.value).splitlines()[-1] == " " * (character + 1) + "^"


def test_formulas_are_tidied_as_r_prints_them():
    assert r.formula("y~`a b`:x+ # note\n I(x**2/.5)") == "y ~ `a b`:x + I(x^2/0.5)"
    assert r.reformulate(["x", "a b", "log(z)"], "y", False) == "y ~ x + `a b` + log(z) - 1"


@pytest.mark.parametrize("wrap", ["({})", "abs({})", "-{}", "I({} + 1)"])
def test_nesting_works_up_to_its_limit(d, wrap):
    def nested(depth):
        text = "x"
        for _ in range(depth):
            text = wrap.format(text)
        return f"y ~ I({text})"

    model = r.lm(nested(99 if "+" in wrap else 199), d)
    assert pickle.loads(pickle.dumps(model)).predict(d).notna().all()
    with pytest.raises(r.FormulaError, match="more than 200 deep"):
        r.lm(nested(5000), d)


def test_python_is_never_run_and_the_callers_names_are_unseen(d):
    k = 2
    for text in ("y ~ __import__('os')", "y ~ eval(x)", "y ~ I(x * k)"):
        with pytest.raises(ValueError, match=r"no function|no column 'k'"):
            r.lm(text, d)
    assert r.lm("y ~ I(x * k)", d, env={"k": k}).rank == 2


def test_random_text_raises_only_our_own_errors(d):
    rng = random.Random(0)
    leaves = [
        "x",
        "g",
        "flag",
        "w",
        "2",
        "0",
        "-1",
        "'ant'",
        "TRUE",
        "NA",
        "NULL",
        ".",
        "1:3",
        "Inf",
    ]
    functions = "I log poly ns bs cut factor C scale ifelse c seq cbind relevel mean round".split()
    functions += "interaction quantile as.numeric pmin offset ordered is.na signif".split()
    operators = "+ - * / : ^ %in% %% == < & |".split()

    def grow(depth):
        if depth == 0 or rng.random() < 0.25:
            return rng.choice(leaves)
        if rng.random() < 0.4:
            return f"{grow(depth - 1)} {rng.choice(operators)} {grow(depth - 1)}"
        return f"{rng.choice(functions)}({', '.join(grow(depth - 1) for _ in range(rng.randint(0, 3)))})"

    for _ in range(3000):
        with warnings.catch_warnings(), contextlib.suppress(r.FormulaError):
            warnings.simplefilter("ignore", r.ModelWarning)
            try:
                r.model_matrix(text := f"y ~ {grow(3)}", d.iloc[:12])
            except ValueError as error:
                assert not {"operands", "array", "shape", "zip()"} & set(str(error).split()), text
