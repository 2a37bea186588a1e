"""Every case against the answer that R recorded."""

import pytest
from conform import HERE, check_case, read_cases, read_expected

CASES = [
    pytest.param(path, case, id=f"{path.stem}/{case.name}")
    for path in sorted((HERE / "cases").glob("*.cases"))
    for case in read_cases(path)
]


@pytest.mark.parametrize(("path", "case"), CASES)
def test_agrees_with_r(path, case):
    if case.name == "xgboost-regression":
        version = pytest.importorskip("xgboost").__version__
        if tuple(map(int, version.split(".")[:2])) >= (3, 3):
            pytest.skip("R's answer is from xgboost 3.2, and 3.3 bins a column of many values anew")
    problems = check_case(case, path.parent.parent, read_expected(path)[case.name])
    assert not problems, "\n".join(problems)
