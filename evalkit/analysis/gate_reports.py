"""A gate's result as plain text, Markdown and JUnit XML. Users' text stays text in each."""

import re
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import polars as pl

from evalkit.analysis.groups import group_name
from evalkit.secrets import redact

_WIDTH = 200
# Control characters would drive a terminal, and most are illegal in XML even when escaped.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_JUNIT_TAGS = {"fail": "failure", "inconclusive": "error"}


@dataclass(frozen=True)
class Entry:
    """One row of a gate's table, as single lines of text."""

    name: str
    verdict: str
    reason: str
    counts: str
    traces: list[str]

    @property
    def details(self) -> str:
        head = f"{self.verdict.upper()} {self.name}: {self.reason} [{self.counts}]"
        return "\n".join([head, *(f"    {line}" for line in self.traces)])


def entries(table: pl.DataFrame, worst: pl.DataFrame) -> list[Entry]:
    found = []
    for index, row in enumerate(table.iter_rows(named=True)):
        name = group_name(
            {"scorer": row["rule"], "variant": row.get("variant"), "step": row.get("step")}
        )
        counts = [f"{n:,.0f} {key[2:]}" for key, n in row.items() if key.startswith("n_") and n]
        traces = worst.filter(pl.col("check") == index).iter_rows(named=True)
        lines = [line for trace in traces for line in _describe(trace)]
        reason = _line(row["reason"])
        found.append(
            Entry(_line(name), row["verdict"], reason, ", ".join(counts) or "no rows", lines)
        )
    return found


def _describe(trace: dict[str, Any]) -> list[str]:
    score = trace["status"] if trace["score"] is None else f"{trace['score']:.3g}"
    sample = f" (sample {trace['sample_id']})" if trace["sample_id"] != trace["trace_id"] else ""
    return [
        _line(f"trace {trace['trace_id']}{sample}: {trace['scorer']} = {score}"),
        *(
            f"  {field}: {_line(trace[field], _WIDTH)}"
            for field in ("reason", "input", "output")
            if trace.get(field)
        ),
    ]


def _line(value: str, width: int | None = None) -> str:
    line = _UNPRINTABLE.sub("\ufffd", " ".join(redact(value).split()))
    return f"{line[: width - 1]}…" if width and len(line) > width else line


def text(verdict: str, found: list[Entry]) -> str:
    return "\n".join([f"Gate: {verdict}", *(entry.details for entry in found)])


def markdown(verdict: str, found: list[Entry]) -> str:
    """Users' text goes only into code spans and blocks, where links and mentions are inert."""
    lines = [f"## Gate: {verdict}", ""]
    for entry in found:
        shown = entry.verdict if entry.verdict == "pass" else f"**{entry.verdict}**"
        lines.append(f"- {shown} {_span(entry.name)} ({entry.counts}): {_span(entry.reason)}")
    if details := "\n\n".join(entry.details for entry in found if entry.traces):
        fence = _ticks(details, 3)
        lines += ["", "### Worst traces", "", f"{fence}text", details, fence]
    return "\n".join(lines) + "\n"


def _ticks(content: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", content))])


def _span(content: str) -> str:
    ticks = _ticks(content, 1)
    return f"{ticks} {content} {ticks}"


def junit(found: list[Entry]) -> str:
    verdicts = [entry.verdict for entry in found]
    totals = {f"{tag}s": str(verdicts.count(verdict)) for verdict, tag in _JUNIT_TAGS.items()}
    totals |= {"name": "evalkit gate", "tests": str(len(found))}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals)
    for entry in found:
        case = ElementTree.SubElement(suite, "testcase", classname="evalkit.gate", name=entry.name)
        if tag := _JUNIT_TAGS.get(entry.verdict):
            body = ElementTree.SubElement(case, tag, type=entry.verdict, message=entry.reason)
        else:
            body = ElementTree.SubElement(case, "system-out")
        body.text = entry.details
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
