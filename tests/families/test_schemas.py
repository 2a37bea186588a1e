import pytest

import rstylemodels as r
from rstylemodels._base.schema import restored, saved
from rstylemodels._families.families import Family

FAMILIES = [
    r.gaussian("log"),
    r.binomial("cloglog"),
    r.quasibinomial(),
    r.poisson("sqrt"),
    r.quasipoisson(),
    r.Gamma(),
    r.inverse_gaussian(),
    r.quasi(r.power(1 / 3), "mu^2"),
    r.negbin(2.5),
    r.nb(-2),
    r.Tweedie(1.3),
    r.Tweedie(2),
    r.tw(a=1.2, b=1.7),
    r.betar(4, eps=1e-6),
    r.scat([5, 2], min_df=4),
]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.family)
def test_a_family_comes_back_from_its_schema(family):
    assert saved(family)["kind"] in dir(r)
    assert restored(saved(family), Family) == family


def test_a_kind_and_a_link_are_enough():
    assert saved(r.poisson()) == {"kind": "poisson", "link": "log"}
    assert restored({"kind": "Gamma", "link": "log"}, Family) == r.Gamma("log")
