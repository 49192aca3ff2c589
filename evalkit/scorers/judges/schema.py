"""A pydantic reply class as a schema that providers enforce, and as a sketch for the prompt."""

import json
from typing import Any

_NOISE = ("title", "default", "discriminator", "$defs")


class _NotStrict(Exception):
    """The class is recursive or has free keys, which strict schemas can't express."""


def strict_schema(schema: dict[str, Any]) -> dict[str, Any] | None:
    """`schema` with no references, every property required and no others allowed."""

    def strict(node: dict[str, Any], within: tuple[str, ...]) -> dict[str, Any]:
        node = {key: value for key, value in node.items() if key not in _NOISE}
        if reference := node.pop("$ref", None):
            if reference in within:
                raise _NotStrict
            target = schema["$defs"][reference.rpartition("/")[2]]
            return strict(target, (*within, reference)) | node
        if node.get("type") == "object":
            if "properties" not in node:
                raise _NotStrict
            inner = {name: strict(one, within) for name, one in node["properties"].items()}
            node |= {"properties": inner, "required": list(inner), "additionalProperties": False}
        elif "items" in node:
            node["items"] = strict(node["items"], within)
        elif choices := node.pop("oneOf", None) or node.get("anyOf"):
            node["anyOf"] = [strict(choice, within) for choice in choices]
        elif "prefixItems" in node or "type" not in node:
            raise _NotStrict
        return node

    try:
        result = strict(schema, ())
    except _NotStrict:
        return None
    return result if result.get("type") == "object" else None


def sketch(node: dict[str, Any]) -> str:
    """What a reply looks like, in far fewer tokens than its strict schema."""
    if "properties" in node:
        inner = (f"{_quoted(name)}: {sketch(one)}" for name, one in node["properties"].items())
        return "{" + ", ".join(inner) + "}"
    if "items" in node:
        shape = f"[{sketch(node['items'])}, ...]"
    elif "anyOf" in node:
        shape = " or ".join(map(sketch, node["anyOf"]))
    elif "enum" in node or "const" in node:
        shape = " or ".join(map(_quoted, node.get("enum") or [node["const"]]))
    elif "minimum" in node and "maximum" in node:
        shape = f"<{node['type']} from {node['minimum']:g} to {node['maximum']:g}>"
    else:
        shape = {"boolean": "true or false", "null": "null"}.get(node["type"], f"<{node['type']}>")
    return f"{shape} ({node['description']})" if "description" in node else shape


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
