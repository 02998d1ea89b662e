"""Sphinx's settings for the manual. `python3 run.py docs` builds it, from the repository's root."""

import shutil
import subprocess
import sys
from pathlib import Path

from docutils import nodes
from pygments.lexers.shell import BashLexer
from pygments.lexers.special import TextLexer
from sphinx.application import Sphinx
from sphinxcontrib import katex

import cobaya_cmemu

sys.path.insert(0, str(Path(__file__).parent))
import option_reference

PAGES = [
    "docs/tutorial",
    "docs/cobaya",
    "docs/catalogues",
    "docs/surveys",
    "docs/extremes",
    "docs/mass-function",
    "docs/lensing",
    "docs/concentration",
    "docs/library",
    "docs/training",
    "docs/site/api",
    "docs/site/options",
    "docs/validation",
    "docs/speed",
    "docs/architecture",
    "CHANGELOG",
]

project = "cobaya-cmemu"
release = cobaya_cmemu.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxcontrib.katex"]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/site/*.md"]
exclude_patterns = [".*", "build"]

myst_enable_extensions = ["dollarmath", "html_image"]
myst_dmath_double_inline = True
myst_heading_anchors = 6

# Browsers draw MathML themselves, so the site fetches no script, style or font from elsewhere.
katex_options = 'output: "mathml",'
katex_css_path = "katex-math.css"

default_role = "literal"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_preserve_defaults = True
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_google_docstring = False
# Types are left as text, because the names in a shape such as (mass,) are not links.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False

html_theme = "furo"
html_copy_source = False
html_show_copyright = False


def _add_generated_text(app: Sphinx, page: str, source: list[str]) -> None:
    """Add what a git host could not show: the order of the pages, and the options."""
    if page == root_doc:
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *PAGES, "```", ""])
    elif page == "docs/site/options":
        source[0] += "\n" + option_reference.markdown()


def _keep_equations_verbatim(
    app: Sphinx, kind: str, name: str, documented: object, options: object, lines: list[str]
) -> None:
    """Mark the indented blocks above a docstring's sections as plain text, and not as markup."""
    end = next((row for row, line in enumerate(lines) if line.startswith("---")), len(lines))
    for row in reversed(range(2, end)):
        if lines[row].startswith(" ") and not lines[row - 1] and not lines[row - 2].startswith(" "):
            lines[row:row] = [".. code-block:: text", ""]


def _check_equations(app: Sphinx, page: nodes.document) -> None:
    """Fail on a mistake in an equation, which would otherwise show only in a browser."""
    # The extension's own server may be asked before it listens, so node is run once for each page.
    script = "for (const x of process.argv.slice(2)) require(process.argv[1]).renderToString(x)"
    library = Path(katex.__file__).with_name("katex.min.js")
    if found := [*page.findall(nodes.math), *page.findall(nodes.math_block)]:
        subprocess.run(["node", "-e", script, library, *(x.astext() for x in found)], check=True)


def _write_index(app: Sphinx, error: Exception | None) -> None:
    """Put the front page where a web server looks for it."""
    if error is None:
        shutil.copyfile(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    """Teach Sphinx the manual's languages, and connect the functions above."""
    app.add_lexer("csv", TextLexer)
    # Our commands have no prompt, so the usual lexer would take them for output.
    app.add_lexer("console", BashLexer)
    app.connect("source-read", _add_generated_text)
    # The lower number runs first, and this must see the docstring before napoleon rewrites it.
    app.connect("autodoc-process-docstring", _keep_equations_verbatim, priority=400)
    # KaTeX needs node to run outside a browser.
    if shutil.which("node"):
        app.connect("doctree-read", _check_equations)
    app.connect("build-finished", _write_index)
