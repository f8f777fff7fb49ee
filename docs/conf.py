"""Sphinx settings. The site builds offline, and shows the tutorials from their stored outputs."""

import shutil
from pathlib import Path

import scpadgrn

project = "scpadgrn"
author = copyright = "The scpadgrn developers"
release = scpadgrn.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "**/.ipynb_checkpoints"]
html_theme = "furo"
html_title = f"{project} {release}"

autodoc_typehints = "none"
default_role = "literal"
napoleon_google_docstring = False
napoleon_custom_sections = [("Returns", "notes_style")]  # prose and lists of fields, where numpydoc expects types

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"

# Sphinx reads only what is inside its source folder.
docs = Path(__file__).parent
shutil.copytree(docs.parent / "tutorials", docs / "generated" / "tutorials", dirs_exist_ok=True)
