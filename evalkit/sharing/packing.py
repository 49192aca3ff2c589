"""Which files a notebook needs, and where each goes in its bundle."""

import ast
import copy
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from nbformat import NotebookNode

import evalkit
from evalkit.errors import ArgumentError
from evalkit.models.cache import cache_path
from evalkit.sharing.execution import Execution

PUBLIC_DATA = "public-data"
_SUFFIXES = ".csv .db .eval .gz .j2 .json .jsonl .md .ndjson .parquet .py .sqlite .toml .tsv .txt"
_SUFFIXES += " .xls .xlsx .yaml .yml"
_CREDENTIALS = re.compile(r"credential|secret|password|api.?key|(?<![a-z])(keys?|token)\.", re.I)
_KEY_FOLDERS = {"credentials", "keys", "secret", "secrets"}
# Comments match too, so that a file which one of them names is passed over.
_STRING = re.compile(r"""(?m:^|\s)#.*|(?<![\w"'])[rR]?(["'])(?:(?!\1)[^\\\n]|\\.)+\1""")


@dataclass
class Packing:
    """`files` maps each name in the bundle to its source."""

    files: dict[str, Path] = field(default_factory=dict)
    left_out: list[Path] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)  # a path as a cell spells it, and anew

    def relocated(self, notebook: NotebookNode) -> NotebookNode:
        """The notebook, with paths that led out of its folder now leading into the bundle."""
        notebook = copy.deepcopy(notebook)
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.source = _STRING.sub(lambda m: self.moved.get(m[0], m[0]), cell.source)
        return notebook


def plan(execution: Execution, folder: Path, include: Iterable[Path]) -> Packing:
    """The files that the run opened, and those that its cells name.

    Both are needed: polars opens files where Python can't see it, and a path may be computed.
    """
    packing = Packing()
    opened = {path for path in map(_source_of, execution.read) if _is_users_file(path)}
    written, spelled_out = set(execution.written), set()
    for spelled, text in _strings(execution.notebook):
        named = Path(os.path.abspath(folder / os.path.expanduser(text)))  # noqa: PTH100, PTH111
        base = Path(*takewhile(lambda part: not set(part) & set("*?["), named.parts))
        if base == named and base not in written and _is_users_file(base):
            opened.add(base)
            spelled_out.add(base)
        inside = [path for path in opened if path.is_relative_to(base) and _may_go(path, folder)]
        if base.is_relative_to(folder):
            if Path(text).is_absolute() or text.startswith(
                "~/"
            ):  # the reader's folder is elsewhere
                slash = "/" * text.endswith("/")
                packing.moved[spelled] = repr(named.relative_to(folder).as_posix() + slash)
        elif inside and not folder.is_relative_to(base):
            home = Path("data", str(len(packing.moved) + 1))
            moved = (home / named.relative_to(base.parent)).as_posix()
            packing.moved[spelled] = repr(moved + "/" * text.endswith("/"))
            packing.files |= {(home / p.relative_to(base.parent)).as_posix(): p for p in inside}

    for path in sorted(opened - set(packing.files.values())):
        public = next((root for root in _public_folders() if path.is_relative_to(root)), None)
        if public and not path.is_relative_to(folder):
            packing.files[f"{PUBLIC_DATA}/{path.relative_to(public).as_posix()}"] = path
        elif path.is_relative_to(folder) and _may_go(path, folder):
            packing.files[path.relative_to(folder).as_posix()] = path
        elif path.is_relative_to(folder) or path in spelled_out or not _is_hidden(path, folder):
            packing.left_out.append(path)
    for path in _included(include, folder):
        packing.files[path.relative_to(folder).as_posix()] = path
    packing.left_out = [path for path in packing.left_out if path not in packing.files.values()]
    return packing


def _strings(notebook: NotebookNode) -> Iterator[tuple[str, str]]:
    """Each short string in the code, as it is spelled and as its value."""
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    for spelled in dict.fromkeys(match[0] for match in _STRING.finditer(code) if match[1]):
        with suppress(ValueError, SyntaxError):
            text = ast.literal_eval(spelled) if len(spelled) < 1000 else ""
            if any(map(str.isalnum, text)) and "\0" not in text:
                yield spelled, text


def _source_of(path: Path) -> Path:
    """Importing a module may open only its compiled form."""
    if path.parent.name == "__pycache__":
        return path.parent.parent / f"{path.name.partition('.')[0]}.py"
    return path


def _public_folders() -> list[Path]:
    given = os.environ.get("EVALKIT_DATA")
    return [cache_path().parent / "datasets", *([Path(given).absolute()] if given else [])]


def _is_users_file(path: Path) -> bool:
    if path.suffix.lower() not in _SUFFIXES.split() or not os.path.isfile(path):  # noqa: PTH113
        return False
    installed = (sys.prefix, sys.base_prefix, *evalkit.__path__, "/etc", "/usr/lib", "/usr/share")
    ours = path == cache_path() or "site-packages" in path.parts or "matplotlib" in path.parts
    return not ours and not any(path.is_relative_to(root) for root in installed)


def _own_parts(path: Path, folder: Path) -> list[str]:
    """The parts of `path` below the folders that it shares with `folder`."""
    shared = next((parent for parent in path.parents if folder.is_relative_to(parent)), Path())
    return list(path.parts[len(shared.parts) :])


def _is_hidden(path: Path, folder: Path) -> bool:
    return any(part.startswith(".") for part in _own_parts(path, folder))


def _may_go(path: Path, folder: Path) -> bool:
    *folders, name = _own_parts(path, folder)
    private = _CREDENTIALS.search(name) or _KEY_FOLDERS & set(map(str.lower, folders))
    return not private and not _is_hidden(path, folder)


def _included(paths: Iterable[Path], folder: Path) -> Iterator[Path]:
    for given in paths:
        path = Path(os.path.abspath(given))  # noqa: PTH100 (a link keeps its place in the folder)
        if not path.exists() or not path.is_relative_to(folder):
            raise ArgumentError(f"--include takes files in the notebook's folder; {given} is none.")
        found = path.rglob("*") if path.is_dir() else [path]
        yield from (f for f in found if f.is_file() and (f == path or _may_go(f, path)))
