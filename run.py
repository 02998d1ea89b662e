#!/usr/bin/env python3
"""Set up .venv beside this file, then run one job in it.

python3 run.py                       sample yaml/largest_clusters.yaml, then plot it
python3 run.py yaml/spt_fnl.yaml     the same for another file, with any data that it needs
python3 run.py test [ARGUMENTS]      pytest
python3 run.py lint                  ruff and mypy
python3 run.py docs                  the manual as a site, in build/site
python3 run.py benchmarks [SECTIONS]
python3 run.py validation [SECTIONS]
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
BIN = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def call(*command, **variables):
    """Run a command in the repository with these environment variables, and exit if it fails."""
    # Our matrices are small, so more BLAS threads only spin.
    environment = {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ) | variables
    if status := subprocess.call([str(part) for part in command], cwd=ROOT, env=environment):
        sys.exit(status)


def install(extra=""):
    """Install the package and an extra, unless nothing has changed since the last time."""
    stamp = ENVIRONMENT / f"installed-{extra or 'main'}.txt"
    sources = [ROOT / "pyproject.toml", *sorted(ROOT.glob("yaml/*.yaml"))]
    wanted = b"".join([os.fsencode(ROOT), *(path.read_bytes() for path in sources)])
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    # Some systems have pip but cannot bootstrap it into a new environment, so use the outer one.
    if not BIN.exists():
        venv.create(ENVIRONMENT, symlinks=os.name != "nt")
    print(f"Installing into {ENVIRONMENT}", flush=True)
    target = f".[{extra}]" if extra else "."
    call(sys.executable, "-m", "pip", "--python", ENVIRONMENT, "install", "-q", "pip", "-e", target)
    stamp.write_bytes(wanted)


def main(job=str(ROOT / "yaml/largest_clusters.yaml"), *arguments):
    """Install what a job needs, and run it."""
    if job == "test":
        install("test,mpi" if shutil.which("mpirun") else "test")
        call(BIN / "pytest", "-n", "2", "--dist", "worksteal", *arguments, OMP_NUM_THREADS="1")
    elif job == "lint":
        install("lint")
        call(BIN / "ruff", "check", ".")
        call(BIN / "ruff", "format", "--check", ".")
        call(BIN / "mypy")
    elif job == "docs":
        install("docs")
        site = ROOT / "build/site"
        strict = ["--fail-on-warning", "--fresh-env", "--quiet"]
        folders = ["--conf-dir", "docs/site", "--doctree-dir", "build/doctrees", ".", site]
        call(BIN / "sphinx-build", *strict, *folders, *arguments)
        print(f"The manual is at {site / 'index.html'}")
    elif job in ("benchmarks", "validation"):
        install("test,rebuild")
        call(BIN / "python", "-m", job, *arguments, PYTHONPATH=str(ROOT / "tests"))
    elif job.endswith(".yaml"):
        install()
        call(BIN / "cmemu", "run", Path(job).resolve(), *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cobaya-cmemu needs Python 3.11 or later.")
    main(*sys.argv[1:])
