"""Phases, local times and the rules of holidays against Python's own calendar."""

import calendar
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from steadfit._model.calendar import (
    DAY,
    HOUR,
    MONTH,
    WEEK,
    YEAR,
    Cycle,
    dates,
    duration,
    local_time,
    parse_duration,
)
from steadfit._model.terms.event import DATE, LAST_WEEKDAY, NTH_WEEKDAY, WEEKEND, rules_of
from steadfit._model.timeline import Timeline

EPOCH = datetime(1970, 1, 1)
ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"]


def clock(seconds, zone):
    instant = EPOCH.replace(tzinfo=UTC) + timedelta(seconds=seconds)
    return instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None)


@pytest.fixture
def seconds(rng):
    """Of 1985 to 2023, with each half hour around two changes of the clocks."""
    changes = [datetime(2021, *day, tzinfo=UTC).timestamp() for day in ((3, 28), (11, 7))]
    near = np.add.outer(changes, np.arange(24) * HOUR / 2).ravel()
    return np.append(rng.integers(4.8e8, 1.7e9, 300) + 0.25, near)


@pytest.mark.parametrize("zone", ZONES)
def test_local_time_is_what_the_zones_clocks_show(seconds, zone):
    expected = [(clock(each, zone) - EPOCH).total_seconds() for each in seconds]
    np.testing.assert_array_equal(local_time(seconds, zone), expected)


@pytest.mark.parametrize("reach", [3e6, 9e9], ids=["rows share days", "over centuries"])
def test_dates_are_those_of_the_calendar_before_and_after_1970(rng, reach):
    seconds = rng.uniform(-reach, reach, 500)
    expected = [
        (12 * (year - 1970) + month - 1, day - 1, calendar.monthrange(year, month)[1], weekday)
        for year, month, day, *_, weekday, _, _ in (clock(s, "UTC").timetuple() for s in seconds)
    ]
    np.testing.assert_array_equal(np.transpose(dates(seconds)), expected)


@pytest.mark.parametrize("zone", ZONES)
def test_phases_follow_the_local_day_week_month_and_year(seconds, zone):
    def phases(local):
        day = (local - datetime(local.year, local.month, local.day)) / timedelta(days=1)
        month = (local.day - 1 + day) / calendar.monthrange(local.year, local.month)[1]
        before = date(2023, local.month, 1).timetuple().tm_yday - 1
        year = (before + month * calendar.monthrange(2023, local.month)[1]) / 365
        return day, ((local.weekday() - EPOCH.weekday()) % 7 + day) / 7, month, year

    found = [Cycle(0, each, 0.0, zone).phase(seconds[:, None]) for each in (DAY, WEEK, MONTH, YEAR)]
    expected = [phases(clock(each, zone)) for each in seconds]
    np.testing.assert_allclose(np.transpose(found), expected, atol=1e-9)


def test_a_plain_cycle_counts_from_its_origin_in_both_directions():
    X = np.array([[0, 10], [0, 100], [0, -80], [0, 730]])
    np.testing.assert_allclose(Cycle(1, 360.0, 10.0).phase(X), [0, 0.25, 0.75, 0])


@pytest.mark.parametrize("zone", [None, "", "Europe/Berlin"])
@pytest.mark.parametrize("length", [DAY, MONTH, YEAR])
def test_a_missing_time_has_no_phase_and_a_wild_one_stays_in_the_cycle(length, zone):
    cycle = Cycle(0, length, 0.0, zone)
    missing, *wild = cycle.phase(np.array([[np.nan], [1e300], [-1e300]]))
    assert np.isnan(missing)
    assert 0 <= min(wild) <= max(wild) <= 1
    assert cycle.phase(np.zeros((0, 1))).shape == (0,)


def in_last_week(day):
    return (day + timedelta(7)).month != day.month


@pytest.mark.parametrize("zone", ["", "America/New_York"])
@pytest.mark.parametrize(
    ("kind", "key"),
    [
        (DATE, lambda d: (d.month, d.day)),
        (WEEKEND, lambda d: (d.month, d.day) if d.weekday() >= calendar.SATURDAY else None),
        (NTH_WEEKDAY, lambda d: (d.month, d.weekday(), (d.day - 1) // 7)),
        (LAST_WEEKDAY, lambda d: (d.month, d.weekday()) if in_last_week(d) else None),
    ],
    ids=["date", "weekend", "nth weekday", "last weekday"],
)
def test_days_share_a_holiday_rule_just_when_the_calendar_says_so(kind, key, zone):
    seconds = 2 * HOUR + DAY * np.arange(-800, 3000)  # the evening before, in New York
    timeline = Timeline(0, seconds[0], DAY, np.ptp(seconds), True)
    rules = rules_of(timeline, Cycle(0, YEAR, seconds[0], zone), seconds[:, None])
    keys = [key(clock(each, zone or "UTC")) for each in seconds]
    np.testing.assert_array_equal(rules[kind] < 0, [each is None for each in keys])
    assert len({*zip(rules[kind], keys, strict=True)}) == len({*keys}) == len({*rules[kind]})
    assert {*rules[kind]} & {*np.delete(rules, kind, axis=0).ravel()} <= {-1}


@pytest.mark.parametrize(
    ("text", "length"),
    [("30min", 1800), ("1.5 Hours", 5400), ("7d", WEEK), ("year", YEAR), ("250ms", 0.25)],
)
def test_a_length_of_time_is_read_and_written(text, length):
    assert parse_duration(text) == length
    assert parse_duration(duration(length)) == length


@pytest.mark.parametrize("text", ["", "12", "5m", "0d", "-1d", "1 fortnight", "1e999d"])
def test_a_text_that_is_no_clear_length_of_time_is_not_read(text):
    assert parse_duration(text) is None
