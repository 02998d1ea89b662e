"""The downloads and the readers of published data sets, on made-up files of the same layout."""

import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cobaya_cmemu import InputError
from cobaya_cmemu.io import downloads, planck, spt
from cobaya_cmemu.io.tables import read_table
from cobaya_cmemu.observables.signals import Signal

from support.models import write_csv

pytestmark = pytest.mark.usefixtures("in_tmp")


def test_a_download_is_checked_and_repaired(in_tmp, monkeypatch):
    (source := in_tmp / "upstream/data/table.txt").parent.mkdir(parents=True)
    source.write_bytes(b"1 2 3")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "_RETRIES", 0)
    handler, folder = partial(SimpleHTTPRequestHandler, directory="upstream"), in_tmp / "here"
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        files = {"data/table.txt": hashlib.sha256(b"1 2 3").hexdigest()}
        download = downloads.Download("t", f"http://127.0.0.1:{server.server_port}", "UNSET", files)
        download.fetch(folder)
        (path,) = download.locate(folder)
        path.write_bytes(b"1 2")
        with pytest.raises(InputError, match="is damaged"):
            download.locate(folder)
        download.fetch(folder)
        assert path.read_bytes() == b"1 2 3"
        source.write_bytes(b"changed")
        with pytest.raises(InputError, match="Could not fetch"):
            download.fetch(in_tmp / "other")
        server.shutdown()
    assert not list((in_tmp / "other").iterdir())


def test_an_archive_like_megacams():
    members = {"shear": b"0.05 0.1 0.02\n0.1 0.04 0.01\n", "Nz": b"0.8 1\n1.2 3\n"}
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        for kind, text in members.items():
            (member := tarfile.TarInfo(f"profiles/CL0001_{kind}.txt")).size = len(text)
            archive.addfile(member, io.BytesIO(text))
    lenses = read_table(write_csv(Path("l.csv"), name=["cl 0001"], z=0.4), ["name", "z"])
    (profile,) = spt.MegacamArchive(Path("a.tar.gz")).profiles(lenses)
    assert_allclose(np.degrees(profile.angle), [0.05, 0.1])
    assert_allclose([profile.signal, profile.covariance.diagonal()], [[0.1, 0.04], [4e-4, 1e-4]])


def test_files_like_plancks_keep_the_area_and_the_mean_depth_of_their_patches():
    share, size = np.linspace(1, 2, 40) / 100, np.geomspace(0.5, 30, 12)
    noise = 1e-4 * (1 + size[:, None]) * np.random.default_rng(0).lognormal(0, 0.2, 40)
    tables = [[0.2, 0, 9], [-1, 0, 6.5]], share, size, noise.ravel()
    for number, table in enumerate(tables):
        np.savetxt(f"{number}.txt", table)
    found = planck.read_planck([Path(f"{number}.txt") for number in range(4)], Signal())
    assert (found.value[:2].tolist(), found.confirmed[:2].tolist()) == ([9, 6.5], [True, False])
    areas, ln_noise = found.fields.area_deg2, found.observable.relation.ln_noise
    assert areas.sum() == pytest.approx(share.sum() * 41252.96)
    assert areas @ np.exp(-2 * ln_noise[:, 5]) == pytest.approx(
        41252.96 * share @ noise[5] ** -2, rel=3e-3
    )
