import logging

import pytest
from cobaya.model import Model
from hypothesis import settings

from cobaya_cmemu import Cosmology

from support import FIDUCIAL

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cosmo():
    return Cosmology.emulated(**FIDUCIAL)


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    """Work in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def _declared_speeds(monkeypatch):
    """Measured speeds would change the blocking, and with it a seeded chain, from run to run."""
    monkeypatch.setattr(Model, "measure_and_set_speeds", lambda *_, **__: None)


@pytest.fixture(autouse=True)
def _forget_log_handlers():
    """Cobaya's handler would go on writing to the captured output of a test that is over."""
    before = list(logging.root.handlers)
    yield
    logging.root.handlers[:] = [each for each in logging.root.handlers if each in before]
