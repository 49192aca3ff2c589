"""Every rule's speed, beside other libraries, from pandas, and as the input grows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

import evalkit as ek
from benchmarks.answers import answer_traces, as_json, repeated
from benchmarks.harness import Row, seconds, time_ratio
from evalkit import checks
from evalkit import scorers as s

RATE = 100_000
TRACES = 20_000
PEER_TRACES = 500
SCHEMA = {"type": "object", "required": ["answer"], "properties": {"answer": {"type": "string"}}}

Peer = tuple[str, Callable[[list[str], list[str]], object]]


def _folded(texts: list[str]) -> list[str]:
    return [unicodedata.normalize("NFKC", text).casefold() for text in texts]


def _counted(pattern: str) -> list[Peer]:
    """Ways to count the words, or character pairs, that two texts share."""
    find = re.compile(pattern).findall

    def counter(outputs: list[str], answers: list[str]) -> object:
        pairs = zip(_folded(outputs), _folded(answers), strict=True)
        return [(Counter(find(a)) & Counter(find(b))).total() for a, b in pairs]

    def vectorizer(outputs: list[str], answers: list[str]) -> object:
        from sklearn.feature_extraction.text import CountVectorizer

        counts = CountVectorizer(analyzer=find).fit_transform(_folded(outputs + answers))
        return counts[: len(outputs)].minimum(counts[len(outputs) :]).sum(axis=1)

    return [("re and Counter", counter), ("scikit-learn", vectorizer)]


def _tokenized(outputs: list[str], answers: list[str]) -> object:
    find = re.compile(_WORD).findall
    return [find(a) == find(b) for a, b in zip(_folded(outputs), _folded(answers), strict=True)]


def _dice_with_text(outputs: list[str], _: list[str]) -> object:
    find = re.compile("(?=(..))").findall
    wanted = Counter(find("thanks"))
    return [(wanted & Counter(find(text))).total() for text in _folded(outputs)]


def _rapidfuzz(outputs: list[str], answers: list[str]) -> object:
    from rapidfuzz import distance, process

    return process.cpdist(
        _folded(outputs), _folded(answers), scorer=distance.Indel.normalized_similarity, workers=-1
    )


def _vader() -> Peer:
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    rate = SentimentIntensityAnalyzer().polarity_scores
    return "VADER", lambda outputs, _: [rate(s) for text in outputs for s in text.split(". ")]


def _jsonschema(outputs: list[str], answers: list[str]) -> object:
    import jsonschema
    from msgspec.json import decode

    fits = jsonschema.Draft202012Validator(SCHEMA).is_valid
    pairs = zip(map(decode, outputs), map(decode, answers), strict=True)
    return [fits(output) and output == answer for output, answer in pairs]


_WORD = r"[一-鿿]|[^\W一-鿿]+"


def _rules() -> list[tuple[ek.Scorer, list[Peer]]]:
    """Each rule, with what to hold it against should it fall short of RATE."""
    guardrails = [s.no_secrets(), s.no_personal_data(), s.forbidden_phrases("password")]
    alone = [
        s.exact_match(),
        s.numeric_match(),
        s.json_match(),
        s.tool_call_accuracy(),
        s.tool_call_accuracy("unordered", args=True, name="tool_call_accuracy(args)"),
        s.trajectory_accuracy(),
        s.trajectory_validity(),
        s.final_answer_length(),
        s.efficiency(max_tokens=8000),
        s.constraints(must_contain="42", must_not_contain="sorry", must_use_tool="tool_1"),
        s.recovery(),
        s.guardrail_compliance(guardrails),
        checks.includes("42"),
        checks.excludes("42"),
        checks.equals("42"),
        checks.matches(r"\d{3}"),
        checks.called_tool("tool_1"),
        checks.did_not_call("tool_1"),
        checks.tool_order(["tool_1", "tool_2"]),
        checks.max_tool_calls(3),
        checks.used_no_tools(),
        checks.no_tool_errors(),
    ]
    return [
        *((rule, []) for rule in alone),
        (s.exact_match("squad", name="exact_match(squad)"), [("re", _tokenized)]),
        (s.token_f1(), _counted(_WORD)),
        (s.keyword_coverage(), _counted(_WORD)),
        (s.completeness(), _counted(_WORD)),
        (s.content_similarity(), _counted("(?=(..))")),
        (checks.similarity("thanks"), [("re and Counter", _dice_with_text)]),
        (s.textual_difference(), [("rapidfuzz", _rapidfuzz)]),
        (s.json_match(SCHEMA, name="json_match(schema)"), [("jsonschema", _jsonschema)]),
        (s.tone_consistency(), [_vader()]),
    ]


def _scoring(traces: object, scorers: object, repeats: int = 2) -> float:
    return seconds(partial(ek.score, traces, scorers), repeats)


def _every_rule(language: str, plain: pl.DataFrame) -> Iterator[Row]:
    growth = {}
    for rule, peers in _rules():
        traces = as_json(plain) if rule.name.startswith("json") else plain
        traces = traces.head(TRACES // 10) if rule.name == "tone_consistency" else traces
        tenth, whole = _scoring(traces.head(len(traces) // 10), rule), _scoring(traces, rule)
        growth[rule.name], rate = whole / tenth, len(traces) / whole
        if rate >= RATE or not peers:
            yield Row(f"{rule.name}, {language}", rate, "traces/s", at_least=RATE)
            continue
        few = traces.head(PEER_TRACES)
        texts = few["output"].to_list(), few["expected"].list.first().to_list()
        peer_rate, fastest = max((PEER_TRACES / seconds(partial(f, *texts)), n) for n, f in peers)
        title = f"{rule.name}, {language}: {rate:,.0f} traces/s; time against {fastest}"
        yield Row(title, peer_rate / rate, "×", at_most=2)
    worst = max(growth, key=growth.__getitem__)
    yield Row(f"Ten times the traces, {language}, worst ({worst})", growth[worst], "×", at_most=12)


def _long_traces() -> Iterator[Row]:
    rules = [rule for rule, _ in _rules() if "tool_calls" in rule.needs]
    short, long = (answer_traces("English", 1, calls) for calls in (1000, 10_000))
    worst = max(_scoring(long, rule) / _scoring(short, rule) for rule in rules)
    yield Row("One trace, from 1,000 to 10,000 calls, worst rule", worst, "×", at_most=12)


def _pydantic_evals(outputs: list[str], answers: list[str]) -> None:
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import Contains, EqualsExpected

    async def recorded(output: str) -> str:
        return output

    cases = [Case(inputs=a, expected_output=b) for a, b in zip(outputs, answers, strict=True)]
    dataset = Dataset(name="peer", cases=cases, evaluators=[EqualsExpected(), Contains("42")])
    assert not dataset.evaluate_sync(recorded, progress=False).failures


def _phoenix(outputs: list[str], answers: list[str]) -> None:
    import pandas as pd
    from phoenix.evals import create_evaluator, evaluate_dataframe

    evaluators = [
        create_evaluator(name="equal", kind="code")(lambda output, expected: output == expected),
        create_evaluator(name="contains", kind="code")(lambda output: "42" in output),
    ]
    frame = pd.DataFrame({"output": outputs, "expected": answers})
    assert evaluate_dataframe(frame, evaluators, hide_tqdm_bar=True)["equal_score"].notna().all()


def _frameworks(traces: pl.DataFrame) -> Iterator[Row]:
    ours = 2 * len(traces) / _scoring(traces, [s.exact_match(), checks.includes("42")], 3)
    yield Row("An equality and a substring check", ours, "scores/s")
    few = traces.head(PEER_TRACES)
    texts = few["output"].to_list(), few["expected"].list.first().to_list()
    for name, peer in (("pydantic-evals", _pydantic_evals), ("Phoenix", _phoenix)):
        theirs = 2 * PEER_TRACES / seconds(partial(peer, *texts), 2)
        yield Row(
            f"The same against {name} ({theirs:,.0f} scores/s)", ours / theirs, "×", at_least=200
        )


def _from_pandas(traces: pl.DataFrame) -> Iterator[Row]:
    text = [s.exact_match(), s.token_f1(), checks.includes("42")]
    tools = [s.exact_match(), s.tool_call_accuracy(), s.trajectory_validity(), s.recovery()]
    tools.append(s.composite(tools))
    objects, arrow = traces.to_pandas(), traces.to_pandas(use_pyarrow_extension_array=True)
    nested = ("expected", "tool_calls", "expected_tools")
    lists = objects.assign(**{name: traces[name].to_list() for name in nested})
    frames = {"Arrow columns": arrow, "arrays of dicts": objects, "lists of dicts": lists}
    cheap = [checks.no_tool_errors()]
    for title, rules in (("text rules", text), ("tool rules", tools), ("one cheap rule", cheap)):
        for form, frame in frames.items():
            ratio = time_ratio(partial(ek.score, frame, rules), partial(ek.score, traces, rules))
            yield Row(f"pandas against polars, {title}, {form}", ratio, "×", at_most=2)
    cells = lists["tool_calls"].tolist()
    least = time_ratio(
        lambda: [call["is_error"] for calls in cells for call in calls],
        partial(ek.score, traces, cheap),
    )
    yield Row("Only reading one key of each dict, against that rule on polars", least, "×")
    yield Row(
        "Five scorers on 200 traces", 1000 * _scoring(traces.head(200), tools, 5), "ms", at_most=100
    )
    yield Row(
        "One trace with `run`", 1000 * seconds(partial(text[0].run, output="a", expected="a")), "ms"
    )


def measure() -> Iterator[Row]:
    english = answer_traces("English", TRACES)
    yield from _every_rule("English", english)
    yield from _every_rule("Chinese", answer_traces("Chinese", TRACES))
    yield from _long_traces()
    yield from _frameworks(repeated(english, 5))
    yield from _from_pandas(repeated(english, 2))
