"""A notebook whose outputs need no kernel, and the page made from it."""

import copy
import re
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_output

from evalkit.sharing.page import render
from evalkit.sharing.probe import WITHOUT_TEXT

_WIDGET = "application/vnd.jupyter.widget-view+json"
_NUMBER = re.compile(r"(?<![\w/.-])-?\d[\d.]*(?![\w/])", re.ASCII)  # but none inside a name or path
_LEFT_OUT = "[An output that may quote traces was left out.]"


def stilled(notebook: NotebookNode, *, text: bool = True) -> NotebookNode:
    """Each widget becomes its still view. Progress bars and `<Axes>` lines go."""
    notebook = copy.deepcopy(notebook)
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            outputs = [output for output in cell.outputs if not _is_noise(output)]
            for output in outputs:
                output.get("data", {}).pop(_WIDGET, None)
            cell.outputs = outputs if text else list(map(_without_text, outputs))
    return notebook


def _is_noise(output: Any) -> bool:
    data = output.get("data", {})
    plain = data.get("text/plain", "")
    if _WIDGET in data:
        return "%|" in plain or "it/s" in plain or "?call" in plain  # as tqdm prints its bars
    return set(data) == {"text/plain"} and plain.startswith("<Axes")


def _without_text(output: Any) -> Any:
    if output.get("metadata", {}).get(WITHOUT_TEXT):
        return output
    return new_output("display_data", {"text/plain": _LEFT_OUT})


def changed_cells(first: NotebookNode, rerun: NotebookNode) -> tuple[int, ...]:
    """The places in `first`, from 1, of cells that show other numbers in `rerun`."""
    pairs = zip(first.cells, rerun.cells[len(rerun.cells) - len(first.cells) :], strict=True)
    return tuple(n for n, (a, b) in enumerate(pairs, 1) if _numbers(a) != _numbers(b))


def _numbers(cell: Any) -> list[str]:
    texts = (
        output.get("text") or output.get("data", {}).get("text/plain", "")
        for output in cell.get("outputs", ())
        if output.get("name") != "stderr"
    )
    return _NUMBER.findall("".join(texts))


def notebook_page(notebook: NotebookNode, title: str, folder: str) -> str:
    """The notebook as one HTML page. Images that its text links to are read from `folder`."""
    from nbconvert import HTMLExporter
    from pygments.formatters import HtmlFormatter

    exporter = HTMLExporter(template_name="basic", embed_images=True)
    cells, _ = exporter.from_notebook_node(notebook, {"metadata": {"path": folder}})
    css = HtmlFormatter(style="friendly", nobackground=True).get_style_defs(".highlight")
    return render("notebook.html", title=title, cells=cells, css=css)
