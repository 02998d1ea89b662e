"""Mock clusters, drawn one by one by code that imports nothing from our packages."""

import numpy as np
from scipy.interpolate import RectBivariateSpline
from scipy.special import ndtr

from . import brute_force


class MockSky:
    """Haloes above a mass in a redshift window, from a `brute_force.Universe`."""

    def __init__(self, world, z_edges, area_deg2, mass_min, f_NL=0, mdef="vir", c200c=None):
        self.z_edges, self.ln_edges = (
            np.linspace(*z_edges, 301),
            np.linspace(np.log(mass_min), np.log(3e16), 601),
        )
        z, ln_mass = ((edges[1:] + edges[:-1]) / 2 for edges in (self.z_edges, self.ln_edges))
        volume = area_deg2 / 41252.96 * world.volume_element(z) * np.diff(self.z_edges)
        self.cell_volume = volume[:, None] * np.diff(self.ln_edges)
        splines = [world.ln_virial_mass(each, mdef, c200c) for each in z]
        virial, jacobian = (np.array([x(ln_mass, order) for x in splines]) for order in (0, 1))
        self.ln_virial, self.gaussian = virial, world.dn_dlnM(np.exp(virial), z[:, None]) * jacobian
        self.nu = 1.686 / world.sigma(np.exp(virial), z[:, None])
        self._slope = RectBivariateSpline(
            z, ln_mass, np.gradient(np.log(self.gaussian + 1e-300), ln_mass, axis=1), kx=1, ky=1
        )
        self.set_f_NL(f_NL)

    def set_f_NL(self, f_NL):
        ratio = np.exp(brute_force.ln_edgeworth(self.nu, 3e-4 * f_NL))
        self.cumulative = (self.gaussian * ratio * self.cell_volume).cumsum()
        return self

    def eddington_corrected(self, z, observed, scatter):
        """The most probable true masses, which is what a corrected catalogue lists."""
        ln_mass = np.log(observed)
        for _ in range(20):
            ln_mass = np.log(observed) + scatter**2 * self._slope.ev(z, ln_mass)
        return np.exp(ln_mass)

    def draw(self, rng, scatter, share=1):
        """The redshift and the observed mass of every halo, in a share of the area."""
        total = self.cumulative[-1]
        places = rng.uniform(0, total, rng.poisson(share * total))
        # The search is faster in order.
        order, cells = places.argsort(), np.empty(len(places), int)
        cells[order] = np.searchsorted(self.cumulative, places[order])
        row, column = np.divmod(cells, 600)
        z = rng.uniform(self.z_edges[row], self.z_edges[row + 1])
        ln_mass = rng.uniform(self.ln_edges[column], self.ln_edges[column + 1])
        return z, np.exp(rng.normal(ln_mass, scatter))


def nfw_particles(rng, mass, concentration, radius, particle_mass, reach=2.0):
    """Radii of a Poisson sample of an NFW halo, to `reach` times the `radius` that holds `mass`."""
    y = np.geomspace(1e-3, reach * concentration, 2000)
    inside = (np.log1p(y) - y / (1 + y)) / (
        np.log1p(concentration) - concentration / (1 + concentration)
    )
    draws = rng.uniform(0, inside[-1], rng.poisson(inside[-1] * mass / particle_mass))
    return np.interp(draws, inside, y) * radius / concentration


def positive_normal(rng, mean, scatter):
    """Gaussian with a fractional `scatter`, redrawn until positive."""
    values = rng.normal(mean, scatter * mean)
    while (bad := values <= 0).any():
        values[bad] = rng.normal(mean[bad], scatter * mean[bad])
    return values


def detect(rng, z, mass, relation, depth=1.0, w=-1.0, omegam=0.3, h=0.7):
    """The signal xi of each halo of M500c `mass` in a survey like SPT's, or 0 if it is unseen."""
    A, B, C, D = relation

    def hubble(z):
        return np.sqrt(omegam * (1 + z) ** 3 + (1 - omegam) * (1 + z) ** (3 + 3 * w))

    zeta = depth * A * (mass * h / 3e14) ** B * (hubble(z) / hubble(0.6)) ** C
    zeta = zeta * rng.lognormal(0, D, len(z))
    return np.where(zeta < 2, 0, rng.normal(np.sqrt(zeta**2 + 3)))


def _lattice(rows, columns, counts):
    """Points that follow a table of counts by cell, between these edges, with hardly any noise."""
    size = round(counts.sum())
    first, second = (np.arange(size) + 0.5) / size, (np.arange(size) * (5**0.5 - 1) / 2 + 0.5) % 1
    by_row = np.append(0, counts.sum(axis=1).cumsum()) / counts.sum()
    within = np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)])
    chosen = within[np.searchsorted(by_row, first) - 1]
    along = [np.interp(u * row[-1], row, columns) for u, row in zip(second, chosen, strict=True)]
    return np.interp(first, by_row, rows), np.array(along)


def noise_free_detections(haloes, area_deg2, z_error, z_limit=3, share=np.ones_like):
    """The signals above 5 and the measured redshifts that a survey expects, 0 for a candidate.

    `haloes` is from `brute_force.haloes_by_signal`, and `z_error` and the `share` of the clusters
    that are listed are functions of the true z.
    """
    ln_zeta, step = np.linspace(np.log(2), 5.5, 1400, retstep=True)
    xi, z_edges = np.geomspace(5, 200, 500), np.linspace(0, 3, 601)
    z, ln_zeta = z_edges[1:] - 0.0025, ln_zeta[1:] - step / 2
    by_xi = np.diff(ndtr(xi - np.sqrt(np.exp(2 * ln_zeta) + 3)[:, None]))
    counts = (area_deg2 * 0.005 * step * np.exp(haloes(z, ln_zeta)) @ by_xi).T
    by_z = np.diff(ndtr((z_edges - z[:, None]) / (z_error(z) + 1e-9)[:, None]))
    signal, measured = _lattice(xi, z_edges, (counts * (z < z_limit) * share(z)) @ by_z)
    unconfirmed = _lattice(xi, z_edges, counts * (z > z_limit))[0] if z_limit < 3 else []
    return np.append(signal, unconfirmed), np.append(measured, np.zeros(len(unconfirmed)))
