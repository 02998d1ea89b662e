import numpy as np
import pytest
from astropy.table import Table
from numpy.testing import assert_allclose

from cobaya_cmemu import InputError, files
from cobaya_cmemu.io.tables import read_matrix, read_table

CLEAN = "name,z,mass\n0012,0.35,15.7\nÅbell 2,1.132,8\n"
AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'name,z,mass\n0012,"0,35","15,7"\nÅbell 2,"1,132",8\n',
    "whitespace": 'name   z  mass\n 0012 0.35\t15.7\n"Åbell 2"  1.132 8  \n',
    "commented header": "# These are z and mass.\n# " + CLEAN,
    "letter case and units": CLEAN.replace("name,z,mass", "Name, Redshift ,MASS [1e14 Msun]"),
    "title": "Mass and z of my clusters,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "other columns and order": 'mass,note,name,z\n15.7,"a, b",0012,0.35\n8,,Åbell 2,1.132',
    "markdown": "| name | z | mass |\n|---|---|---|\n|0012|0.35|15.7|\n| Åbell 2 | 1.132 | 8 |\n",
    "exponents and a comment": "name,z,mass\n0012,3.5E-01,+1.57e1\n# a note\nÅbell 2,1.132,8.\n",
}


def read(tmp_path, text, **options):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    table = read_table(tmp_path / "t.csv", ("name", "z", "mass"), **options)
    table = table.in_unit("1e14 Msun", "mass")
    return table.text("name").tolist(), table.numbers("z").tolist(), table.numbers("mass").tolist()


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_text_as_people_save_it(tmp_path, form):
    assert read(tmp_path, AS_PEOPLE_SAVE_IT[form]) == (
        ["0012", "Åbell 2"],
        [0.35, 1.132],
        [15.7, 8],
    )


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("t.fits", "fits"),
        ("t.fits.gz", "fits"),
        ("t.ecsv", "ascii.ecsv"),
        ("t.vot", "votable"),
        ("t.dat", "ascii.mrt"),
    ],
)
def test_astronomys_formats(tmp_path, name, form):
    source = Table(
        {"ID": ["a", "b c"], "Z": [0.35, 1.132], "M500": np.ma.array([15.7, 0], mask=[False, True])}
    )
    source.write(tmp_path / name, format=form)
    table = read_table(tmp_path / name, ("name", "z", "mass"), columns={"mass": "m500"})
    assert table.text("name").tolist() == ["a", "b c"]
    assert_allclose([table.numbers("z"), table.measured("mass")], [[0.35, 1.132], [15.7, np.nan]])


@pytest.mark.parametrize(
    ("select", "names"),
    [
        ("z > 1", ["b", "c"]),
        ("z>1 and good == true", ["c"]),
        (["kind = 'x ray'", "mass <= 2"], ["a"]),
        ("good != True", ["b"]),
        ("kind != XRay AND z > 1", ["b"]),
        ("name != B & z > 1", ["c"]),
    ],
)
def test_selecting_rows(tmp_path, select, names):
    text = "name,z,mass,good,kind\na,0.5,1,True,x ray\nb,1.5,2,False,sz\nc,2,3,TRUE,x ray\n"
    assert read(tmp_path, text, select=select)[0] == names


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no header"),
        ("name,z,mass\n", {}, "no rows"),
        ("a,0.3,5\n", {}, "no header"),
        ("name,z,M500\na,0.3,5\n", {}, "no column mass. Its columns are name, z, M500"),
        ("name,z,mass,mass\na,0.3,5,6\n", {}, "2 columns that could be mass"),
        (
            "name,z,mass\na,0.3,5\nb,0.3,nan\n",
            {},
            r"row 2 \(b\): mass = 'nan' is not a finite number",
        ),
        ("name,z,mass\na,0.3,>5\n", {}, "'>5' is not a finite"),
        ("z,name,mass\n#DIV/0!,a,5\n0.3,b,5\n", {}, "'#DIV/0!' is not a finite"),
        ("name,z,mass\na,,5\n", {}, "z = '' is missing"),
        ("name,z,mass\n\na,0,3,5\n", {}, "Expected 3 fields in line 3, saw 4"),
        ("name z mass\nAbell 1 0.3 5\n", {}, "Quote any cell"),
        ("name z mass\na 0.3 5\nb 5\n", {}, "row 2: there are fewer cells"),
        ("name\tz\tmass\na\t0.3\t1,234\n", {}, "'1,234' has a comma or point that may be"),
        ("name;z;mass\na;0,3;1.234\n", {}, "'1.234'"),
        ("name,z,mass\nÅ,0.3,5\n".encode("latin-1"), {}, "not UTF-8"),
        (CLEAN, {"columns": {"mas": "M"}}, "Did you mean mass"),
        (CLEAN, {"select": "z above 1"}, "Cannot read the selection"),
        (CLEAN, {"select": "snr > 1"}, "no column snr"),
        (CLEAN, {"select": "name != a, z > 1"}, "Cannot read the selection"),
        (CLEAN, {"select": "name != Abel 2"}, "no row has the value 'Abel 2'"),
        (CLEAN, {"select": 5}, "Cannot read the selection"),
        (CLEAN, {"select": "z > 9"}, "no rows that pass"),
    ],
)
def test_the_cause_is_named(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, **options)


def test_a_damaged_fits_file(tmp_path):
    (tmp_path / "t.fits").write_text(CLEAN)
    with pytest.raises(InputError, match=r"t\.fits is damaged"):
        read_table(tmp_path / "t.fits", ("z",))


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as stream:
        stream.truncate(files.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 1 GiB"):
        read_table(tmp_path / "huge.csv", ("z",))


def test_the_home_folder_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    assert len(read_table("~/t.csv", ("z",))) == 2


@pytest.mark.parametrize(
    "text",
    [
        "1.5 0.25\n0.25 2\n",
        "\ufeff# cov\r\n1.5,0.25\r\n\r\n0.25,2",
        "1,5;0,25\n0,25;2\n",
        "1,5\t0,25\n0,25\t2\n",
    ],
)
def test_matrices(tmp_path, text):
    (tmp_path / "m.txt").write_bytes(text.encode())
    assert read_matrix(tmp_path / "m.txt").tolist() == [[1.5, 0.25], [0.25, 2]]


@pytest.mark.parametrize("key", ["name", "field"])
def test_a_row_of_totals_is_refused(key, tmp_path):
    (path := tmp_path / "table.csv").write_text(f"{key},area\nnorth,10\nsouth,20\nTotal,30\n")
    with pytest.raises(InputError, match=r"row 3.*'Total' marks the sum"):
        read_table(path, (key, "area"))
