"""Small frames with every column filled, and awkward text in them."""

import json

import evalkit as ek

AWKWARD = ["=1+1", "", "007", "None", ' a,"b"\r\nc\t', "'=x", "- 列表", "@me", "-5", None]


def saved(folder, name, content):
    """Write text, bytes, or records as JSON lines."""
    if isinstance(content, list):
        content = "".join(json.dumps(record) + "\n" for record in content)
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def rich_traces(texts=AWKWARD):
    call = {"id": "c", "name": "find", "args": "{}", "answered": True, "is_error": None}
    blank = dict.fromkeys(ek.read_traces([]).columns)
    return ek.read_traces(
        blank
        | {
            "trace_id": f"00{number}",
            "sample_id": "1.10",
            "variant": "v1",
            "trial": number or None,
            "input": "问题",
            "output": text,
            "expected": [[], [text or "", "it's"], None][number % 3],
            "expected_tools": [[{"name": "find", "args": None}], [], None][number % 3],
            "context": ["a", "b"],
            "messages": [{"role": "user", "content": text}, {"role": "tool", "content": "x"}],
            "tool_calls": [[call | {"result": text}] * 2, None, []][number % 3],
            "input_tokens": 12 if number else None,
            "cost_usd": 0.25,
            "started_at": "2025-03-01T10:00:00.123Z",
            "error": "timed out" if number == 2 else None,
            "topic": "tax",
            "priority": number,
            "urgent": number == 1,
        }
        for number, text in enumerate(texts)
    )
