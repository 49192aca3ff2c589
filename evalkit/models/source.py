"""What a function's code says, in a form that layout, comments and Python's version don't alter."""

import ast
import dis
import linecache
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import Any, NamedTuple

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_MUTATORS = {
    *("add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popleft"),
    *("put", "put_nowait", "remove", "set", "setdefault", "update", "write"),
}
_NOT_LOGIC = {"ctx", "kind", "type_comment"}


class Source(NamedTuple):
    logic: Any
    globals_read: list[str]
    written: set[str]  # "calls" or "self.calls": running state, which is not a setting


def read_source(code: CodeType) -> Source:
    return _read_once(code, id(code))


@lru_cache(maxsize=1024)
def _read_once(code: CodeType, _identity: int) -> Source:
    """Once, because editing the file afterwards doesn't change the code that runs."""
    linecache.checkcache(code.co_filename)
    names = sorted({op.argval for op in _instructions(code) if op.opname == "LOAD_GLOBAL"})
    node = _definition(code)
    if node is None:  # typed at a prompt or made by exec, so only the bytecode is left
        stores = ("STORE_GLOBAL", "STORE_DEREF")
        written = {op.argval for op in _instructions(code) if op.opname in stores}
        written |= {
            str(op.argval)
            for op, following in pairwise(_instructions(code))
            if following.opname in ("LOAD_METHOD", "LOAD_ATTR") and following.argval in _MUTATORS
        }
        return Source(_bytecode(code), names, written)
    body: Any = node.body
    if not isinstance(node, ast.Lambda) and ast.get_docstring(node) is not None:
        body = body[1:]
    return Source([_tree(node.args), _tree(body)], names, set(_written(node)))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _bytecode(code: CodeType) -> list[Any]:
    constants = [_bytecode(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return [code.co_code, code.co_names, code.co_varnames, constants]


@lru_cache(maxsize=32)
def _functions(text: str) -> list[_Function]:
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, _Function)]
    except SyntaxError:
        return []


def _definition(code: CodeType) -> _Function | None:
    found = [
        node
        for node in _functions("".join(linecache.getlines(code.co_filename)))
        if getattr(node, "name", "<lambda>") == code.co_name
        and [*getattr(node, "decorator_list", []), node][0].lineno == code.co_firstlineno
    ]
    if len(found) > 1:  # lambdas on one line: the innermost whose body holds all of the code
        ends = [(line, end) for _, line, start, end in code.co_positions() if start != end]
        found = [node for node in found if all(_holds(node.body, end) for end in ends)]
    return found[-1] if found else None


def _holds(body: Any, place: tuple[Any, Any]) -> bool:
    return bool((body.lineno, body.col_offset) < place <= (body.end_lineno, body.end_col_offset))


def _tree(node: Any) -> Any:
    if isinstance(node, ast.Constant):
        return [type(node.value).__name__, node.value]
    if isinstance(node, ast.JoinedStr):  # some Pythons add empty pieces to an f-string
        return [_tree(piece) for piece in node.values if getattr(piece, "value", None) != ""]
    if isinstance(node, ast.AST):
        fields = {name: value for name, value in ast.iter_fields(node) if name not in _NOT_LOGIC}
        # Newer Pythons add fields, which are empty in code that older ones can run.
        return [
            type(node).__name__,
            {k: _tree(v) for k, v in fields.items() if v not in (None, [])},
        ]
    return [_tree(item) for item in node] if isinstance(node, list) else node


def _written(function: _Function) -> Iterator[str]:
    for node in ast.walk(function):
        target: ast.expr
        if isinstance(node, ast.Global | ast.Nonlocal):
            yield from node.names
            continue
        if isinstance(node, ast.Attribute) and node.attr in _MUTATORS:
            target = node.value
        elif isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            target = node
        else:
            continue
        while isinstance(target, ast.Attribute | ast.Subscript):
            if isinstance(target, ast.Attribute) and getattr(target.value, "id", "") == "self":
                yield f"self.{target.attr}"
            target = target.value
        if isinstance(target, ast.Name):
            yield target.id
