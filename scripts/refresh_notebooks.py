"""Run the notebooks, or those named, and save outputs that show without a kernel."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from evalkit.sharing.execution import execute, read_notebook
from evalkit.sharing.still import stilled

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"

for path in map(Path, sys.argv[1:] or sorted(NOTEBOOKS.glob("*.ipynb"))):
    print(path.name, flush=True)
    with TemporaryDirectory() as folder:
        notebook = execute(read_notebook(path), Path(folder), os.environ).notebook
    nbformat.write(stilled(notebook), path)
