"""Small grids in the layouts that users have, whose values tell where they were read."""

import numpy as np
import pyproj
import rasterio
import xarray as xr

from data_pipeline.weather.gridded import WeatherFiles, weather_on

LAMBERT = {
    "grid_mapping_name": "lambert_conformal_conic",
    "longitude_of_central_meridian": -100.0,
    "latitude_of_projection_origin": 42.5,
    "standard_parallel": [25.0, 60.0],
}
ROTATED = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 42.5,
    "grid_north_pole_longitude": 83.0,
}


def daily_highs(path, lat, lon, days):
    """The `Weather` that a run would read from a file, on every day at every place."""
    files = WeatherFiles()
    return weather_on(days, files.grids(path, []), ["tmmx"], lat, lon, files, None)


def telling(lat, lon):
    return lat / 10 + lon / 100


def _lambert(unit, false_easting=0.0):
    metres = 1000 if unit == "km" else 1
    x, y = np.arange(-1500e3, 2500e3, 40e3), np.arange(1000e3, -2000e3, -40e3)
    to_degrees = pyproj.Proj(proj="lcc", lon_0=-100, lat_0=42.5, lat_1=25, lat_2=60, ellps="WGS84")
    lon, lat = to_degrees(*np.meshgrid(x, y), inverse=True)
    axes = {"y": y / metres, "x": x / metres + false_easting}
    axes = {name: (name, values, {"units": unit}) for name, values in axes.items()}
    return ("y", "x"), lat, lon, axes, LAMBERT | {"false_easting": false_easting}


def _rotated(turn=0):
    """The pole's rotation, by hand: the grid's origin is at 47.5 N, 97 W."""
    axes = {"rlat": np.arange(-25, 10, 0.4), "rlon": np.arange(-15, 25, 0.4)}
    across, up = np.radians(np.meshgrid(axes["rlon"], axes["rlat"]))
    tilt, x, z = np.radians(47.5), np.cos(up) * np.cos(across), np.sin(up)
    lat = np.arcsin(x * np.sin(tilt) + z * np.cos(tilt))
    lon = np.arctan2(np.cos(up) * np.sin(across), x * np.cos(tilt) - z * np.sin(tilt))
    axes["rlon"] = axes["rlon"] + turn
    return ("rlat", "rlon"), np.degrees(lat), np.degrees(lon) - 97, axes, ROTATED


PROJECTIONS = {
    "lambert in m": lambda: _lambert("m"),
    "lambert in km": lambda: _lambert("km"),
    "false easting in km": lambda: _lambert("km", 5632.6),
    "rotated pole": _rotated,
    "rotated pole, about 360": lambda: _rotated(360),
}


def projected(kind, name, values=telling, with_degrees=False):
    """A dataset on one of `PROJECTIONS`, and its cells' true latitudes and longitudes."""
    dims, lat, lon, axes, mapping = PROJECTIONS[kind]()
    field = dims, values(lat, lon), {"units": "degC", "grid_mapping": "mapping"}
    dataset = xr.Dataset({name: field, "mapping": ((), 0, mapping)}, axes)
    if with_degrees:
        dataset = dataset.assign_coords(lat=(dims, lat), lon=(dims, lon % 360)).drop_vars("mapping")
    return dataset, lat, lon


def raster(path, bands, corner, size, labels=None, units=None, scales=None, **profile):
    """A GeoTIFF of (band, row, column) values, from the west and north of `corner`."""
    bands = np.asarray(bands)
    transform = rasterio.Affine(size, 0, corner[0], 0, -size, corner[1])
    profile = {"crs": "EPSG:4326", "dtype": "float32", "transform": transform} | profile
    with rasterio.open(path, "w", "GTiff", *bands.shape[::-1], **profile) as file:
        file.write(bands.astype(profile["dtype"]))
        for name, given in {"descriptions": labels, "units": units, "scales": scales}.items():
            if given:
                setattr(file, name, given)
    return path
