"""A run as a log of requests, or as an evaluation tool's record of it."""

from benchmarks.exports import messages
from benchmarks.exports.runs import CACHED, RECEIVED, SENT, Reply, Run, iso

_CHAT_USAGE = {
    "prompt_tokens": SENT,
    "completion_tokens": RECEIVED,
    "prompt_tokens_details": {"cached_tokens": CACHED},
}


def completion(reply: Reply) -> dict:
    choice = {"index": 0, "finish_reason": "stop", "message": messages.openai_chat([reply])[0]}
    return {"object": "chat.completion", "model": "m", "choices": [choice], "usage": _CHAT_USAGE}


def openai_chat(run: Run) -> list[dict]:
    return [
        {
            "request": {"model": "m", "messages": messages.openai_chat(history)},
            "response": {"id": f"{run.id}-{position}", **completion(reply)},
        }
        for position, history, reply in run.model_calls()
    ]


def openai_responses(run: Run) -> list[dict]:
    """Each request sends only what is new, and names the response that it follows."""
    records, new, previous = [], [], None
    usage = {"input_tokens": SENT, "output_tokens": RECEIVED}
    for position, turn in enumerate(run.turns):
        items = messages.openai_responses([turn])
        if isinstance(turn, str):
            new += items
            continue
        said = len(items) - len(turn.calls)
        response = {"id": f"{run.id}-{position}", "object": "response", "output": items[:said]}
        request = {"model": "m", "input": new, "previous_response_id": previous}
        records.append({"request": request, "response": {**response, "usage": usage}})
        new, previous = items[said:], response["id"]
    return records


def anthropic(run: Run) -> list[dict]:
    usage = {"input_tokens": SENT - CACHED, "cache_read_input_tokens": CACHED}
    response = {
        "type": "message",
        "stop_reason": "end_turn",
        "usage": usage | {"output_tokens": RECEIVED},
    }
    return [
        {
            "request": {"model": "m", "messages": messages.anthropic(history)},
            "response": {
                "id": f"{run.id}-{position}",
                **response,
                **messages.anthropic([reply])[0],
            },
        }
        for position, history, reply in run.model_calls()
    ]


def mastra(run: Run) -> list[dict]:
    stored: list[tuple[str, list[dict]]] = []
    for turn in run.turns:
        if isinstance(turn, str):
            stored.append(("user", [{"type": "text", "text": turn}]))
            continue
        if stored[-1][0] == "user":
            stored.append(("assistant", []))
        parts = stored[-1][1]
        parts.append({"type": "step-start"})
        parts += [{"type": "text", "text": turn.text}] if turn.text or not turn.calls else []
        for call in turn.calls:
            failure = {"state": "output-error", "errorText": call.result}
            outcome = failure if call.failed else {"state": "result", "result": call.result}
            invocation = {
                "toolCallId": call.id,
                "toolName": call.name,
                "args": call.args,
                **outcome,
            }
            parts.append({"type": "tool-invocation", "toolInvocation": invocation})
    return [
        {
            "id": f"{run.id}-{position}",
            "threadId": run.id,
            "role": role,
            "createdAt": iso(position),
            "content": {"format": 2, "parts": parts},
        }
        for position, (role, parts) in enumerate(stored)
    ]


def inspect(run: Run) -> list[dict]:
    usage = {
        "input_tokens": SENT - CACHED,
        "input_tokens_cache_read": CACHED,
        "output_tokens": RECEIVED,
    }
    events = [
        {
            "event": "model",
            "timestamp": iso(position),
            "input": messages.inspect(history),
            "output": {"choices": [{"message": messages.inspect([reply])[0]}], "usage": usage},
        }
        for position, history, reply in run.model_calls()
    ]
    sample = {
        "id": run.id,
        "epoch": 1,
        "input": run.turns[0],
        "target": "booked",
        "messages": messages.inspect(run.turns),
        "output": events[-1]["output"],
        "scores": {"includes": {"value": "C"}},
        "events": events,
    }
    spec = {"eval_id": "log", "task": "travel", "model": "m"}
    return [{"version": 2, "status": "success", "eval": spec, "samples": [sample]}]


def atif(run: Run) -> list[dict]:
    steps = []
    for position, turn in enumerate(run.turns, 1):
        step = {"step_id": position, "timestamp": iso(position), "source": "user", "message": turn}
        if isinstance(turn, Reply):
            results = [{"source_call_id": c.id, "content": c.result} for c in turn.calls]
            step |= {
                "source": "agent",
                "message": turn.text,
                "tool_calls": [
                    {"tool_call_id": c.id, "function_name": c.name, "arguments": c.args}
                    for c in turn.calls
                ],
                "observation": {"results": results},
                "metrics": {
                    "prompt_tokens": SENT,
                    "completion_tokens": RECEIVED,
                    "cached_tokens": CACHED,
                },
            }
        steps.append(step)
    agent = {"name": "travel", "version": "1"}
    return [
        {"schema_version": "ATIF-v1.7", "trajectory_id": run.id, "agent": agent, "steps": steps}
    ]


def promptfoo(run: Run) -> list[dict]:
    assertion = {"type": "contains", "value": "booked"}
    verdict = {"pass": True, "score": 1, "reason": "Assertion passed"}
    usage = {"prompt": SENT, "completion": RECEIVED, "cached": 0, "total": SENT + RECEIVED}
    details = dict.fromkeys(("reasoning", "acceptedPrediction", "rejectedPrediction"), 0)
    graded = {**verdict, "tokensUsed": dict.fromkeys(usage, 0)}
    result = {
        "id": run.id,
        "testIdx": int(run.id, 16),
        "promptIdx": 0,
        "provider": {"id": "m", "label": ""},
        "prompt": {"raw": run.turns[0], "label": "{{q}}"},
        "vars": {"q": run.turns[0]},
        "testCase": {"vars": {"q": run.turns[0]}, "assert": [assertion]},
        "response": {"output": run.turns[-1].text, "tokenUsage": usage, "cost": 0.001},
        "tokenUsage": {
            **usage,
            "completionDetails": details,
            "assertions": dict.fromkeys(usage, 0),
        },
        "gradingResult": {**graded, "componentResults": [{**verdict, "assertion": assertion}]},
        "namedScores": {},
    }
    return [{**result, "success": True, "score": 1, "latencyMs": 9, "failureReason": 0}]


def openai_evals(run: Run) -> list[dict]:
    answer = run.turns[-1].text
    event = {"run_id": "run", "event_id": 0, "sample_id": run.id, "created_at": iso(0)}
    sampling = {"prompt": messages.openai_chat(run.turns[:1]), "sampled": [answer]}
    match = {"correct": True, "expected": "booked", "picked": "booked", "sampled": answer}
    return [
        {**event, "type": "sampling", "data": {**sampling, "usage": _CHAT_USAGE}},
        {**event, "type": "match", "data": match},
    ]
