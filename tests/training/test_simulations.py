import pytest

from cobaya_cmemu import InputError
from cobaya_cmemu.training.simulations import SimulationFiles

from support import FIDUCIAL


@pytest.mark.parametrize(
    ("unit", "message"), [("arcmin", "lengths, not arcmin"), ("furlongs?", "Unknown radius_unit")]
)
def test_the_option_radius_unit_must_be_a_length(unit, message):
    with pytest.raises(InputError, match=message):
        SimulationFiles("t.csv", radius_unit=unit)


def test_the_radii_in_a_file_must_be_lengths(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("z,halo,radius [arcmin],particle_mass\n0,1,0.5,1e10\n")
    with pytest.raises(InputError, match="lengths, not arcmin"):
        SimulationFiles(path, kind="particles", fixed=FIDUCIAL).read()


def test_select_applies_to_a_binned_table(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("z,mass,c\n0,1e12,7\n0,1e13,6\n0,1e14,5\n")
    (relations,) = SimulationFiles(path, kind="binned", select="mass > 2e12").read()[1].values()
    assert relations[0].concentration.tolist() == [6, 5]
