import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from cobaya.install import install
from cobaya.log import LoggedError
from cobaya.model import get_model
from cobaya.yaml import yaml_dump_file

from cobaya_cmemu import runs
from cobaya_cmemu.cli import main
from cobaya_cmemu.io import downloads, spt

from support import SHARED, calibration, needs_shared
from support.models import MEGACAM, build, info, ln_like

pytestmark = needs_shared
ARCHIVE, CATALOGUE = spt.MEGACAM.files


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """A folder laid out like the upstream repository, served on the loopback address."""
    root = tmp_path / "upstream"
    (root / ARCHIVE).parent.mkdir(parents=True)
    shutil.copyfile(SHARED / "spt_megacam/shear_profiles.tar.gz", root / ARCHIVE)
    shutil.copyfile(SHARED / "catalogues/SPT2500d.fits", root / CATALOGUE)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv(spt.MEGACAM.mirror_variable, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield root
        server.shutdown()


def cobaya_install(packages, what="cmemu_likelihoods.ClusterShear"):
    install(what, path=str(packages), no_set_global=True)


def installed_ln_like(packages):
    return ln_like(
        get_model(info("ClusterShear", {"dataset": "spt_megacam"}), packages_path=str(packages))
    )


def test_install_use_damage_and_repair(upstream, tmp_path):
    packages = tmp_path / "packages"
    with pytest.raises(
        LoggedError, match=r"shear_profiles\.tar\.gz is missing from .*cobaya-install"
    ):
        installed_ln_like(packages)
    cobaya_install(packages)
    assert installed_ln_like(packages) == ln_like(build("ClusterShear", MEGACAM))
    (packages / "data/spt_megacam/SPT2500d.fits").write_text("cut short")
    with pytest.raises(LoggedError, match=r"SPT2500d\.fits is damaged.*cobaya-install"):
        installed_ln_like(packages)
    cobaya_install(packages)
    assert installed_ln_like(packages) == ln_like(
        build("ClusterShear", MEGACAM | {"path": str(upstream)})
    )


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.unlink(), "Could not fetch"),
        (lambda path: path.write_text("x"), "does not match"),
    ],
)
def test_a_failed_download_leaves_no_bad_file(
    upstream, tmp_path, caplog, monkeypatch, harm, message
):
    monkeypatch.setattr(downloads, "_RETRIES", 0)
    harm(upstream / CATALOGUE)
    with pytest.raises(LoggedError):
        cobaya_install(tmp_path / "packages")
    assert message in caplog.text
    assert [path.name for path in tmp_path.glob("packages/data/*/*")] == ["shear_profiles.tar.gz"]


def test_a_download_is_tried_again(upstream, tmp_path, monkeypatch):
    """The file comes back while pooch waits after its first failure."""
    (upstream / CATALOGUE).rename(tmp_path / "away")
    monkeypatch.setattr(
        "time.sleep", lambda _: shutil.copyfile(tmp_path / "away", upstream / CATALOGUE)
    )
    spt.MEGACAM.fetch(tmp_path / "data")
    assert len(spt.MEGACAM.locate(tmp_path / "data")) == 2


@pytest.mark.parametrize(
    ("name", "options", "files"),
    [
        ("SptMegacam", None, 2),
        ("ClusterShear", {"dataset": "spt_megacam"}, 2),
        ("ExtremeDetections", {"dataset": "spt_sz"}, 1),
        ("ExtremeClusters", {"dataset": "spt_sz_2500d"}, 0),
    ],
)
def test_cobaya_fetches_the_data_sets_of_a_class(upstream, tmp_path, name, options, files):
    cobaya_install(tmp_path / "packages", {"likelihood": {f"cmemu_likelihoods.{name}": options}})
    assert len(list(tmp_path.glob("packages/data/*/*"))) == files


@pytest.mark.parametrize("own", [True, False])
def test_cmemu_run_fetches_nothing_for_files_that_are_at_hand(upstream, in_tmp, monkeypatch, own):
    monkeypatch.setenv("COBAYA_PACKAGES_PATH", str(in_tmp / "packages"))
    lenses = calibration.mock_lenses(in_tmp, np.random.default_rng(0), 2)[0]
    name, options = ("ClusterShear", lenses) if own else ("SptMegacam", {"path": str(SHARED)})
    runs.sample(info(name, options) | {"output": "mine", "sampler": {"evaluate": None}})
    assert not (in_tmp / "packages").exists()


def test_cmemu_run_fetches_what_the_file_needs_then_samples_and_plots(
    upstream, in_tmp, monkeypatch
):
    monkeypatch.setenv("COBAYA_PACKAGES_PATH", str(in_tmp / "packages"))
    blocks = info(
        "ClusterShear", {"dataset": "spt_megacam"}, mass_bias={"prior": {"min": 0.8, "max": 1.4}}
    )
    yaml_dump_file(
        "mine.yaml",
        blocks | {"output": "mine", "sampler": {"mcmc": {"max_samples": 60, "seed": 0}}},
    )
    # So short a chain has not converged.
    assert main(["run", "mine.yaml"]) == 3
    assert (in_tmp / "mine.png").is_file()


def test_options_that_would_be_ignored_are_refused():
    with pytest.raises(LoggedError, match="radius_min cannot be changed"):
        build("ClusterShear", MEGACAM | {"radius_min": 0.05})
