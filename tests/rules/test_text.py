import re
import string
import unicodedata
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalkit as ek
from evalkit import checks
from evalkit import scorers as s
from evalkit.scorers.rules import patterns
from evalkit.scorers.rules.folding import fold
from evalkit.scorers.rules.words import words
from tests.scoring.examples import scores_of

OVERLAPS = [s.token_f1(), s.content_similarity(), s.textual_difference()]
OVERLAPS += [s.keyword_coverage(), s.completeness()]


def folded(text):
    return unicodedata.normalize("NFKC", text).casefold()


def pairs_of(text):
    return st.lists(st.tuples(text, st.lists(text, min_size=1, max_size=3)), min_size=1, max_size=8)


def assert_agrees(scorer, oracle, pairs):
    rows = [{"output": output, "expected": answers} for output, answers in pairs]
    wanted = [max(float(oracle(output, a)) for a in answers) for output, answers in pairs]
    assert scores_of(scorer, *rows) == pytest.approx(wanted)


def dice(left, right):
    return 2 * (Counter(left) & Counter(right)).total() / (len(left) + len(right))


TRICKY = "aAeEßİΣς，。Ａｶﾞ한ᄒㄱㅏ\u1161\u11ab\u0301\u0323\u3099か中䷀ﬁ①กำ😀𝐀 \0"


@given(st.lists(st.text(TRICKY) | st.text(), min_size=1, max_size=8), st.booleans())
def test_folding_a_column_is_pythons_nfkc_and_casefold(texts, ignore_case):
    texts *= 40
    wanted = [folded(t) if ignore_case else unicodedata.normalize("NFKC", t) for t in texts]
    assert fold(pl.Series(texts), ignore_case).to_list() == wanted


def test_folding_is_right_for_every_character():
    points = [p for p in range(0x110000) if unicodedata.category(chr(p)) not in ("Cn", "Cs", "Co")]
    texts = [before + chr(p) for p in points if not 0x20000 <= p < 0x2F800 for before in "Eᄒ"]
    assert fold(pl.Series(texts)).to_list() == list(map(folded, texts))


@given(st.lists(st.text("ab1 .,'’-。猫かé😀\n\0𠀀"), min_size=1, max_size=6))
def test_the_tokenizer_agrees_with_a_regular_expression(texts):
    word = r"[猫か😀𠀀]|(?:[abé1]|(?<=1)[.,](?=1)|(?<=[abé])['’](?=[abé]))+"
    found = words(pl.Series(texts))
    pairs = list(zip(found.row.tolist(), found.vocabulary[found.code], strict=True))
    assert pairs == [(row, w) for row, text in enumerate(texts) for w in re.findall(word, text)]


def squad(text):
    bare = "".join(c for c in text.lower() if c not in string.punctuation)
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()


WORDS = ["The", "a", "an", "cat", "Cat.", "dog's", "3.5", "(x)", "U.S.", "-", "ça"]
PLAIN = st.lists(st.sampled_from(["cat", "dog", "the", "猫", "42"]), min_size=1)
ENGLISH = st.lists(st.sampled_from(WORDS))
ENGLISH = ENGLISH.map(" ".join).filter(squad)


@given(pairs_of(ENGLISH))
def test_squad_scores(pairs):
    assert_agrees(s.exact_match("squad"), lambda a, b: squad(a) == squad(b), pairs)
    assert_agrees(s.token_f1(), lambda a, b: dice(squad(a), squad(b)), pairs)


@given(pairs_of(st.text("abB 中😀Ａ\n", min_size=3).filter(lambda t: len("".join(t.split())) > 2)))
def test_character_scores(pairs):
    def bigrams(text):
        return re.findall("(?=(..))", "".join(folded(text).split()))

    def subsequence(left, right):
        left, right = folded(left).strip(), folded(right).strip()
        best = [0] * (len(right) + 1)
        for a in left:
            before = best[:]
            for j, b in enumerate(right):
                best[j + 1] = before[j] + 1 if a == b else max(best[j], before[j + 1])
        return 2 * best[-1] / (len(left) + len(right))

    assert_agrees(s.content_similarity(), lambda a, b: dice(bigrams(a), bigrams(b)), pairs)
    assert_agrees(s.textual_difference(), subsequence, pairs)
    assert_agrees(s.exact_match(), lambda a, b: folded(a).strip() == folded(b).strip(), pairs)


@given(pairs_of(PLAIN.map(" ".join)))
def test_coverage_scores(pairs):
    def covered(output, wanted):
        return len(wanted & set(output.split())) / len(wanted)

    assert_agrees(s.completeness(), lambda a, b: covered(a, set(b.split())), pairs)
    assert_agrees(
        s.keyword_coverage(), lambda a, b: covered(a, set(b.split()) - {"the"} or {"the"}), pairs
    )


@pytest.mark.parametrize("scorer", OVERLAPS, ids=lambda scorer: scorer.name)
def test_overlap_in_any_script(scorer):
    def score(output, expected):
        return scorer.run(input="What is the capital?", output=output, expected=expected).score

    assert (
        score("航班已取消", "航班已取消") == score("ＡＢＣ", "abc") == score("HELLO", "hello") == 1
    )
    assert 0 < score("请退款", "请尽快退款") < 1
    assert score("我喜欢吃香蕉", "北京是中国的首都") == score("", "北京是中国的首都") == 0
    assert score("люблю", "москва") == score("😡", "😀") == 0
    assert score("北京是中国的首都。", "北京是中国的首都") > 0.9
    assert score("北京是中国的首都OK", "北京是中国的首都") > 0.8
    assert score("Paris", "Paris") > score("What is the capital?", "Paris")
    assert 0 < score("สวัสดี", "สวัสดีครับ") < 1


@pytest.mark.parametrize(
    ("scorer", "output", "expected", "score"),
    [
        (s.exact_match(), " Straße\n", "STRASSE", 1),
        (s.exact_match(), "Paris.", "Paris", 0),
        (s.exact_match("squad"), "《红楼梦》。", "红楼梦", 1),
        (s.exact_match("squad"), "", "A", 0),
        (s.exact_match("squad"), "the", "A", 0),
        (s.exact_match("squad"), "(a)", "A", 1),
        (s.token_f1(), "", "?", 0),
        (s.content_similarity(), "night", "nacht", 0.25),
        (s.content_similarity(), "猫。", "猫", 0.4),
        (s.content_similarity(), "您好", "你好", 1 / 3),
        (s.content_similarity(), "on", "no", 0),
        (s.keyword_coverage(), "dog runs", "dogs running", 1),
        (s.keyword_coverage(), "refund 900 dollars", "refund 100 dollars", 2 / 3),
        (s.keyword_coverage(), "Bananas", "Who are you?", 0),
        (s.keyword_coverage(), "Python是一种语言", "请介绍Python语言", 3 / 5),
        (s.keyword_coverage(), "it is 3.15", "3.14", 0),
        (
            s.keyword_coverage(["New York", "C++", "cat", "退款"]),
            "new-york C 已退款 catalog",
            None,
            0.5,
        ),
        (s.completeness(), "x", "...", None),
        (s.numeric_match(), "3 items cost $1,234.50.", "#### 1234.5", 1),
        (s.numeric_match(), "It is -5", "5", 0),
        (s.numeric_match(), "温度是－５度", "-5", 1),
        (s.numeric_match(), "the 2020-2021 season", "2021", 1),
        (s.numeric_match(), "COVID-19", "19", 1),
        (s.numeric_match(), "100，200", "200", 1),
        (s.numeric_match(), "1,2,3", "3", 1),
        (s.numeric_match(), "about .5", "1/2", 1),
        (s.numeric_match(), "3/2", "1/2", 0),
        (s.numeric_match(), "Done.5", "5", 1),
        (s.numeric_match(), "约3.5万元", "3.5e4", 1),
        (s.numeric_match(), "12345678901234567891", "12345678901234567892", 0),
        (s.numeric_match(), "no idea", "4", 0),
        (s.numeric_match(), "4", "four", None),
        (s.numeric_match(), "4", ["four", "3", "4.0"], 1),
        (s.numeric_match(0.1), "1.1", "1", 1),
        (s.numeric_match(0.1), "1.11", "1", 0),
        (s.numeric_match(0.01, relative=True), "1009", "1000", 1),
        (s.json_match(), '{"b": 1.0, "a": "\\u4e2d"}', '{"a":"中","b":1}', 1),
        (s.json_match(), '{"a": true}', '{"a": 1}', 0),
        (s.json_match(), '{"a": NaN}', None, 0),
        (s.json_match(), "null", None, 1),
        (s.json_match(), '["甲", {"a": 1.0}]', ["甲", '{"a": 1}'], 1),
        (s.json_match(), '["甲", "丙"]', ["甲", "乙"], 0),
        (s.json_match(), "[[1], [2]]", ["[1]", "[2]"], 1),
        (s.json_match(), "[2]", ["[1]", "[2]"], 1),
        (s.json_match(), "[1]", [], 0),
        (s.json_match(), "[1]", "", 1),
        (s.exact_match(), "", "", None),
        (s.token_f1(), "an answer", "", None),
        (s.numeric_match(), "约3千万人", "30000000", 1),
        (s.numeric_match(), "5千克", "5", 1),
        (s.json_match(), "{}", "an empty object", None),
        (s.json_match({"required": ["a"]}), '{"b": 1}', None, 0),
        (s.json_match({"properties": {"a": {"pattern": "^x"}}}), '{"a": "xy"}', None, 1),
        (s.json_match({"properties": {"a": {"pattern": "^x"}}}), '{"a": "y"}', None, 0),
        (s.final_answer_length(4, 10), "你好", None, 0.5),
        (s.final_answer_length(4, 10), " " * 5, None, 0),
        (s.final_answer_length(4, 10), "x" * 10, None, 1),
        (s.final_answer_length(4, 10), "x" * 15, None, 0.5),
        (s.final_answer_length(4, 10), "x" * 25, None, 0),
        (checks.matches("yes|no", exact=True), "yesterday", None, 0),
        (checks.matches("yes|no", exact=True), "no\n", None, 1),
        (checks.matches(r"(?<=\$)(\d)\1"), "$44", None, 1),
        (checks.matches(re.compile("^b", re.I | re.M)), "a\nB", None, 1),
        (checks.matches("b"), "B", None, 0),
        (checks.equals("Yes"), "yes\n", None, 1),
        (checks.equals("Yes", ignore_case=False), "yes", None, 0),
        (checks.includes("100"), "共１００元", None, 1),
        (checks.includes("a.c"), "abc", None, 0),
        (checks.includes("Ab", ignore_case=False), "ab", None, 0),
        (checks.excludes("euros"), "It costs 9 Euros", None, 0),
        (checks.similarity("nacht"), "night", None, 0.25),
        (checks.similarity("nacht", 0.25), "night", None, 1),
        (checks.similarity("nacht", 0.3), "night", None, 0),
    ],
)
def test_example(scorer, output, expected, score):
    assert scores_of(scorer, {"output": output, "expected": expected}) == [pytest.approx(score)]


def test_against_input_compares_with_the_task():
    assert s.completeness(against="input").run(input="a cat", output="cats").score == 0.5


@pytest.mark.parametrize("scorer", OVERLAPS[1:], ids=lambda scorer: scorer.name)
def test_a_negation_on_one_side_is_pointed_out(scorer):
    assert (
        "negation" in scorer.run(output="The drug is not safe", expected="The drug is safe").reason
    )
    assert "negation" not in scorer.run(output="It is safe", expected="The drug is safe").reason


def test_reasons_say_what_is_wrong():
    assert "Missing: refunds." in s.keyword_coverage().run(output="", expected="the refunds").reason
    assert s.exact_match().run(output="", expected=["a", "b"]).reason == "Expected 'a' or 'b'."
    assert "$.a.b" in s.json_match().run(output='{"a":{"b":1}}', expected='{"a":{"b":2}}').reason
    assert "code fence" in s.json_match().run(output="```json\n{}\n```").reason


def test_constraints_list_each_violation():
    rule = s.constraints(
        must_contain=["refund", "{}"],
        must_not_contain="password",
        must_use_tool="pay",
        max_length=9,
    )
    score, reason, _ = rule.run(output="Refund your Password", tool_calls=[])
    assert score == 0
    assert reason == 'Lacks "{}". Contains "password". Never called pay. Over 9 characters.'


def test_a_check_sees_every_text_part_of_the_last_message():
    parts = [{"type": "text", "text": "the password is 1"}, {"type": "text", "text": "bye"}]
    messages = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": parts}]
    traces = ek.read_traces([{"messages": messages}])
    assert ek.score(traces, checks.excludes("password"))["score"].to_list() == [0]


def test_tone():
    tone = s.tone_consistency()
    assert tone.run(output="Great! Thanks for asking. The file is attached.").score > 0.9
    assert tone.run(output="I love you. I hate you, idiot").score < 0.55
    assert s.tone_consistency("friendly").run(output="I'm so glad to help you!").score > 0.7
    assert s.tone_consistency("friendly").run(output="I hate you, idiot").score == 0
    for foreign in ("我爱你！你是个白痴，我恨你！", "Je vous déteste, vous êtes un idiot"):
        score, reason, status = tone.run(output=foreign)
        assert (score, status) == (None, "skipped")
        assert "tone_judge" in reason


@pytest.mark.parametrize("make", [checks.matches, s.forbidden_patterns])
def test_a_runaway_pattern_costs_its_row(make, monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_PER_TEXT", 0.2)
    traces = pl.DataFrame({"output": ["aa", "a" * 80 + "!", "b"]})
    scores = ek.score(traces, make(r"^(a|aa)+\1$"))
    assert scores["status"].to_list() == ["ok", "error", "ok"]
    assert "took over" in scores["reason"][1]


def test_input_past_a_limit_is_an_error_row():
    assert (
        s.textual_difference().run(output="a" * 400_000, expected="b" * 400_000).status == "error"
    )
    assert s.json_match().run(output="[" * 100_000 + "]" * 100_000).status == "error"
    assert s.json_match({"$ref": "#/$defs/nowhere"}).run(output="1").status == "error"


def test_efficiency_is_the_geometric_mean():
    rule = s.efficiency(max_tokens=100, max_steps=4, max_cost_usd=0.5)
    usage = {"input_tokens": 100, "output_tokens": 50, "steps": 7, "cost_usd": 0.5}
    score, reason, _ = rule.run(**usage)
    assert score == pytest.approx(0.5)
    assert reason == "Used 150 tokens of 100. Used 7 steps of 4."
    assert rule.run(**usage | {"cost_usd": 1.0}).score == 0
    assert rule.run(**usage | {"output_tokens": None}).status == "skipped"
