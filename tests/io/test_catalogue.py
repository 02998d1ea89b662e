import logging

import pytest

from cobaya_cmemu import InputError
from cobaya_cmemu.io.catalogue import read_catalogue

from support import SHARED, needs_shared

HEADER = "name,z,mass,mass_err\n"


def read(tmp_path, rows, header=HEADER, mass_unit="1e14 Msun"):
    (tmp_path / "c.csv").write_text(header + rows)
    return read_catalogue(tmp_path / "c.csv", mdef="500c", mass_unit=mass_unit)


@needs_shared
@pytest.mark.parametrize(
    ("file", "columns", "select", "size"),
    [
        (
            "SPT2500d.fits",
            {"name": "SPT_ID", "mass": "M500", "mass_err": ["M500_uerr", "M500_lerr"]},
            None,
            516,
        ),
        (
            "HFI_PCCS_SZ-union_R2.08.fits",
            {"mass": "MSZ", "mass_err": ["MSZ_ERR_UP", "MSZ_ERR_LOW"]},
            None,
            1094,
        ),
        (
            "HFI_PCCS_SZ-union_R2.08.fits",
            {"mass": "MSZ", "mass_err": "MSZ_ERR_UP"},
            "COSMO == true and MSZ > 12",
            3,
        ),
        (
            "E-D56Clusters.fits",
            {"mass": "M500cUPP", "mass_err": ["M500cUPP_errPlus", "M500cUPP_errMinus"]},
            None,
            182,
        ),
    ],
)
def test_real_catalogues_as_they_are(file, columns, select, size):
    assert (
        len(
            read_catalogue(
                SHARED / "catalogues" / file,
                mdef="500c",
                mass_unit="1e14 Msun",
                columns=columns,
                select=select,
            )
        )
        == size
    )


def test_rows_without_a_redshift_or_mass_are_counted(tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        assert read(tmp_path, "a,0.3,5,1\nb,,5,1\nc,-1,0,0\nd,0.3,--,\n").rows.names == ["a"]
    assert "3 of 4 rows have no redshift or no mass" in caplog.text


@pytest.mark.parametrize("order", [1, -1])
def test_a_cluster_listed_twice_is_kept_once(tmp_path, order):
    clusters = read(
        tmp_path, "".join(["Abell 1,0.3,5,1\n", "ABELL1,0.301,6,0.6\n", "b,0.3,5,1\n"][::order])
    )
    assert sorted(clusters.mass(0.7)) == [5e14, 6e14]
    assert len(read(tmp_path, "0.3,5,1\n0.3,5,1\n0.4,5,1\n", "z,mass,mass_err\n")) == 2


def test_two_sides_of_an_error_are_averaged(tmp_path):
    assert read(
        tmp_path, "0.3,10,1,-2\n", "z,mass,mass_err_plus,mass_err_minus\n"
    ).fractional_error == [0.15]


@pytest.mark.parametrize(
    ("rows", "unit", "message"),
    [
        ("a,0.3,5,1\nb,0.3,NaN,1\n", "1e14 Msun", r"row 2 \(b\): mass = 'NaN'"),
        ("a,0.3,5,-1\n", "1e14 Msun", r"row 1 \(a\): mass_err = '-1' must be zero or positive"),
        ("a,0.3,5,\n", "1e14 Msun", "mass_err = '' is missing"),
        ("a,0.3,-5,1\n", "1e14 Msun", "is negative"),
        ("a,0.3,14.5,0.1\n", "Msun", "log masses"),
        ("a,0.3,5e14,1e14\nb,0.3,14.5,0.1\n", "Msun", r"row 2 \(b\).*log masses"),
        ("a,0.3,14.5,0.1\nb,0.3,14.9,0.08\n", "1e14 Msun", "look like logarithms"),
        ("a,0.3,5,1\na,0.4,5,1\n", "1e14 Msun", "same name"),
        ("a,,5,1\n", "1e14 Msun", "no row with both"),
    ],
)
def test_bad_rows_are_named(tmp_path, rows, unit, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, rows, mass_unit=unit)


@pytest.mark.parametrize(
    "text",
    [
        "name z mass mass_err\n# - - 1e15Msun 1e15Msun\nA 0.3 1.2 0.15\n",
        "name,z,mass,mass_err\n,,1e15 Msun,1e15 Msun\nA,0.3,1.2,0.15\n",
    ],
)
def test_a_line_of_units_under_the_header_is_read(text, tmp_path):
    (path := tmp_path / "cat.txt").write_text(text)
    assert read_catalogue(path, mdef="500c", mass_unit=None).mass(0.7) == pytest.approx([1.2e15])
    with pytest.raises(InputError, match=r"1e15 ?Msun', but would be read in '1e14 Msun'"):
        read_catalogue(path, mdef="500c", mass_unit="1e14 Msun")


def test_namesakes_far_apart_in_redshift_are_two_clusters(tmp_path):
    assert read(tmp_path, "a,0.3,5,1\na,0.9,5,1\n").z.tolist() == [0.3, 0.9]


@pytest.mark.parametrize(
    "comment", ["[-] [-] [1e15 Msun] [1e15 Msun]", "mass: M500 in 10^15 M_sun", "1e15Msun 1e15Msun"]
)
def test_a_unit_in_any_comment_must_agree(comment, tmp_path):
    (path := tmp_path / "cat.txt").write_text(f"name z mass mass_err\n# {comment}\nA 0.3 1.2 0.1\n")
    assert read_catalogue(path, mdef="500c", mass_unit="1e15 Msun").mass(0.7) == [1.2e15]
    with pytest.raises(InputError, match=r"15 ?M_?sun', but the masses would be read in '1e14"):
        read_catalogue(path, mdef="500c", mass_unit="1e14 Msun")
