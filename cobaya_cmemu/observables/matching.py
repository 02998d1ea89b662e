"""Recognising one cluster in two catalogues, by its position or by its full name."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Array
from .rows import Rows

# Names such as SPT-CL J0102-4915 and PSZ2 G297.97-67.74 hold a position.
_EQUATORIAL = re.compile(r"j(\d\d)(\d\d)(\.\d+|\d\d(?:\.\d+)?|)([+-])(\d\d)(\d\d)")
_GALACTIC = re.compile(r"g(\d{3}\.\d+)([+-]\d\d\.\d+)")
_NUMBERED = re.compile(r"(\D*)(\d+)")
# In degrees: how far a listed position may be from the cluster's centre, and the same for a name
# that gives the right ascension only to a minute of time.
_PRECISE, _ROUGH = 0.05, 0.15
# How far two redshifts of one cluster may differ, over 1 + z, beside three times their errors. A
# full name is stronger evidence than a neighbouring position, and allows more.
_NEIGHBOURS, _NAMESAKES = 0.02, 0.15


class Listing(NamedTuple):
    """Some clusters: their rows in a table, and their redshifts with any errors."""

    rows: Rows
    z: Array
    z_error: Array


def _position_in(key: str) -> tuple[float, float, float, bool]:
    """Read a name's longitude, latitude and precision in degrees, and whether it is galactic."""
    if found := _EQUATORIAL.search(key):
        hours, minutes, rest, sign, degrees, arcmin = found.groups()
        # The digits are cut off, and not rounded, so the middle of a minute is the best guess.
        part = float(rest or 0.5) if "." in rest[:1] or not rest else float(rest) / 60
        ra = 15 * (int(hours) + (int(minutes) + part) / 60)
        dec = float(f"{sign}1") * (int(degrees) + (int(arcmin) + 0.5) / 60)
        return ra, dec, _PRECISE if rest else _ROUGH, False
    if found := _GALACTIC.search(key):
        return float(found[1]), float(found[2]), _PRECISE, True
    return np.nan, np.nan, np.nan, False


def _positions(rows: Rows) -> tuple[Array, Array, Array]:
    """Give each cluster's right ascension, declination and precision, from its columns or name."""
    from astropy.coordinates import SkyCoord

    found = np.reshape([_position_in(key) for key in rows.keys], (-1, 4))
    ra, dec, precision, galactic = found.T
    dec[np.abs(dec) > 90] = np.nan
    if (some := (galactic == 1) & ~np.isnan(dec)).any():
        place = SkyCoord(ra[some], dec[some], unit="deg", frame="galactic").icrs
        ra[some], dec[some] = place.ra.deg, place.dec.deg
    if rows.ra_dec is not None:
        listed = ~np.isnan(rows.ra_dec).any(axis=1)
        (ra[listed], dec[listed]), precision[listed] = rows.ra_dec[listed].T, _PRECISE
    return ra, dec, precision


def _redshift_gap(ours: Listing, theirs: Listing, pairs: Array, tolerance: float) -> Array:
    """Give the difference in redshift of each pair of clusters, over the most that is allowed."""
    first, second = pairs
    errors = np.hypot(ours.z_error[first], theirs.z_error[second])
    return np.abs(ours.z[first] - theirs.z[second]) / (tolerance * (1 + ours.z[first]) + 3 * errors)


def _neighbours(ours: Listing, theirs: Listing) -> tuple[Array, Array]:
    """Find the pairs at one place and redshift, as (2, pair), and how far apart each pair is."""
    from astropy import units
    from astropy.coordinates import SkyCoord, search_around_sky

    positions = [_positions(each.rows) for each in (ours, theirs)]
    placed = [np.flatnonzero(~np.isnan(dec)) for _, dec, _ in positions]
    if not all(map(len, placed)):
        return np.zeros((2, 0), int), np.zeros(0)
    both = zip(positions, placed, strict=True)
    places = (SkyCoord(ra[some], dec[some], unit="deg") for (ra, dec, _), some in both)
    first, second, separation, _ = search_around_sky(*places, 2 * _ROUGH * units.deg)
    pairs = np.array([placed[0][first], placed[1][second]])
    on_sky = separation.deg / (positions[0][2][pairs[0]] + positions[1][2][pairs[1]])
    in_redshift = np.nan_to_num(_redshift_gap(ours, theirs, pairs, _NEIGHBOURS))
    near = (on_sky < 1) & (in_redshift < 1)
    return pairs[:, near], np.hypot(on_sky, in_redshift)[near]


def _namesakes(ours: Listing, theirs: Listing) -> Array:
    """Find the pairs that have one name, and are not listed far apart on the sky, as (2, pair)."""
    places = defaultdict(list)
    for index, key in enumerate(theirs.rows.keys):
        places[key].append(index)
    pairs = [(i, j) for i, key in enumerate(ours.rows.keys) if key for j in places.get(key, ())]
    found = np.array(pairs, int).reshape(-1, 2).T
    if ours.rows.ra_dec is None or theirs.rows.ra_dec is None:
        return found
    from astropy.coordinates import angular_separation

    here, there = np.radians(ours.rows.ra_dec[found[0]]), np.radians(theirs.rows.ra_dec[found[1]])
    return found[:, ~(np.degrees(angular_separation(*here.T, *there.T)) > 4 * _ROUGH)]


def best_matches(ours: Listing, theirs: Listing, strength: Array) -> Array:
    """Find each of our clusters in a list that is known to hold them, or give -1.

    A cluster of the same name comes before a neighbour. The nearest in redshift and on the sky is
    chosen, and then the row with the greatest `strength`, so that their order never matters.
    """
    named, (near, distance) = _namesakes(ours, theirs), _neighbours(ours, theirs)
    gap = np.nan_to_num(_redshift_gap(ours, theirs, named, _NAMESAKES))
    first, second = np.concatenate([named[:, gap < 1], near], axis=1)
    # Namesakes cost less than 1, and neighbours more.
    cost = np.concatenate([gap[gap < 1], 1 + distance])
    order = np.lexsort((-strength[second], cost.round(6), first))
    lenses, best = np.unique(first[order], return_index=True)
    found = np.full(len(ours.z), -1)
    found[lenses] = second[order][best]
    return found


def namesake_groups(keys: list[str], z: Array) -> Array:
    """Number the clusters of one list, in which one name may serve two at very different z."""
    name = np.unique(np.array(keys, "T"), return_inverse=True)[1]
    order = np.lexsort((z, name))
    apart = np.diff(z[order], prepend=0) > _NAMESAKES * (1 + np.roll(z[order], 1))
    return np.cumsum(apart | (np.diff(name[order], prepend=-1) > 0))[np.argsort(order)]


def _is_serial(rows: Rows) -> Array:
    """Say which names only number the rows of their table, as 17, cl17 and B do, unlike A1689."""
    parts = [_NUMBERED.fullmatch(key) for key in rows.keys]
    sizes = Counter(found[1] for found in parts if found)
    length = rows.numbers.max(initial=0)
    serial = np.array([len(key) < 3 for key in rows.keys], bool)
    for row, found in enumerate(parts):
        if found:
            serial[row] = not found[1] or int(found[2]) <= max(length, 10 * sizes[found[1]])
    return serial


def in_both(ours: Listing, theirs: Listing) -> Array:
    """Give the indices of our clusters that are also in a list which may well be independent.

    Such a cluster is the same row of the same table, or agrees in redshift with a neighbour on the
    sky or with a cluster of the same full name.
    """
    same_table = ours.rows.origin == theirs.rows.origin
    same_row = np.flatnonzero(same_table & np.isin(ours.rows.numbers, theirs.rows.numbers))
    named = _namesakes(ours, theirs)
    named = named[:, ~(_is_serial(ours.rows)[named[0]] & _is_serial(theirs.rows)[named[1]])]
    agree = ~(_redshift_gap(ours, theirs, named, _NAMESAKES / 2) > 1)
    # If most namesakes are different clusters, the names are a numbering after all.
    by_name = named[0, agree & (2 * agree.sum() > len(agree))]
    return np.unique(np.concatenate([same_row, by_name, _neighbours(ours, theirs)[0][0]]))
