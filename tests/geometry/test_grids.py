"""Other grids, each against a library of its own field."""

import healpy
import numpy as np
import py360convert
import pytest
import torch
import xarray
from scipy.interpolate import RegularGridInterpolator

import so3uformer as so3
import sphereviz

POINTS = so3.icosphere(4).points
RANDOM = so3.random_rotations(60, 1).apply([0, 0, 1]).reshape(3, 20, 3)
LATITUDES = {
    "ERA5": np.linspace(90, -90, 61),
    "south first": np.arange(-88.5, 90, 3),
    "Gaussian": np.degrees(np.arcsin(np.polynomial.legendre.leggauss(64)[0])),
}
LONGITUDES = {
    "0 to 360": np.arange(0, 360, 3.0),
    "both ends": np.linspace(-180, 180, 121),
    "westwards": np.arange(200, -160, -3),
}


def smooth(directions):
    """Two channels that no rotation or mirror leaves as they are."""
    return np.sin(directions @ [[2, 0.5], [1, -1], [-0.7, 2]] + 1)


def on_grid(lat, lon):
    north, east = np.meshgrid(np.radians(lat), np.radians(lon), indexing="ij")
    return smooth(
        np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)
    )


def test_fields_and_pictures_at_any_directions():
    fields, pictures = (np.stack([smooth(x), -smooth(x)]) for x in (POINTS, so3.pixel_directions(64)))
    expected = np.stack([smooth(RANDOM), -smooth(RANDOM)])
    np.testing.assert_allclose(so3.sample_nodes(fields, 3 * RANDOM), expected, atol=0.01)
    np.testing.assert_allclose(so3.sample_equirect(pictures, RANDOM), expected, atol=0.01)
    np.testing.assert_allclose(
        so3.sample_equirect(pictures[0, ..., 0], RANDOM), expected[0, ..., 0], atol=0.01
    )
    assert np.array_equal(so3.sample_nodes(np.arange(len(POINTS)), RANDOM), (RANDOM @ POINTS.T).argmax(-1))
    tensor = torch.tensor(pictures, requires_grad=True)
    so3.sample_equirect(tensor, RANDOM).sum().backward()
    assert tensor.grad.sum().item() == pytest.approx(expected.size)


@pytest.mark.parametrize("count", [5000, 50_000])
def test_back_from_scattered_directions(count):
    directions = np.random.default_rng(0).normal(size=(count, 3))
    unit = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    assert abs(so3.from_directions(smooth(unit), directions, 4) - smooth(POINTS)).mean() < 0.02
    nearest = (RANDOM @ unit.T).argmax(-1)
    assert np.array_equal(so3.from_directions(np.arange(count), directions, RANDOM), nearest)
    assert np.array_equal(
        so3.from_directions(unit[None], directions, RANDOM, interpolate=False)[0], unit[nearest]
    )
    np.testing.assert_allclose(so3.from_directions(smooth(unit), unit, unit[:9]), smooth(unit[:9]), atol=1e-9)


def test_few_directions_and_wrong_shapes():
    assert np.allclose(so3.from_directions([7.0, 7.0], [[1, 0, 0], [0, 0, 1]], 1), 7)
    with pytest.raises(ValueError, match="have shape"):
        so3.from_directions(np.zeros((2, 60)), RANDOM.reshape(-1, 3), 1)
    with pytest.raises(ValueError, match="zero, NaN"):
        so3.sample_nodes(POINTS, [0, 0, 0])


@pytest.mark.parametrize("lon", LONGITUDES)
@pytest.mark.parametrize("lat", LATITUDES)
def test_latitude_and_longitude_against_scipy(lat, lon):
    lat, lon = LATITUDES[lat], LONGITUDES[lon]
    found = so3.from_latlon(on_grid(lat, lon), lat, lon, 4)
    np.testing.assert_allclose(found, smooth(POINTS), atol=0.01)
    np.testing.assert_allclose(so3.to_latlon(smooth(POINTS), lat, lon), on_grid(lat, lon), atol=0.01)
    north, east = np.degrees(np.arcsin(POINTS[:, 2])), np.degrees(np.arctan2(POINTS[:, 1], POINTS[:, 0]))
    theirs = RegularGridInterpolator((lat, lon), on_grid(lat, lon), bounds_error=False)(
        (north, (east - lon.min()) % 360 + lon.min())
    )
    known = np.isfinite(theirs)
    assert known.mean() > 0.95 and abs(found - theirs)[known].max() < 1e-9


def test_a_fine_grid_is_filtered_and_an_xarray_is_placed_by_its_coordinates():
    lat, lon = np.linspace(90, -90, 361), np.arange(0, 360, 0.5)
    noisy = on_grid(lat, lon) + np.random.default_rng(0).normal(size=(361, 720, 2))
    found = so3.from_latlon(noisy[None], lat, lon, 4)[0]
    assert abs(found - smooth(POINTS)).mean() < 0.1
    grid = xarray.DataArray(noisy.T, {"longitude": lon, "latitude": lat}, ("level", "longitude", "latitude"))
    np.testing.assert_allclose(so3.to_sphere(grid, 4), found)
    shown = sphereviz.show(grid.copy(data=on_grid(lat, lon).T)[0]).frame.rows[0][0].field.values
    np.testing.assert_allclose(shown, smooth(so3.icosphere(7).points)[:, 0], atol=1e-3)


def test_outside_a_region_values_are_missing():
    lat, lon = np.arange(30, 71.0), np.arange(-20, 41.0) % 360
    north, east = np.degrees(np.arcsin(POINTS[:, 2])), np.degrees(np.arctan2(POINTS[:, 1], POINTS[:, 0]))
    inside = (abs(north - 50) <= 20.5) & (abs(east - 10) <= 30.5)
    found = so3.from_latlon(on_grid(lat, lon), lat, lon, 4)
    assert (
        np.array_equal(np.isfinite(found[:, 0]), inside) and abs(found - smooth(POINTS))[inside].max() < 0.05
    )
    assert np.array_equal(so3.from_latlon(np.ma.ones((41, 61), int), lat, lon, 4).mask, ~inside)
    with pytest.raises(ValueError, match="is lat before lon"):
        so3.from_latlon(on_grid(lat, lon), lon, lat, 4)


@pytest.mark.parametrize(("nside", "nested"), [(1, True), (16, True), (1, False), (5, False), (64, False)])
def test_healpix_against_healpy(nside, nested):
    centres = np.stack(healpy.pix2vec(nside, np.arange(12 * nside**2), nested), axis=-1)
    np.testing.assert_allclose(so3.healpix_directions(nside, nested=nested), centres, atol=1e-12)
    np.testing.assert_allclose(
        so3.to_healpix(smooth(POINTS), nside, nested=nested), smooth(centres), atol=0.01
    )
    theirs = healpy.get_interp_val(smooth(centres)[:, 0], *healpy.vec2ang(POINTS), nest=nested)
    assert abs(so3.from_healpix(smooth(centres)[:, 0], 4, nested=nested) - theirs).mean() < 0.01 + 0.2 / nside


def test_cube_maps_against_py360convert():
    theirs = np.stack(py360convert.e2c(smooth(so3.pixel_directions(256)), 96, cube_format="list"))
    # Their outer pixels lie on the cube's edges, half a pixel beyond ours.
    np.testing.assert_allclose(so3.to_cube(smooth(POINTS), 96), theirs, atol=0.03)
    np.testing.assert_allclose(so3.from_cube(theirs, 4), smooth(POINTS), atol=0.03)
