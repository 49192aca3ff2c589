"""Made-up runs, written the way each framework exports them, for benchmarks and tests."""

import json
from pathlib import Path

from benchmarks.exports import logs, messages, spans
from benchmarks.exports.runs import Run

# Each writer turns one run into the records of a JSON lines file.
WRITERS = {
    "openai_chat": lambda run: [messages.openai_chat(run.turns)],
    "openai_chat rows": lambda run: [{"id": run.id, "messages": messages.openai_chat(run.turns)}],
    "openai_chat log": logs.openai_chat,
    "openai_responses": lambda run: [messages.openai_responses(run.turns)],
    "openai_responses log": logs.openai_responses,
    "anthropic": lambda run: [messages.anthropic(run.turns)],
    "anthropic log": logs.anthropic,
    "langchain": lambda run: [messages.langchain(run.turns)],
    "langchain dumpd": lambda run: [messages.langchain(run.turns, dumpd=True)],
    "mastra": logs.mastra,
    "inspect": logs.inspect,
    "atif": logs.atif,
    "otlp genai": spans.otlp_genai,
    "otlp openinference": spans.otlp_openinference,
    "phoenix": spans.phoenix,
    "langfuse": spans.langfuse,
    "langsmith": spans.langsmith,
}
# These hold a prompt and an answer, but no conversation.
ANSWER_WRITERS = {"promptfoo": logs.promptfoo, "openai_evals": logs.openai_evals}


def write(name: str, runs: list[Run], path: Path) -> Path:
    writer = (WRITERS | ANSWER_WRITERS)[name]
    with path.open("w", encoding="utf-8") as file:
        for run in runs:
            file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in writer(run))
    return path
