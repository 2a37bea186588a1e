"""Every case against the answer that R recorded."""

import pytest
from conform import HERE, check_case, read_cases, read_expected

CASES = [
    pytest.param(path, case, id=f"{path.stem}/{case.name}")
    for path in sorted((HERE / "cases").glob("*.cases"))
    for case in read_cases(path)
]


@pytest.mark.parametrize(("path", "case"), CASES)
def test_agrees_with_r(path, case, pytestconfig):
    expected = read_expected(path)[case.name]
    problems = check_case(case, path.parent.parent, expected, pytestconfig.getoption("nudge"))
    assert not problems, "\n".join(problems)
