"""`cmemu example`."""

import argparse
import shutil
from importlib.metadata import files
from pathlib import Path

from ..errors import one_of
from ..files import free_path, replacing
from .arguments import Parser
from .output import report


def examples() -> dict[str, Path]:
    """Find the example YAML files that were installed with the package, by their bare names."""
    installed = (each for each in files("cobaya-cmemu") or () if each.parent.name == "cobaya-cmemu")
    return {
        each.stem: Path(str(each.locate())) for each in sorted(installed) if each.suffix == ".yaml"
    }


def run(arguments: argparse.Namespace) -> None:
    """Write out an example YAML file for cobaya-run, or list them."""
    known = examples()
    if arguments.name is None:
        for name, path in known.items():
            summary = path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
            print(f"{name:22}{summary}")
        return
    source = known[one_of("example", arguments.name.removesuffix(".yaml"), known)]
    path = free_path(arguments.output or source.name, arguments.force)
    with replacing(path) as partial:
        shutil.copyfile(source, partial)
    report(path)


def add_options(parser: Parser) -> None:
    """Add the options of this command."""
    parser.epilog = "Example: cmemu example largest_clusters"
    parser.add_argument("name", nargs="?", help="which example; leave it out to list them")
    parser.add_argument("-o", "--output", metavar="FILE", help="by default NAME.yaml")
