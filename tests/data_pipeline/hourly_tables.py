"""Made-up hours, and a plain, slow reading of Appendix U to hold the daily values against."""

from datetime import timedelta

import numpy as np
import pandas as pd

DALLAS = (32.82, -96.86)


def slow_appendix_u(hours):
    """{date: ppb} from {time: ppb}, both in local standard time."""
    days = {}
    for day in pd.date_range(min(hours).normalize(), max(hours).normalize()):
        means = []
        for start in range(7, 24):
            times = [day + timedelta(hours=start + step) for step in range(8)]
            values = [int(hours[time]) for time in times if time in hours]
            if len(values) >= 6:
                means.append(int(sum(values) / len(values)))
            elif sum(values) > 567:
                means.append(sum(values) // 8)
        if len(means) >= 13 or max(means, default=0) > 70:
            days[day] = max(means)
    return days


def made_hours(first="2022-07-01", days=14, seed=0, gaps=0.0):
    """Whole ppb by local standard time. They peak in the afternoon, and on some nights."""
    rng = np.random.default_rng(seed)
    times = pd.date_range(first, periods=24 * days, freq="h")
    ppb = 35 + 18 * np.cos((times.hour - 14) * np.pi / 12) + rng.normal(0, 7, len(times))
    ppb += 45 * np.roll((np.arange(days) % 5 == 2).repeat(24), 16) * ((times.hour + 3) % 24 < 9)
    hours = pd.Series(ppb.to_numpy().clip(2).round().astype(int), times)
    return hours[rng.random(len(hours)) >= gaps]


def long_table(hours, **times):
    """A user's table of one site, with the columns of `times` or else a plain datetime."""
    times = times or {"datetime": hours.index}
    place = {"site": "Roof", "lat": DALLAS[0], "lon": DALLAS[1]}
    columns = {heading: np.asarray(column) for heading, column in times.items()}
    return pd.DataFrame(place | columns | {"O3 (ppb)": hours.to_numpy()})


def wide_table(hours, headings):
    """A row for each day, with these 24 headings."""
    cells = hours.groupby([hours.index.strftime("%Y-%m-%d"), hours.index.hour]).first().unstack()
    cells.columns = [headings[hour] for hour in cells.columns]
    return cells.rename_axis("date").reset_index().assign(site="Roof", lat=DALLAS[0], lon=DALLAS[1])


def airdata_table(hours, code=44201, unit="Parts per million", scale=0.001, poc=1, **more):
    """As in hourly_CODE_YEAR.zip."""
    in_utc = hours.index + pd.Timedelta("6h")
    columns = {
        "State Code": "48",
        "County Code": "113",
        "Site Num": "0069",
        "Parameter Code": code,
        "POC": poc,
        "Latitude": DALLAS[0],
        "Longitude": DALLAS[1],
        "Date Local": hours.index.strftime("%Y-%m-%d"),
        "Time Local": hours.index.strftime("%H:%M"),
        "Date GMT": in_utc.strftime("%Y-%m-%d"),
        "Time GMT": in_utc.strftime("%H:%M"),
        "Sample Measurement": (hours.to_numpy() * scale).round(7),
        "Units of Measure": unit,
        "Qualifier": "",
    }
    return pd.DataFrame(columns | more)


def in_zone(times, zone="America/Chicago"):
    """Dallas's standard times, as they are in a zone."""
    return times.tz_localize("Etc/GMT+6").tz_convert(zone)


def as_days(frame):
    return dict(zip(frame["date"], frame["value"], strict=True))
