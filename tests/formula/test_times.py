"""A time with a zone is an instant in seconds; any other time, and a duration, counts days."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rstylemodels as r

DAYS = pd.date_range("2024-03-01", periods=6)
HOURS = pd.date_range("2024-10-26 23:00", periods=6, freq="h", tz="Europe/Paris")  # 02:00 twice
Y = np.arange(6.0)


def column(expression, **data):
    return r.model_frame(f"~ I({expression})", data, na_action="na.pass").iloc[:, 0]


def test_one_instant_has_one_prediction_in_any_zone_and_container():
    model = r.lm("y ~ t", {"t": HOURS, "y": Y})
    assert_allclose(3600 * r.coef(model)["t"], 1)
    zones = ["UTC", "Asia/Tokyo", "dateutil/America/Lima", datetime.timezone(pd.Timedelta("90min"))]
    spellings = [HOURS.tz_convert(zone) for zone in zones]
    spellings += [[time.tz_convert(zone) for time, zone in zip(HOURS, zones * 2, strict=False)]]
    spellings += [pl.Series(HOURS), HOURS.to_series().convert_dtypes(dtype_backend="pyarrow")]
    for times in spellings:
        assert_allclose(model.predict({"t": times}), Y, atol=1e-6)
        assert column("t >= '2024-10-27 01:00Z'", t=times).sum() == 2


KINDS = {"number": Y, "date": DAYS, "instant": HOURS, "duration": DAYS - DAYS[0]}


@pytest.mark.parametrize("trained", KINDS)
def test_another_kind_of_column_is_refused_by_name(trained):
    model = r.lm("y ~ opened", {"opened": KINDS[trained], "y": Y})
    for other in [v for kind, v in KINDS.items() if kind != trained] + [DAYS.astype(str)]:
        with pytest.raises(ValueError, match="'opened' was .* in training, but is"):
            model.predict({"opened": other})
    assert model.predict({"opened": [None, None]}).isna().all()


@pytest.mark.parametrize(
    ("expression", "count"),
    [
        ("t >= '2024-03-04'", 3),
        ("'2024/03/04' == t", 1),
        ("t > '2024-03-04 12:00'", 2),
        ("t %in% c('2024-03-01', '2024-03-03', '2025-01-01')", 2),
        ("t < as.Date('2024-03-03')", 2),
        ("t + 1 > '2024-03-06'", 1),
        ("t - min(t) >= '4 days'", 2),
        ("t - '2024-03-02' > 2", 2),
        ("pmin(t, '2024-03-03') == '2024-03-03'", 4),
        ("ifelse(t > median(t), t, NA) %in% '2024-03-06'", 1),
    ],
)
def test_dates_compare_with_text(expression, count):
    for dates in (DAYS, DAYS.date, DAYS.as_unit("ns"), pl.Series(DAYS).dt.date()):
        assert column(expression, t=dates).sum() == count


def test_text_is_read_in_the_zone_of_training():
    model = r.lm("y ~ I(t >= '2024-10-27') + factor(t > '2024-10-27 01:30')", {"t": HOURS, "y": Y})
    assert_allclose(r.fitted(model), [0, 1.5, 1.5, 4, 4, 4], atol=1e-12)
    assert_allclose(model.predict({"t": HOURS.tz_convert("Asia/Tokyo")}), r.fitted(model))


def test_times_and_durations_add_in_one_unit():
    later = column("t + d - t", t=HOURS, d=[datetime.timedelta(hours=2)] * 6)
    assert_allclose(later, 7200)
    assert column("t - min(t) > d", t=HOURS, d=[pd.Timedelta("2h")] * 6).sum() == 3


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("day > '03/04/2024'", "not a date"),
        ("day > '2024-03-04 00:00Z'", "has a time zone"),
        ("day > hour", "without a zone, and the other a time with a zone"),
        ("hour - day", "without a zone"),
        ("cut(day, 'month')", "breaks must be dates"),
    ],
)
def test_what_has_no_one_meaning_is_refused(expression, message):
    with pytest.raises(ValueError, match=message):
        column(expression, day=DAYS, hour=HOURS)


def test_levels_print_as_dates():
    assert list(column("factor(t)", t=DAYS[:2]).cat.categories) == ["2024-03-01", "2024-03-02"]
    assert list(column("factor(t)", t=HOURS[1:5]).cat.categories) == [
        "2024-10-27",
        "2024-10-27 01:00:00",
        "2024-10-27 02:00:00",
        "2024-10-27 02:00:00 +0100",
    ]
    periods = column("cut(t, c('2024-03-01', '2024-03-03', '2024-04-01'))", t=DAYS)
    assert periods.value_counts().to_dict() == {"2024-03-01": 2, "2024-03-03": 4}


def test_a_model_frame_gives_times_back():
    assert (r.model_frame("y ~ t", {"t": HOURS, "y": Y})["t"] == HOURS).all()


def test_a_saved_model_keeps_its_clocks(tmp_path):
    model = r.lm("y ~ t + I(t >= '2024-10-27')", {"t": HOURS, "y": Y**2})
    r.save_model(model, tmp_path / "model.zip", keep_data=False)
    loaded = r.load_model(tmp_path / "model.zip")
    assert_allclose(loaded.predict({"t": HOURS.tz_convert("UTC")}), r.fitted(model), atol=1e-6)
