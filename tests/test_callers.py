"""The library as programs call it: with astropy's arrays, from threads, and through pickle."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from astropy import units
from astropy.table import Column, MaskedColumn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from cobaya_cmemu import Cosmology, InputError, concentration, extremes, nfw
from cobaya_cmemu.emulator import Emulator
from cobaya_cmemu.numerics.arrays import widened
from cobaya_cmemu.observables.catalogue import Catalogue
from cobaya_cmemu.training.concentration import Measured

from support import FIDUCIAL, models

FORMAT_1 = Path(__file__).with_name("emulator_format_1.npz")
CALLS = {
    "radius": lambda x, cosmo: nfw.delta_sigma(x, 1e15, 4, 0.3, cosmo),
    "lens": lambda x, cosmo: nfw.critical_surface_density(x, cosmo, 2.0),
    "planes": lambda x, cosmo: nfw.critical_surface_density(0.3, cosmo, x),
    "N(z)": lambda x, cosmo: nfw.shear(1, 1e15, 4, 0.3, cosmo, nfw.Sources([1, 2], x)),
    "mean": lambda x, cosmo: concentration.relation(cosmo).mean(1e14, x),
    "mean_or_nan": lambda x, cosmo: concentration.relation(cosmo).mean_or_nan(1e14, x),
    "exclusion": lambda x, cosmo: extremes.exclusion_mass(cosmo, 0.1, x),
    "catalogue": lambda x, cosmo: Catalogue.from_arrays(x, 1e15, 1e14, "vir").z,
    "measured": lambda x, cosmo: Measured(np.array([1e13, 1e14]), x).concentration,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_columns_are_taken_rightly_or_refused(cosmo, call):
    values = [0.7, 0.9]
    for same in (Column(values), MaskedColumn(values), np.float32(values), values * units.one):
        result = call(same, cosmo)
        assert_array_equal(result, call(values, cosmo))
        assert type(result) in (np.ndarray, np.float64)
    for unit in (Column(values, unit="kpc"), values * units.percent, [0.7 * units.kpc, 0.9]):
        with pytest.raises(InputError, match="has a unit"):
            call(unit, cosmo)
    for kind in (np.ma.array, MaskedColumn):
        with pytest.raises(InputError, match="has masked values"):
            call(kind(values, mask=[False, True]), cosmo)


@given(st.integers(-999999, 999999), st.integers(-12, 14))
def test_single_precision_keeps_its_decimals(digits, exponent):
    value = float(f"{digits}e{exponent}")
    assert widened(np.float32([value])) == value


def test_a_masked_name_is_no_name():
    names = MaskedColumn(["a", "b"], mask=[True, False])
    assert Catalogue.from_arrays([0.3, 0.4], 1e15, 1e14, "vir", names).rows.names == ["row 1", "b"]


@pytest.mark.parametrize("model", ["diemer19", "extended"])
def test_threads_agree_with_one(model):
    def c(sigma8):
        cosmo = Cosmology.emulated(**FIDUCIAL | {"sigma8": sigma8})
        return concentration.relation(cosmo, model).mean(1e14, [0, 0.3, 0.6, 1])

    values, interval = np.linspace(0.65, 1, 8), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(c, values))
    finally:
        sys.setswitchinterval(interval)
    assert_array_equal(results, [c(each) for each in values])


@pytest.mark.parametrize("name", ["extended", "stacked", "diemer19", "ludlow16", "neto07"])
def test_models_and_relations_pickle(cosmo, name):
    model = concentration.load_model(name)
    expected = (relation := model(cosmo)).mean(1e14, 0)
    assert pickle.loads(pickle.dumps(relation)).mean(1e14, 0) == expected
    assert pickle.loads(pickle.dumps(model))(cosmo).mean(1e14, 0) == expected


@pytest.mark.parametrize(
    ("likelihood", "options", "model"),
    [
        ("ExtremeClusters", models.SPT, "extended"),
        ("ClusterConcentrations", {"dataset": "clash"}, "diemer19"),
    ],
)
def test_a_cobaya_model_pickles_before_and_after_use(likelihood, options, model):
    # Cobaya's own Gaussian priors do not pickle.
    sigma8 = {"prior": {"min": 0.6, "max": 1.0}}
    original = models.build(likelihood, options, concentration={"model": model}, sigma8=sigma8)
    fresh = pickle.dumps(original)
    models.ln_like(original, sigma8=0.9)
    copies = [pickle.loads(each) for each in (fresh, pickle.dumps(original))]
    expected = models.ln_like(original, sigma8=0.75)
    assert [models.ln_like(copy, sigma8=0.75) for copy in copies] == [expected] * 2


def test_an_archive_with_a_damaged_directory_is_named(tmp_path):
    data = bytearray(FORMAT_1.read_bytes())
    # The method of compression of the first member.
    data[data.index(b"PK\x01\x02") + 10] = 77
    (tmp_path / "bad.npz").write_bytes(data)
    with pytest.raises(InputError, match=r"bad\.npz is damaged"):
        Emulator.load(tmp_path / "bad.npz")


@pytest.mark.parametrize(
    ("name", "suggested"), [("extended", False), ("stacked", False), ("neto07", True)]
)
def test_a_model_is_not_suggested_in_place_of_itself(name, suggested):
    with pytest.raises(InputError) as refusal:
        concentration.load_model(name).require_covers([1e14], [7.0], "200c")
    assert ("such as extended" in str(refusal.value)) == suggested
