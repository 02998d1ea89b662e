import ast
import re
import subprocess
import sys

import pytest
from cobaya.bib import bib_script
from cobaya.doc import doc_script
from cobaya.input import get_default_info

from support import ROOT

COMPONENTS = {
    "cobaya_cmemu.CambCosmology": ["Lewis"],
    "cobaya_cmemu.FastCosmology": ["Lewis"],
    "cobaya_cmemu.Concentration": ["Kwan", "Nishimichi", "Child", "Diemer", "reconstructed"],
    "cobaya_cmemu.MassFunction": ["Castro", "Harrison", "Sheth", "LoVerde", "Tinker"],
    "cmemu_likelihoods.ExtremeClusters": ["Harrison", "Bleem", "Bocquet", "Menanteau", "Waizmann"],
    "cmemu_likelihoods.ExtremeDetections": ["Bleem", "de Haan", "Bocquet"],
    "cmemu_likelihoods.ClusterMasses": ["ExtremeDetections"],
    "cmemu_likelihoods.Planck2018Prior": ["Planck"],
    "cmemu_likelihoods.ClusterConcentrations": ["Umetsu"],
    "cmemu_likelihoods.ClusterShear": ["Dietrich", "Wright"],
}


@pytest.mark.parametrize("name", COMPONENTS)
def test_cobaya_doc_and_bib(name, capsys):
    doc_script([name])
    assert "# Outside the range" in capsys.readouterr().out
    bib_script([name])
    printed = capsys.readouterr().out
    assert [word for word in COMPONENTS[name] if word not in printed] == []
    assert get_default_info(name)["stop_at_error"] is True


@pytest.mark.parametrize(
    "example", [*sorted(ROOT.glob("yaml/*.yaml")), None], ids=lambda path: path and path.stem
)
def test_cobaya_bib_repeats_no_key(example, capsys):
    bib_script([str(example)] if example else [*COMPONENTS, "mcmc"])
    keys = re.findall(r"^@\w+\{(.+),", capsys.readouterr().out.lower(), re.M)
    assert "torrado:2020dgo" in keys
    assert [key for key in keys if keys.count(key) > 1] == []


def loaded_after(code):
    script = f"import sys; {code}; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, check=True, text=True
        ).stdout.split()
    )


def test_the_library_needs_no_sampler_or_optional_dependency():
    heavy = {
        "cobaya",
        "camb",
        "colossus",
        "matplotlib",
        "astropy",
        "pandas",
        "mpi4py",
        "pyccl",
        "dark_emulator",
    }
    assert not heavy & loaded_after("import cobaya_cmemu")


def test_a_chain_imports_no_training_code_and_likelihoods_no_theories():
    loaded = loaded_after("from cmemu_likelihoods import *")
    theories = {name for name in loaded if "cmemu.theories." in name}
    bases = ("component", "data_component", "run", "versions")
    assert theories == {f"cobaya_cmemu.theories.{name}" for name in bases}
    loaded = loaded_after(
        "from cmemu_likelihoods import *; import cobaya_cmemu as c; c.FastCosmology, "
        "c.CambCosmology, c.Concentration, c.MassFunction"
    )
    assert not {"cobaya_cmemu.training", "colossus", "camb", "matplotlib"} & loaded


def imported_by(path):
    """The absolute names of the modules that a file imports, anywhere in it."""
    package = path.relative_to(ROOT).parent.parts
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            yield from (".".join([*base, *filter(None, [node.module, x.name])]) for x in node.names)


def test_the_oracles_import_nothing_of_ours():
    paths = [*ROOT.glob("tests/oracles/*.py"), ROOT / "tests/support/__init__.py"]
    imported = {name for path in paths for name in imported_by(path)}
    assert not {name for name in imported if "cmemu" in name}
    assert {name for name in imported if name.startswith("support")} <= {
        "support.ROOT",
        "support.SHARED",
    }


def test_imports_run_one_way_in_the_order_of_the_architecture_page():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    layers = re.findall(r"^  (\w+)(?:/|\.py) ", page.partition("likelihoods/")[0], re.M)
    modules = [path for path in ROOT.glob("cobaya_cmemu/*") if path.suffix in ("", ".py")]
    assert set(layers) == {path.stem for path in modules} - {"__init__", "__pycache__", "data"}
    for rank, layer in enumerate(layers):
        for path in [
            *ROOT.glob(f"cobaya_cmemu/{layer}/*.py"),
            *ROOT.glob(f"cobaya_cmemu/{layer}.py"),
        ]:
            used = {
                name.split(".")[1] for name in imported_by(path) if name.startswith("cobaya_cmemu.")
            }
            assert used - {"__version__"} <= set(layers[: rank + 1]), path


def test_nothing_reads_a_stack_frame():
    sources = [*ROOT.glob("cobaya_cmemu/**/*.py"), *ROOT.glob("likelihoods/**/*.py")]
    frames = re.compile(r"currentframe|_getframe|f_locals|f_back|inspect\.stack")
    assert [path for path in sources if frames.search(path.read_text(encoding="utf-8"))] == []
