"""Impact codes are refused for the rows that they were learned on, and only for those."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

import rstylemodels as r

OUTCOMES = {
    "a number": lambda rng, effect: effect + rng.normal(size=len(effect)),
    "even classes": lambda rng, effect: rng.random(len(effect)) < 0.5,
    "a rare class": lambda rng, effect: np.where(rng.random(len(effect)) < 0.15, "yes", "no"),
    "classes that follow the level": lambda rng, effect: (
        effect + rng.normal(size=len(effect)) / 3 > 0
    ),
}


def sample(outcome, seed, levels=300, size=600):
    rng, places = np.random.default_rng(seed), np.arange(size) % levels
    y = OUTCOMES[outcome](rng, np.sin(places))
    return pd.DataFrame({"g": [f"k{k}" for k in places], "x": rng.normal(size=size), "y": y})


def planned(rows, names):
    r.set_seed(1)
    options = {"codeRestriction": ["clean", "catN", "catB"]}
    if rows["y"].dtype == float:
        return r.designTreatmentsN(rows, names, "y", **options)
    return r.designTreatmentsC(rows, names, "y", rows["y"].max(), **options)


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("names", [["g"], ["g", "x"]])
def test_own_rows_are_refused_in_any_guise(outcome, names):
    rows = sample(outcome, 0)
    plan = planned(rows, names)
    # Where the level nearly decides the class, new rows repeat most of the old ones too.
    is_predictable = "follow" in outcome and names == ["g"]
    share = 0.97 if is_predictable else 0.8
    for own in (
        rows[::-1],
        rows[1:].reset_index(drop=True),
        rows.sample(frac=share, random_state=0).astype({"g": "category"}),
        rows[5:].drop(columns="y"),
        rows[5:].assign(x=0.0),
        pd.read_csv(io.StringIO(rows[5:].to_csv())),
        pd.concat([rows, sample(outcome, 1).sample(frac=1 - share, random_state=0)]),
    ):
        with pytest.raises(ValueError, match="crossFrame"):
            r.prepare(plan, own)


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("levels", [3, 20, 300])
def test_new_rows_of_the_same_levels_pass(outcome, levels):
    plan = planned(sample(outcome, 0, levels), ["g"])
    for seed in range(1, 20):
        new = sample(outcome, seed, levels, 300 + 50 * seed)
        assert len(r.prepare(plan, new)) == len(new)


def test_a_look_at_a_few_rows_or_at_other_codes_passes():
    rows = sample("a number", 0, 400)
    plan = planned(rows, ["g"])
    assert len(r.prepare(plan, rows[:20])) == 20
    assert len(r.prepare(plan, rows[["g"]].drop_duplicates())) == 400
    assert len(r.prepare(planned(rows, ["g", "x"]), rows, codeRestriction="clean")) == 600


def test_a_lean_file_knows_its_rows_but_holds_little_of_them(tmp_path):
    rows = sample("a number", 0)
    r.save_model(planned(rows, ["g", "x"]), tmp_path / "plan.zip", keep_data=False)
    plan = r.load_model(tmp_path / "plan.zip")
    with pytest.raises(ValueError, match="crossFrame"):
        r.prepare(plan, rows[1:])
    with zipfile.ZipFile(tmp_path / "plan.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(value.tobytes() in content for value in rows["y"].to_numpy())
    assert not plan.learned_on.checksums
    # Most wrong guesses at a row land in a filled bucket too, so a right one can't be confirmed.
    assert all(np.mean(each.counts > 0) > 0.5 for each in plan.learned_on.histograms)
