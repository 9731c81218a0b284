"""One ridge regression at each monitor, solved together from cross-products of its rows."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial.distance import cdist

POOLING_KM = 200.0


def products_by_site(table: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Cross-products of the columns at each monitor that has rows, (sites, columns, columns)."""
    counts = np.bincount(place)
    order = np.argsort(place.astype(np.min_scalar_type(len(counts))), kind="stable")
    groups = np.split(order, np.cumsum(counts[counts > 0])[:-1])
    blocks = (table.take(group, axis=0).astype(float) for group in groups)
    return np.stack([block.T @ block for block in blocks])


def products_by_part(
    table: np.ndarray, place: np.ndarray, part: np.ndarray, parts: int
) -> np.ndarray:
    """The same for each part of the rows, (parts, sites, columns, columns)."""
    site = np.cumsum(np.bincount(place) > 0)[place] - 1
    group, width = part * (site.max() + 1) + site, table.shape[1]
    products = np.zeros((parts * (site.max() + 1), width, width))
    products[np.flatnonzero(np.bincount(group))] = products_by_site(table, group)
    return products.reshape(parts, -1, width, width)


def nearness(km: np.ndarray) -> np.ndarray:
    """How much each monitor counts in each one's neighbourhood, (sites, sites)."""
    return np.exp(-cdist(km, km) / POOLING_KM) + 1e-4


def pooled(samples: Iterable[np.ndarray], km: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Regress the last column on the others at each monitor, shrinking to its neighbours.

    The first column is the constant, which is left free. Each sample holds cross-products by site,
    and the result is (samples, sites, coefficients).
    """
    weights, fits = nearness(km), []
    for products in samples:
        means = products[:, 0, 1:] / products[:, 0, :1].clip(1)
        centred = products[:, 1:, 1:] - products[:, 1:, :1] * means[:, None]
        whole = ridge(centred.sum(axis=0, keepdims=True), priors[2], np.zeros(1))
        near = ridge(np.tensordot(weights, centred, 1), priors[1], whole)
        own = ridge(centred, priors[0], near)
        fits.append(np.column_stack([means[:, -1] - (means[:, :-1] * own).sum(axis=1), own]))
    return np.array(fits)


def ridge(products: np.ndarray, priors: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Regress the last column of each cross-product on the others, shrinking to ``centre``."""
    right = products[:, :-1, -1] + priors * centre
    return np.linalg.solve(products[:, :-1, :-1] + np.diag(priors), right[..., None])[..., 0]
