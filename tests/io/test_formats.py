"""A table means the same in every format and storage type, or is refused with the cause."""

import gzip
import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import pytest
from astropy.io import fits, votable
from astropy.table import MaskedColumn, Table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cobaya_cmemu import Cosmology, InputError
from cobaya_cmemu.extremes import ExtremesLikelihood, Survey
from cobaya_cmemu.files import checksum, existing_file
from cobaya_cmemu.io import formats
from cobaya_cmemu.io.catalogue import read_catalogue, read_concentrations
from cobaya_cmemu.io.tables import read_matrix, read_table
from cobaya_cmemu.mass_function import HaloAbundance, MassFunctionModel
from cobaya_cmemu.observables.catalogue import Catalogue
from cobaya_cmemu.observables.conventions import MassConventions

from support import FIDUCIAL

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
OPTIONS = {"mdef": "500c", "mass_unit": "1e14 Msun"}
FORMATS = {
    "t.csv": {"format": "ascii.csv"},
    "t.csv.gz": {"format": "ascii.csv"},
    "t.tsv": {"format": "ascii.tab"},
    "t.txt": {"format": "ascii.fixed_width"},
    "t.ecsv": {"format": "ascii.ecsv"},
    "t.ecsv.gz": {"format": "ascii.ecsv"},
    "t.tbl": {"format": "ascii.ipac"},
    "t.dat": {"format": "ascii.mrt"},
    "t.fits": {"format": "fits"},
    "t.fits.gz": {"format": "fits"},
    "t.vot": {"format": "votable"},
    "t.xml": {"format": "votable", "tabledata_format": "binary2"},
    "t.h5": {"format": "hdf5", "path": "found/clusters", "serialize_meta": True},
    "t.hdf5": None,
}
WITH_UNITS = ["t.ecsv", "t.tbl", "t.dat", "t.fits", "t.vot", "t.h5", "t.hdf5"]


def write(table, path):
    """The last of the formats is a group with a data set for each column."""
    if FORMATS[path.name] is None:
        with h5py.File(path, "w") as file:
            for name, column in table.columns.items():
                values = np.asarray(column)
                file[f"found/{name}"] = values.astype("S") if values.dtype.kind == "U" else values
                if column.unit:
                    file[f"found/{name}"].attrs["units"] = str(column.unit)
                if np.ma.is_masked(column):
                    file[f"found/{name}.mask"] = column.mask
        return path
    table.write(plain := path.with_name(path.name.removesuffix(".gz")), **FORMATS[path.name])
    if path != plain:
        path.write_bytes(gzip.compress(plain.read_bytes()))
    return path


def three(**changes):
    columns = {"name": ["p", "q r", "s"], "z": [0.4, 0.7, 1.1], "mass": [9.5, 7.25, 4.0]}
    return Table(columns | {"mass_err": [0.95, 1.45, 1.0]} | changes)


def from_text(tmp_path, text, **options):
    (tmp_path / "t.txt").write_text(text, encoding="utf-8")
    return read_catalogue(tmp_path / "t.txt", **OPTIONS | options)


ROWS = st.lists(
    st.tuples(st.integers(30, 120), st.integers(300, 1000), st.integers(30, 90)),
    min_size=2,
    max_size=5,
    unique_by=lambda row: row[1],
)


@settings(max_examples=12)
@given(ROWS, st.sampled_from(["<f4", ">f4", "<f8", ">f8"]), st.sampled_from(["<i8", ">i8", "U"]))
def test_ln_l_is_the_same_in_every_format_and_storage_type(rows, floats, identifiers):
    """The lowest cluster lies on the edge of the window, and one more row has no redshift."""
    z, mass, error = np.transpose(rows) / 100
    survey, choices = Survey(1000.0, (z.min(), 1.5), top=len(z)), MassFunctionModel()
    abundance = HaloAbundance(Cosmology.emulated(**FIDUCIAL), choices)

    def ln_l(clusters):
        likelihood = ExtremesLikelihood(clusters, survey, MassConventions(False), choices)
        return likelihood.ln_likelihood(abundance.cosmo)

    expected = ln_l(Catalogue.from_arrays(z, mass * 1e14, error * 1e14, "500c"))
    table = Table({"id": (7 * 10**17 + np.arange(len(z) + 1)).astype(identifiers)})
    table["z"] = MaskedColumn([*z, 0.9], mask=[False] * len(z) + [True], dtype=floats)
    table["mass"], table["mass_err"] = np.array([[*mass, 30], [*error, 3]], dtype=floats)
    for name in FORMATS:
        with TemporaryDirectory() as folder:
            # astropy writes only doubles as CDS.
            doubles = Table(table, dtype=[table["id"].dtype, "f8", "f8", "f8"])
            path = write(doubles if name == "t.dat" else table, Path(folder, name))
            clusters = read_catalogue(path, select=f"z >= {z.min()}", **OPTIONS)
        assert clusters.rows.names == [str(7 * 10**17 + row) for row in range(len(z))], name
        assert ln_l(clusters) == pytest.approx(expected, abs=1e-9), name


@pytest.mark.parametrize("name", FORMATS)
def test_an_empty_table_can_be_a_result(tmp_path, name):
    if name in ("t.dat", "t.txt"):
        # astropy cannot write these without rows.
        lines = write(three(), tmp_path / name).read_text().splitlines()
        (path := tmp_path / name).write_text("\n".join(lines[:-3]) + "\n")
    else:
        path = write(three()[:0], tmp_path / name)
    options = {"mdef": "200m", "mass_unit": "Msun/h", "select": "name != p and z > 0.1"}
    clusters = read_catalogue(path, may_be_empty=True, **options)
    assert (len(clusters), clusters.default_scale) == (0, ("200m", 1))
    assert clusters.mass(0.7).shape == clusters.mdef.shape == (0,)
    with pytest.raises(InputError, match="no rows"):
        read_catalogue(path, **options)


def test_a_selection_may_leave_nothing(tmp_path):
    path = write(three(), tmp_path / "t.csv")
    assert not len(read_catalogue(path, select="z > 2", may_be_empty=True, **OPTIONS))


@pytest.mark.parametrize("name", WITH_UNITS)
def test_a_unit_in_the_file_must_be_that_of_the_option(tmp_path, name):
    table = three()
    table["mass"].unit = table["mass_err"].unit = "1e15 solMass"
    path = write(table, tmp_path / name)
    with pytest.raises(InputError, match=r"mass is in '1.*15 ?solMass', but .* in '1e14 Msun'"):
        read_catalogue(path, **OPTIONS)
    for unit in ("1e15 Msun", "10^15 Msun/h70", None):
        assert_allclose(read_catalogue(path, mdef="vir", mass_unit=unit).mass(0.7)[0], 9.5e15)


@pytest.mark.parametrize(
    "unit",
    [
        "1e14 Msun/h",
        "10^14 h^-1 Msol",
        "10+14h-1Msun",
        "10¹⁴ M☉/h",
        r"$10^{14} M_\odot/h$",
        "10**14 solMass / littleh",
    ],
)
def test_units_as_people_write_them(tmp_path, unit):
    text = f"z,mass [{unit}],mass_err ({unit})\n0.3,5,1\n"
    assert from_text(tmp_path, text, mass_unit="1e14 Msun/h").mass(0.5) == [1e15]
    with pytest.raises(InputError, match="would be read in '1e14 Msun'"):
        from_text(tmp_path, text)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("z,mass,mass_err [1e13 Msun]", "mass_err .* is in '1e13 Msun'"),
        ("z,mass [1e14 Msun/h70],mass_err", "is in '1e14 Msun/h70'"),
        ("z,mass [1e14 suns],mass_err", "is in '1e14 suns'"),
        ("z,mass [log Msun],mass_err", "is in 'log Msun'"),
        ("z,mass,mass_err (fractional)", "is in 'fractional'"),
        ("z [km/s],mass,mass_err", "as a plain number"),
    ],
)
def test_no_unit_is_ignored(tmp_path, header, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, f"{header}\n0.3,5,1\n")


def test_a_remark_in_brackets_is_no_unit(tmp_path):
    assert from_text(tmp_path, "z (spec),mass (SZ),mass_err\n0.3,5,1\n").z == [0.3]


def test_the_name_of_a_column_can_contradict_the_options(tmp_path):
    for label, message in (("M200m", "would be read as 500c"), ("logM", "undo any logarithm")):
        with pytest.raises(InputError, match=message):
            from_text(tmp_path, f"z,{label},mass_err\n0.3,5,1\n", columns={"mass": label})


@pytest.mark.parametrize(("unit", "cell", "error"), [("%", 8, 0.08), ("dex", 0.1, 0.230259)])
def test_relative_errors_of_mass(tmp_path, unit, cell, error):
    clusters = from_text(tmp_path, f"z,mass,mass_err [{unit}]\n0.3,5,{cell}\n")
    assert clusters.fractional_error == pytest.approx([error], abs=1e-6)
    with pytest.raises(InputError, match="mass_err_minus"):
        from_text(tmp_path, f"z,mass,mass_err_plus [{unit}],mass_err_minus\n0.3,5,{cell},1\n")


def test_both_sides_of_the_error_of_c(tmp_path):
    path = write(three(c=[4, 5, 6], up=[1, 2, 3], low=[-0.5, 0.25, -1]), tmp_path / "t.csv")
    c_err = read_concentrations(path, columns={"c_err": ["up", "low"]}, **OPTIONS)[2]
    assert c_err.tolist() == [[1, 2, 3], [0.5, 0.25, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "#RESOURCE=x\n#Column\tz\t(F4.2)\n\nName\tz\tmass\tmass_err\n \t \t10+14Msun\t10+14Msun\n"
        "----\t---\t---\t---\nAbell 7\t0.25\t6.5\t1.3\n\n",
        "Name|z|mass|mass_err\n||10+14Msun|10+14Msun\n----|-|--|--\nAbell 7|0.25|6.5|1.3\n",
        "| name | Cluster Name | z | mass | mass_err |\n| Abell 7 | X 1 | 0.25 | 6.5 | 1.3 |\n",
        'name z mass mass_err\n"Abell 7" 2.5D-1 0.65d+01 1.3D0\n',
        "#name(0) z(1) mass(2) mass_err(3)\n#z: the redshift\n'x' 0.25 6.5 1.3\n".replace(
            "'x'", '"Abell 7"'
        ),
        "name\tz\tmass\tmass_err\nAbell 7\t25e-2\t65e-1\t13e-1\n---\t---\t---\t---\n",
    ],
)
def test_text_from_archives_and_programs(tmp_path, text):
    clusters = from_text(tmp_path, text)
    assert clusters.rows.names == ["Abell 7"]
    assert_allclose(
        [clusters.z, clusters.mass(1), clusters.fractional_error], [[0.25], [6.5e14], [0.2]]
    )
    if "Msun" in text:
        with pytest.raises(InputError, match=r"is in '10\+14Msun'"):
            from_text(tmp_path, text, mass_unit="1e15 Msun")


@pytest.mark.parametrize(
    "mark", ["-99.9", "-9.999", "-999.", "-1e30", "-32768", "---", "—", "null"]
)
def test_marks_of_a_missing_value(tmp_path, caplog, mark):
    with caplog.at_level(logging.WARNING):
        clusters = from_text(tmp_path, f"name,z,mass,mass_err\na,{mark},5,1\nb,0.3,5,1\n")
    assert clusters.rows.names == ["b"]
    assert "1 of 2 rows" in caplog.text


def test_the_nulls_of_fits(tmp_path):
    """An undefined logical, a null among scaled integers, and a null in an ASCII table."""
    z = fits.Column("z", "I", null=777, array=[400, 777, 600])
    rest = [fits.Column(name, "E", array=three()[name]) for name in ("mass", "mass_err")]
    hdu = fits.BinTableHDU.from_columns([fits.Column("merger", "L", array=[0, 0, 0]), z, *rest])
    hdu.header["TSCAL2"] = 0.001
    hdu.writeto(path := tmp_path / "t.fits")
    data = bytearray(path.read_bytes())
    assert data[2 * 2880] == ord("F")
    data[2 * 2880] = 0
    path.write_bytes(data)
    assert_allclose(read_catalogue(path, **OPTIONS).z, [0.4, 0.6])
    assert_allclose(read_catalogue(path, select="not merger", **OPTIONS).z, [0.6])
    z = fits.Column("z", "F6.2", null="9.99", array=[0.4, 9.99, 0.6], ascii=True)
    rest = [fits.Column(x, "F6.2", array=three()[x], ascii=True) for x in ("mass", "mass_err")]
    fits.TableHDU.from_columns([z, *rest]).writeto(path, overwrite=True)
    assert_allclose(read_catalogue(path, **OPTIONS).z, [0.4, 0.6])


def test_the_nulls_of_cds_and_votable(tmp_path):
    rule = "-" * 80
    (tmp_path / "ReadMe").write_text(
        f"Byte-by-byte Description of file: t.dat\n{rule}\n"
        f"   Bytes Format Units   Label     Explanations\n{rule}\n"
        "   1-  5  F5.3  ---     z         ?=9.999 Redshift\n"
        "   7-  9  F3.1 10+14Msun mass     ? Mass\n"
        f"  11- 13  F3.1 10+14Msun mass_err ? Error\n{rule}\n"
    )
    (tmp_path / "t.dat").write_text("0.400 5.0 1.0\n9.999 6.0 1.0\n0.500\n")
    assert read_catalogue(tmp_path / "t.dat", **OPTIONS).z.tolist() == [0.4]
    (tmp_path / "t.vot").write_text(
        '<VOTABLE version="1.3"><RESOURCE><TABLE>'
        '<FIELD name="z" datatype="float"><VALUES null="9.999"/></FIELD>'
        '<FIELD name="mass" datatype="int" unit="10+14Msun"><VALUES null="77"/></FIELD>'
        '<FIELD name="mass_err" datatype="double"/><DATA><TABLEDATA>'
        "<TR><TD>0.4</TD><TD>5</TD><TD>1</TD></TR><TR><TD>9.999</TD><TD>5</TD><TD>1</TD></TR>"
        "<TR><TD>0.5</TD><TD>77</TD><TD>1</TD></TR><TR><TD/><TD>5</TD><TD>1</TD></TR>"
        "</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>"
    )
    assert read_catalogue(tmp_path / "t.vot", **OPTIONS).z.tolist() == [0.4]


@pytest.mark.parametrize("name", ["--", "n/a", "?", "-99", "nan", "4E+16"])
def test_a_missing_name_merges_no_clusters(tmp_path, name):
    assert len(from_text(tmp_path, f"name,z,mass,mass_err\n{name},0.5,9,1\n{name},0.51,4,1\n")) == 2


@pytest.mark.parametrize("name", ["t.fits", "t.vot", "t.h5"])
def test_one_of_several_tables_is_chosen(tmp_path, name):
    path, tables = tmp_path / name, {"NORTH": three()[:1], "SOUTH": three()[1:]}
    if name == "t.fits":
        hdus = [fits.BinTableHDU(table, name=key) for key, table in tables.items()]
        fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path)
    elif name == "t.vot":
        file = votable.from_table(tables["NORTH"])
        file.resources[0].tables.append(votable.tree.TableElement.from_table(file, tables["SOUTH"]))
        for element, key in zip(file.iter_tables(), tables, strict=True):
            element.name = key
        file.to_xml(str(path))
    else:
        for key, table in tables.items():
            table.write(path, path=key, append=True)
    for wrong in ("", "[3]", "[east]"):
        with pytest.raises(InputError, match=r"2 tables: \[1\] NORTH, \[2\] SOUTH"):
            read_catalogue(f"{path}{wrong}", **OPTIONS)
    for choice, z in (("1", [0.4]), ("2", [0.7, 1.1]), ("south", [0.7, 1.1])):
        assert read_catalogue(existing_file(f"{path}[{choice}]", "file"), **OPTIONS).z.tolist() == z
    assert (
        len({checksum([existing_file(f"{path}{end}", "file")]) for end in ("", "[1]", "[2]")}) == 3
    )


def test_brackets_after_a_text_file(tmp_path):
    path = write(three(), tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"Remove \[2\]"):
        read_table(f"{path}[2]", ["z"])
    assert len(read_table(path.rename(f"{path}[2]"), ["z"])) == 3


@pytest.mark.parametrize(
    ("suffix", "form"), [("xlsx", "Excel"), ("parquet", "Parquet"), ("tex", "LaTeX")]
)
def test_a_format_that_is_not_read_is_named(tmp_path, suffix, form):
    (tmp_path / f"t.{suffix}").write_bytes(b"\xff\x00")
    with pytest.raises(InputError, match=form):
        read_table(tmp_path / f"t.{suffix}", ["z"])


def test_latex_is_named_under_any_suffix(tmp_path):
    three().write(tmp_path / "t.txt", format="ascii.latex")
    with pytest.raises(InputError, match="LaTeX"):
        read_table(tmp_path / "t.txt", ["z"])


@pytest.mark.parametrize("name", ["t.csv.gz", "t.fits", "t.vot", "t.h5"])
def test_a_file_that_was_cut_short(tmp_path, name):
    path = write(three()[[0, 1, 2] * 200], tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="damaged"):
        read_table(path, ["z"])


@pytest.mark.parametrize("name", ["t.csv", "t.fits"])
def test_pieces_join_without_a_seam(tmp_path, monkeypatch, name):
    for limit in ("_ROWS", "_CHARACTERS", "_TOP"):
        monkeypatch.setattr(formats, limit, 13)
    path = write(Table({"z": np.arange(40.0), "mass": np.arange(40)}), tmp_path / name)
    table = read_table(path, ["z"], select="mass > 2")
    assert table.numbers("z").tolist() == (table.rows - 1).tolist() == list(range(3, 40))
    if name == "t.csv":
        path.write_text(path.read_text() + "1,2,3\n")
        with pytest.raises(InputError, match="in line 42, saw 3"):
            read_table(path, ["z"])


def test_a_matrix_may_be_compressed_or_single_precision(tmp_path):
    (tmp_path / "m.txt.gz").write_bytes(gzip.compress(b"7D-1 0\n0 2\n"))
    np.save(tmp_path / "m.npy", np.float32([[0.7, 0], [0, 2]]))
    for name in ("m.txt.gz", "m.npy"):
        assert read_matrix(tmp_path / name).tolist() == [[0.7, 0], [0, 2]]


@pytest.mark.parametrize(
    ("rows", "unit", "message"),
    [
        ("0.3,15.1,0.06\n0.4,14.8,0.12\n0.5,14.6,0.3\n", "1e14 Msun", "look like logarithms"),
        ("0.3,6e14,1.2\n", "Msun", "orders of magnitude apart"),
        ("0.3,6,1.2e14\n", "1e14 Msun", "orders of magnitude apart"),
    ],
)
def test_slips(tmp_path, rows, unit, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, "z,mass,mass_err\n" + rows, mass_unit=unit)


def test_errors_may_be_absent_only_when_asked(tmp_path):
    text = "z,mass\n0.3,5\n"
    assert from_text(tmp_path, text, errors_optional=True).fractional_error == [0]
    with pytest.raises(InputError, match="no column mass_err"):
        from_text(tmp_path, text)
    with pytest.raises(InputError, match="both mass_err_plus and mass_err_minus"):
        from_text(tmp_path, "z,mass,mass_err_plus\n0.3,5,1\n", errors_optional=True)


@pytest.mark.parametrize(
    "text",
    [
        '# name z mass mass_err note\n "p" 0.4 9.5 0.95 ""\n "q r" 0.7 7.25 1.45 x\n s 1.1 4 1 ""',
        "name   z mass mass_err\n---- --- ---- --------\n"
        "   p 0.4  9.5     0.95\n q r 0.7 7.25     1.45\n   s 1.1    4        1\n",
        "# A title\n# name   z mass mass_err\n# ---- --- ---- --------\n"
        "p      0.4  9.5     0.95\n   q r 0.7 7.25     1.45\n     s 1.1    4        1\n",
        "#name   z mass mass_err\n#---- --- ---- --------\n"
        "    p 0.4  9.5     0.95\n  q r 0.7 7.25     1.45\n    s 1.1    4        1\n",
    ],
)
def test_an_empty_last_cell_and_aligned_names_with_spaces(tmp_path, text):
    found = from_text(tmp_path, text)
    assert list(found.rows.names) == ["p", "q r", "s"]
    assert_allclose(found.mass(0.7), [9.5e14, 7.25e14, 4e14])


_HEAD, _RULE = "name     z mass mass_err\n", "------ --- ---- --------\n"
_ROWS = "p      0.4  9.5     0.95\n", '"q r"  0.7 7.25     1.45\n', "s t    1.1    4        1\n"
_COMMENTED_HEAD, _COMMENTED_RULE = "# name   z mass mass_err\n", "#" + _RULE[1:]


@pytest.mark.parametrize(
    "parts",
    [
        ["Table 1\n", _COMMENTED_HEAD, _COMMENTED_RULE, *_ROWS],
        [_RULE, _HEAD, _RULE, *_ROWS, _RULE],
        [_HEAD, _RULE.replace("-", "="), *_ROWS],
        [_COMMENTED_HEAD, _RULE, *_ROWS],
        [_HEAD, _RULE, _ROWS[0], _HEAD, _RULE, *_ROWS[1:]],
        [_COMMENTED_HEAD, _RULE, _ROWS[0], _COMMENTED_HEAD, *_ROWS[1:]],
        ["# name z mass mass_err\n", *_ROWS[:2], "# name z mass mass_err\n", '"s t" 1.1 4 1\n'],
        ["#name,z,mass,mass_err\np,0.4,9.5,1\nname,z,mass,mass_err\nq r,0.7,7.25,1\ns t,1.1,4,1\n"],
    ],
)
def test_rules_and_repeated_headers_lose_no_row(tmp_path, parts):
    found = from_text(tmp_path, "".join(parts))
    assert list(found.rows.names) == ["p", "q r", "s t"]
    assert_allclose(found.mass(0.7), [9.5e14, 7.25e14, 4e14])


def test_a_number_in_a_header_does_not_make_it_a_row(tmp_path):
    text = "# name z mass mass_err\nname,z,mass [1e14 Msun],mass_err\np,0.4,9.5,1\n"
    assert_allclose(from_text(tmp_path, text).mass(0.7), [9.5e14])


def test_a_long_aligned_table(tmp_path):
    rows = "".join(f"A {n:<5} 0.4  9.5     0.95\n" for n in range(12_000))
    found = from_text(tmp_path, f" {_HEAD}-{_RULE}{rows}")
    assert (len(found), found.rows.names[-1]) == (12_000, "A 11999")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# z mass mass_err\n0.4 9.5 1\n# z mass_err mass\n0.5 1 8.5\n", "differ in order"),
        ("# z mass mass_err\n# - ---- ---\n# - Msun/h Msun/h\n0.4 9.5 1\n", "in 'Msun/h'"),
        (
            "z   mass   mass_err\n    Msun/h Msun/h\n--- ------ --------\n0.4 9.5    1\n",
            "in 'Msun/h'",
        ),
        ("# z mass mass_err\n#  [Msun/h] [Msun/h]\n0.4 9.5 1\n", "says 'Msun/h'"),
        ("# Masses in h^-1 Msun\nz mass mass_err\n0.4 9.5 1\n", "says 'h.-1 Msun'"),
        ("# In 1e15 Msun\n" + _HEAD + _RULE + _ROWS[2], "says '1e15 Msun'"),
    ],
)
def test_what_a_header_says_is_never_ignored(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        from_text(tmp_path, text)


def test_a_compressed_table_beside_its_readme(tmp_path):
    rule, fields = "-" * 80, ["1- 3 A3 --- name", "5- 7 F3.1 --- z", "9-12 F4.2 --- mass"]
    described = [f"  {each} Text" for each in (*fields, "14-17 F4.2 --- mass_err")]
    heading = ["Byte-by-byte Description of file: table1.dat", rule, " Bytes Format Units Label"]
    (tmp_path / "ReadMe").write_text("\n".join([*heading, rule, *described, rule, ""]))
    (path := tmp_path / "table1.dat.gz").write_bytes(
        gzip.compress(b"p   0.4 9.50 0.95\nq r 0.7 7.25 1.45\n")
    )
    assert_allclose(read_catalogue(path, **OPTIONS).mass(0.7), [9.5e14, 7.25e14])


@pytest.mark.parametrize("kind", ["S", h5py.string_dtype()])
def test_an_hdf5_unit_may_be_an_array_of_one_string(tmp_path, kind):
    with h5py.File(path := write(three(), tmp_path / "t.hdf5"), "a") as file:
        for name in ("mass", "mass_err"):
            file[f"found/{name}"].attrs["units"] = np.array(["1e15 Msun"], kind)
    assert read_catalogue(path, mdef="500c", mass_unit=None).mass(0.7)[0] == pytest.approx(9.5e15)


def test_hdf5_without_its_reader_says_what_to_install(tmp_path, monkeypatch):
    path = write(three(), tmp_path / "t.hdf5")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match="pip install h5py"):
        read_catalogue(path, **OPTIONS)
